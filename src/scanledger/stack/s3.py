"""MinIO, as the local object store."""

from pathlib import Path

from scanledger.stack.home import HOST, USER, Access, Home
from scanledger.stack.part import WebPart, service_environment


def part(home: Home, access: Access, minio: Path) -> WebPart:
    address = f"{HOST}:{access.ports.s3}"
    argv = [str(minio / "bin/minio"), "server", "data/s3", "--address", address, "--quiet", "--anonymous"]
    env = service_environment(home) | {
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": access.passwords.s3,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    # Unlike /ready, this path waits until the store takes writes.
    return WebPart(home, "s3", argv, env, access.ports.s3, "/minio/health/cluster")
