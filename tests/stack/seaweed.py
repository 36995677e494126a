"""Compose's SeaweedFS on loopback, for tests that must hold on a second store."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3
from minio import Minio
from minio.error import MinioException
from stack.compose import containers, make_env, mounts

from scanledger import files
from scanledger.services import S3
from scanledger.stack import programs
from scanledger.stack.home import HOST, free_port

ROLES = ("master", "volume", "filer", "s3")


class Seaweed:
    """The container `s3` as a process. Only its addresses and paths differ."""

    BARE = ("weed", "-logtostderr", "server")
    """In place of the container's script, this runs on any file system."""

    def __init__(self, folder):
        files.make_folder(folder)
        self._log, self._ports = folder / "seaweed.log", {}
        self._container = containers(folder, make_env(folder / "made.env"))["s3"]
        for option in (f"{role}.{kind}" for role in ROLES for kind in ("port", "port.grpc")):
            self._ports[option] = free_port(*self._ports.values())
        keys = (
            self._container["environment"][f"AWS_{key}"] for key in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
        )
        self.s3 = S3(f"{HOST}:{self._ports['s3.port']}", *keys, tls=False)

    @property
    def entrypoint(self):
        shell, script = self._container["entrypoint"]
        return [shell, mounts(self._container)[script]["source"]]

    @contextmanager
    def running(self, volume, entrypoint=None):
        """Ends with a kill. Writes wait for about the first 15 s, so start it early and share it."""
        files.make_folder(volume)
        here = [f"-{option}={value}" for option, value in (self._ports | {"s3.ip.bind": HOST}).items()]
        argv = [*(entrypoint or self.entrypoint), *self._container["command"], *here]
        path = f"{programs.ensure('seaweedfs') / 'bin'}:{os.environ['PATH']}"
        env = self._container["environment"] | {"PATH": path, "HOME": str(self._log.parent)}
        with (
            self._log.open("ab") as log,
            subprocess.Popen(argv, cwd=volume, env=env, stdout=log, stderr=log) as server,
        ):
            try:
                self._until_ready(server)
                yield server
            finally:
                server.kill()
                for port in self._ports.values():  # SeaweedFS puts these here and leaves them
                    for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                        socket.unlink()

    def _until_ready(self, server):
        s3, pool = self.s3, urllib3.PoolManager(retries=False, timeout=20)
        client = Minio(
            s3.endpoint, s3.access_key, s3.secret_key, secure=False, region=s3.region, http_client=pool
        )
        deadline = time.monotonic() + 90
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(MinioException, urllib3.exceptions.HTTPError):
                client.list_buckets()
                return
            time.sleep(0.1)
        raise AssertionError(f"SeaweedFS did not start:\n{self._log.read_text()[-3000:]}")


@contextmanager
def seaweed(folder):
    """Yield the `S3` of an empty store that keeps its data and log in `folder`."""
    store = Seaweed(folder)
    with store.running(folder / "data", Seaweed.BARE):
        yield store.s3
