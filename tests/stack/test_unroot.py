"""PostgreSQL runs for root, below a folder that only root may enter."""

import ctypes
import errno
import os
import struct
import subprocess
import sys

import pytest

from scanledger.stack import programs, unroot

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root has to change user")

UNSHARE, SETUID = 272, 105


def forbid(*calls):
    """Make system calls fail in the child, as a container's seccomp profile does."""
    rules = [(0x20, 0, 0, 0)]
    for call in calls:
        rules += [(0x15, 0, 1, call), (0x06, 0, 0, 0x50000 | errno.EPERM)]
    rules.append((0x06, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))

    def apply():
        program = struct.pack("HP", len(rules), ctypes.addressof(code))
        assert unroot.libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert unroot.libc.prctl(22, ctypes.c_ulong(2), program) == 0

    return apply


def postgres(data, program, *arguments, forbidden=(), statement=""):
    command = [programs.ensure("postgresql") / "bin" / program, *arguments]
    return subprocess.run(
        [sys.executable, unroot.__file__, data, *command],
        env={"PGDATA": str(data)},
        input=statement,
        capture_output=True,
        text=True,
        preexec_fn=forbid(*forbidden),
    )


@pytest.fixture
def data(tmp_path):
    tmp_path.chmod(0o700)
    (tmp_path / "data").mkdir(mode=0o700)
    return tmp_path / "data"


def test_the_same_data_is_served_with_and_without_user_namespaces(data):
    made = postgres(data, "initdb", "--no-sync", forbidden=[UNSHARE])
    assert made.returncode == 0, made.stderr
    assert data.stat().st_uid == unroot.NOBODY
    for forbidden in ([], [UNSHARE]):
        served = postgres(
            data, "postgres", "--single", "postgres", forbidden=forbidden, statement="SELECT 6*7"
        )
        assert '"42"' in served.stdout, served.stderr
    assert (data.parent.stat().st_mode & 0o777, data.parent.stat().st_uid) == (0o700, 0)


def test_root_that_may_not_change_user_is_told_what_to_do(data):
    refused = postgres(data, "initdb", forbidden=[UNSHARE, SETUID])
    assert refused.returncode == 1
    assert "Run as another user" in refused.stderr
