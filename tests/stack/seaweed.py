"""SeaweedFS's S3 gateway on loopback, for tests that must hold on a second store."""

import json
import os
import secrets
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3
from minio import Minio
from minio.error import MinioException

from scanledger import files
from scanledger.services import S3
from scanledger.stack import programs
from scanledger.stack.home import HOST, free_port


@contextmanager
def seaweed(folder):
    """Yield the `S3` of an empty store that keeps its data and log in `folder`.

    SeaweedFS holds writes back for about its first 15 s, so start it early and share it.
    """
    files.make_folder(folder / "data")
    ports = {}
    for role in ("master", "volume", "filer", "s3"):
        for option in (f"{role}.port", f"{role}.port.grpc"):
            ports[option] = free_port(*ports.values())
    s3 = S3(f"{HOST}:{ports['s3.port']}", "scanledger", secrets.token_hex(20), tls=False)
    keys = {"accessKey": s3.access_key, "secretKey": s3.secret_key}
    identity = {"name": "scanledger", "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
    files.write(folder / "s3.json", json.dumps({"identities": [identity]}).encode())
    options = ports | {
        "dir": "data",
        "ip": HOST,
        "ip.bind": HOST,
        "master.telemetry": "false",
        "master.raftHashicorp": "true",
        "master.electionTimeout": "100ms",
        "master.heartbeatInterval": "50ms",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 1000,  # every bucket takes volumes of its own
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    argv = [programs.ensure("seaweedfs") / "bin/weed", "-logtostderr", "server"]
    argv += [f"-{name}={value}" for name, value in options.items()]
    env = {"PATH": os.defpath, "HOME": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    log = folder / "seaweed.log"
    with log.open("wb") as out, subprocess.Popen(argv, cwd=folder, env=env, stdout=out, stderr=out) as server:
        try:
            _until_ready(s3, server, log)
            yield s3
        finally:
            server.kill()
            for option, port in ports.items():  # SeaweedFS puts these here and leaves them
                if option.endswith(".grpc"):
                    Path(f"/tmp/seaweedfs-{option.partition('.')[0]}-grpc-{port}.sock").unlink(
                        missing_ok=True
                    )


def _until_ready(s3, server, log):
    pool = urllib3.PoolManager(retries=False, timeout=20)
    client = Minio(
        s3.endpoint, s3.access_key, s3.secret_key, secure=False, region=s3.region, http_client=pool
    )
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(MinioException, urllib3.exceptions.HTTPError):
            client.list_buckets()
            return
        time.sleep(0.1)
    raise AssertionError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
