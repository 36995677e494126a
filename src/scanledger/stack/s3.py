"""MinIO, as the local object store."""

import shutil
from contextlib import suppress
from pathlib import Path

from scanledger.stack.home import HOST, Access, Home, Listener
from scanledger.stack.part import WebPart, service_environment


def part(home: Home, access: Access, minio: Path) -> WebPart:
    address = f"{HOST}:{access.ports.s3}"
    # --anonymous keeps names out of the log. It lets nobody in.
    argv = [str(minio / "bin/minio"), "server", "data/s3", "--address", address, "--quiet", "--anonymous"]
    env = service_environment(home) | {
        "MINIO_ROOT_USER": access.passwords.s3_user,
        "MINIO_ROOT_PASSWORD": access.passwords.s3,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        # Or it syncs an object's bytes, but not the rename that gives them their name.
        "MINIO_FS_OSYNC": "on",
    }
    # Unlike /ready, this path waits until the store takes writes.
    return WebPart(home, "s3", argv, env, Listener(HOST, access.ports.s3), "/minio/health/cluster")


def empty_trash(home: Home) -> None:
    """MinIO keeps what it deletes, destroyed keys too, until its next purge.

    That is minutes away, and a shorter MINIO_API_DELETE_CLEANUP_INTERVAL is not heeded after a start.
    """
    for entry in (home.data / "s3/.minio.sys/tmp/.trash").glob("*"):
        with suppress(OSError):  # MinIO got there first
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
