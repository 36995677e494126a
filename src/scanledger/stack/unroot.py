"""Run a program that refuses to be root: `python unroot.py DATA_FOLDER PROGRAM [ARGUMENT...]`.

Merely changing user is not enough, since the program and its data are usually below a folder that only
root may enter, and that folder's permissions are not ours to widen.
"""

import ctypes
import os
import sys
from pathlib import Path

NOBODY = 65_534  # initdb wants a user that has a name
CLONE_NEWUSER = 0x1000_0000
CAP_DAC_OVERRIDE = 1
CAPABILITY_VERSION_3 = 0x2008_0522
PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP = 28, 4
PR_SET_NO_NEW_PRIVS = 38
PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE = 47, 2

libc = ctypes.CDLL(None, use_errno=True)


def enter_namespace() -> None:
    """Stay the owner of root's files, under another number and with no capabilities."""
    _check(libc.unshare(CLONE_NEWUSER))
    Path("/proc/self/setgroups").write_text("deny")
    for name in ("uid_map", "gid_map"):
        Path("/proc/self", name).write_text(f"{NOBODY} 0 1")


def change_user() -> None:
    """Become another user, keeping only the capability that passes file permissions."""
    _prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)  # or setuid() and access() would drop it
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    kept = 1 << CAP_DAC_OVERRIDE
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3), (ctypes.c_uint32 * 6)(kept, kept, kept)
    _check(libc.capset(header, sets))
    _prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE)
    _prctl(PR_SET_NO_NEW_PRIVS, 1)


def namespaces_work() -> bool:
    # Tried in a child, because a namespace that turns out to be unusable cannot be left.
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        enter_namespace()
    except OSError:
        os._exit(1)
    os._exit(0)


def hand_over(folder: Path, owner: int) -> None:
    if folder.stat().st_uid != owner:
        for path in [*folder.rglob("*"), folder]:
            os.lchown(path, owner, owner)


def _prctl(option: int, first: int, second: int = 0) -> None:
    _check(libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def main(data: Path, argv: list[str]) -> None:
    owner, leave_root = (0, enter_namespace) if namespaces_work() else (NOBODY, change_user)
    try:
        hand_over(data, owner)
        leave_root()
    except OSError as error:
        sys.exit(
            f"PostgreSQL refuses root, and root may not change user here ({error}). Run as another user."
        )
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
