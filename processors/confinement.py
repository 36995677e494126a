"""Shuts a child off from the network (seccomp) and from every file that it does not need (Landlock).

Both work without privileges, inside containers too, and pass on to what the child starts. What a kernel
lacks is left out, and `reach` tells what that leaves open.
"""

import ctypes
import errno
import io
import mimetypes
import os
import platform
import socket
import stat
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from scanledger.schemas.base import Value

_SYSTEM = (
    *("/usr", "/lib", "/lib64", "/bin", "/nix/store", "/dev/urandom"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/nsswitch.conf", "/etc/fonts"),
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", *mimetypes.knownfiles),
    *("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system", "/sys/fs/cgroup"),
)

# From linux/landlock.h. The calls have the same numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE, _READ, _LIST, _REMOVE, _MAKE, _TRUNCATE = 1, 2, 4, 8, 1 << 5, 1 << 8, 1 << 14
_OF_FILES = _EXECUTE | _WRITE | _READ | _TRUNCATE
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
_RIGHTS, _SCOPED_FROM, _OWN_SIGNALS_AND_SOCKETS = 16, 6, 3

# From linux/prctl.h, capability.h, filter.h and seccomp.h.
_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER = 38, 22, 2
_CAPABILITIES_VERSION, _DAC_OVERRIDE = 0x20080522, 1 << 1
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _DENY = 0x7FFF0000, 0x50000 | errno.EPERM
_IO_URING_SETUP, _X32 = 425, 0x40000000
_MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
"""The architecture's mark, and the numbers of `socket` and `socketpair`."""

_libc = ctypes.CDLL(None, use_errno=True)


class Confines(Value, frozen=True):
    scratch: str
    """The folder for unlinked files, and the only one that can be written."""
    readable: tuple[str, ...]
    """Beside Python's files and the system's."""
    hidden: tuple[str, ...]
    """Never readable, even inside a folder that is."""


def confine(confines: Confines) -> None:
    """Call it before any thread starts: it binds the calling thread, and whatever that starts."""
    tempfile.tempdir = confines.scratch
    if sys.platform != "linux":
        return
    steps = (_drop_privileges, _shut_out_the_network, partial(_shut_out_files, confines))
    for step in steps:
        with suppress(OSError):
            step()


def _call(function: str, *arguments: object) -> int:
    wide = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    result: int = getattr(_libc, function)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), function)
    return result


def _drop_privileges() -> None:
    """Root keeps one capability, since its Python may belong to another user. Landlock overrules it."""
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()
    _call("capget", header, sets)
    _call("capset", header, (ctypes.c_uint32 * 6)(sets[0] & _DAC_OVERRIDE, sets[1] & _DAC_OVERRIDE))


def _shut_out_the_network() -> None:
    if platform.machine() not in _MACHINES or sys.maxsize < 2**32:
        return
    architecture, new_socket, new_pair = _MACHINES[platform.machine()]
    deny = (_RETURN, 0, 0, _DENY)
    # Each is an operation, how many to skip if it holds, how many if not, and its operand.
    program = [
        *((_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), deny),
        *((_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32), deny),
        *((_IF_EQUAL, 0, 1, new_socket), deny),
        *((_IF_EQUAL, 0, 1, _IO_URING_SETUP), deny),  # which can make sockets too
        # asyncio needs a pair of streams. A pair of datagram sockets could send to any local address.
        *((_IF_EQUAL, 0, 4, new_pair), (_LOAD, 0, 0, 24), (_AND, 0, 0, 0xF)),
        *((_IF_EQUAL, 1, 0, socket.SOCK_STREAM), deny),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    _call("prctl", _SET_SECCOMP, _FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def _shut_out_files(confines: Confines) -> None:
    """Landlock also keeps the child out of other processes' memory and environment."""
    version = _call("syscall", _CREATE_RULESET, None, 0, 1)
    handled = (1 << _RIGHTS_BY_VERSION.get(version, _RIGHTS)) - 1
    terms = struct.pack("QQQ", handled, 0, _OWN_SIGNALS_AND_SOCKETS if version >= _SCOPED_FROM else 0)
    ruleset = _call("syscall", _CREATE_RULESET, terms, len(terms), 0)
    try:
        for path, rights in _rules(confines):
            with suppress(OSError):  # not every system has every path
                _allow(ruleset, path, rights & handled)
        _call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        rights &= rights if stat.S_ISDIR(os.fstat(descriptor).st_mode) else _OF_FILES
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


def _rules(confines: Confines) -> Iterator[tuple[Path, int]]:
    hidden = [Path(path).resolve() for path in confines.hidden]
    for path in {os.path.realpath(path) for path in (*_SYSTEM, *_python(), *confines.readable)}:
        yield from _around(Path(path), hidden)
    yield Path(os.devnull), _READ | _WRITE | _TRUNCATE
    yield Path(confines.scratch), _READ | _WRITE | _TRUNCATE | _LIST | _MAKE | _REMOVE


def _python() -> Iterator[Path | str]:
    yield from (sys.prefix, sys.base_prefix, sys.executable)
    yield from filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    # A checkout links to this package's folders, and some installers link to every package's files.
    for folder in filter(None, sys.path):
        yield folder
        with suppress(OSError):
            yield from Path(folder, "scanledger").glob("*")
            marks = Path(folder).glob("*.dist-info/METADATA")
            yield from (mark.resolve().parents[1] for mark in marks if mark.is_symlink())


def _around(path: Path, hidden: Sequence[Path]) -> Iterator[tuple[Path, int]]:
    """Landlock can only allow, so a folder that holds a hidden path is allowed entry by entry."""
    if not any(secret.is_relative_to(path) for secret in hidden):
        yield path, _READ | _LIST | _EXECUTE
    elif path not in hidden:
        yield path, _LIST
        with suppress(OSError):
            for entry in path.iterdir():
                if not entry.is_symlink():
                    yield from _around(entry, hidden)


class Targets(Value, frozen=True):
    port: int
    """On loopback, where the caller listens."""
    files: tuple[str, ...]


class Reach(Value, frozen=True):
    network: bool
    files: tuple[str, ...]


def reach(_: IO[bytes], targets: Targets) -> Reach:
    """A step that says what its child can get at. It reads nothing and sends nothing."""
    return Reach(
        _opens(lambda: socket.create_connection(("127.0.0.1", targets.port), 5)),
        tuple(path for path in targets.files if _opens(partial(io.FileIO, path))),
    )


def _opens(attempt: Callable[[], IO[bytes] | socket.socket]) -> bool:
    with suppress(OSError), attempt():
        return True
    return False
