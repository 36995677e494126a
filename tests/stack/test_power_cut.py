"""The local store keeps what it has acknowledged."""

import os
import subprocess
from contextlib import contextmanager
from io import BytesIO

from stack.disk import disk
from stack.tools import eventually, store

from scanledger.stack import programs, s3
from scanledger.stack.home import Home


@contextmanager
def running(part):
    with subprocess.Popen(part.argv, env=part.env, cwd=part.home.path) as server:
        try:
            eventually(part.answers)
            yield
        finally:
            server.kill()


def test_a_stored_object_outlasts_a_power_cut(tmp_path):
    objects = {f"job-{size}/source": os.urandom(size) for size in (300_000, 100)}
    with disk(tmp_path) as own:
        (home := Home(own.path / "home")).create()
        access = home.renew_access()
        part, client = s3.part(home, access, programs.ensure("minio")), store(access.services().s3)
        with running(part):
            client.make_bucket("kept")
            for name, content in objects.items():
                client.put_object("kept", name, BytesIO(content), len(content))
        own.cut_power()
        with running(part):
            assert {name: client.get_object("kept", name).read() for name in objects} == objects
