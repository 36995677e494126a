#!/bin/sh
# Writes the .env of random secrets that docker-compose.yml needs: deploy/make-env.sh [FILE]
set -eu
file=${1:-$(dirname "$0")/../.env}
if [ -e "$file" ]; then
    echo "$file exists, and the services' volumes may need its passwords. It was left as it is." >&2
    exit 1
fi
umask 077
for name in KAFKA_PASSWORD KAFKA_CONTROLLER_PASSWORD POSTGRES_PASSWORD POSTGRES_ADMIN_PASSWORD \
    S3_ACCESS_KEY S3_SECRET_KEY; do
    echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done >"$file"
