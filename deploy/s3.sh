#!/bin/sh
# Starts SeaweedFS so that what it acknowledges outlasts a power cut: s3.sh [OPTION...], in its data folder.
# It syncs no S3 write, even under a path rule with fsync, so the kernel is told to: a file with the
# attribute S is written synchronously, and a folder hands the attribute on to what is made in it.
set -eu
find . -xdev -name lost+found -prune -o -exec chattr +S {} + || true
probe=$(mktemp ./probe.XXXXXX)
attributes=$(lsattr "$probe" || true)
rm "$probe"
case ${attributes%% *} in
*S*) ;;
*)
    echo "This file system cannot make the store's writes synchronous. Put the volume on ext4 or XFS." >&2
    exit 1
    ;;
esac
sync  # what a restore has just unpacked
exec weed -logtostderr server "$@"
