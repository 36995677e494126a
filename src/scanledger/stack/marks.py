"""Tell a home's processes from all others, with no record that could go stale.

Each part is started with a mark, made from its home and its name, as its resident-set limit. Linux does
not enforce that limit, and every descendant inherits it. A process id can be reused, a process group
left, and an environment cleared or overwritten (PostgreSQL does the last two); the mark stays.
"""

import hashlib
import os
import re
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from scanledger.stack.errors import StackError

PART_BITS = 20
HOME_BITS = 41


def of_home(home: Path) -> range:
    first = (1 << HOME_BITS | _hash(bytes(home), HOME_BITS)) << PART_BITS
    return range(first, first + (1 << PART_BITS))


def of_part(home: Path, name: str) -> range:
    mark = of_home(home)[_hash(name.encode(), PART_BITS)]
    return range(mark, mark + 1)


def _hash(data: bytes, bits: int) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()) >> (256 - bits)


def marker(marks: range) -> Callable[[], None]:
    """A `preexec_fn`. It runs no Python code in the child, which makes it safe beside threads."""
    if resource.getrlimit(resource.RLIMIT_RSS)[1] != resource.RLIM_INFINITY:
        raise StackError("The local stack needs `ulimit -H -m` to be unlimited.")
    return partial(resource.setrlimit, resource.RLIMIT_RSS, (marks.start, resource.RLIM_INFINITY))


def is_alive(pid: int, marks: range) -> bool:
    """False from the moment of a `kill -9`, though the process takes a while longer to go."""
    pending = re.search(rb"ShdPnd:\s+(\w+)", _proc(pid, "status"))
    killed = pending is not None and int(pending[1], 16) >> (signal.SIGKILL - 1) & 1
    return not killed and _carries(pid, marks)


def find(marks: range) -> list[int]:
    pids = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit())
    return [pid for pid in pids if _carries(pid, marks)]


def sweep(marks: range) -> None:
    """Kill every process that carries one of the marks, and wait until all have gone."""
    deadline = time.monotonic() + 30
    while pids := [pid for pid in find(marks) if pid != os.getpid()]:
        if time.monotonic() > deadline:
            raise StackError(f"These processes of the local stack would not end: {pids}.")
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.02)


def _carries(pid: int, marks: range) -> bool:
    limit = re.search(rb"Max resident set\s+(\d+)", _proc(pid, "limits"))
    return limit is not None and int(limit[1]) in marks and not _has_ended(pid)


def _has_ended(pid: int) -> bool:
    # A zombie keeps its ports and locks until its last thread has gone.
    status = _proc(pid, "status")
    return not status or (b"State:\tZ" in status and b"Threads:\t1\n" in status)


def _proc(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
