"""The programs that Scanledger installs for itself, once, into the user's cache."""

import hashlib
import os
import platform
import shutil
import sys
from pathlib import Path

import platformdirs

from scanledger import files
from scanledger.stack.errors import StackError

PINS = Path(__file__).with_name("pins")


def cache_folder() -> Path:
    return Path(os.environ.get("SCANLEDGER_CACHE") or platformdirs.user_cache_dir("scanledger")).resolve()


def ensure(name: str) -> Path:
    """The folder that holds a program, installed first if need be.

    Executables are in its `bin`; Kafka, which has none, has `jars`.
    """
    pins = _pins(name)
    # New pins get a new folder, so an upgrade never changes files under a running stack.
    prefix = cache_folder() / "programs" / f"{name}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    if not _is_complete(prefix):
        try:
            _install_once(name, pins, prefix)
        except OSError as error:
            raise StackError(f"Could not install {name} in {prefix.parent}: {error}") from error
    return prefix


def environment(name: str) -> dict[str, str]:
    """The caller's environment, changed so that the program and what it calls come from the cache."""
    prefix = ensure(name)
    path = os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", os.defpath)])
    homes = {"JAVA_HOME": prefix / "lib/jvm", "TESSDATA_PREFIX": prefix / "share/tessdata"}
    return {**os.environ, "PATH": path, **{key: str(home) for key, home in homes.items() if home.is_dir()}}


def _pins(name: str) -> str:
    known = sorted(path.stem for path in PINS.glob("*.txt"))
    if name not in known:
        raise StackError(f"There is no program called {name!r}. Choose from: {', '.join(known)}.")
    return (PINS / f"{name}.txt").read_text()


def _is_complete(prefix: Path) -> bool:
    return (prefix / ".complete").exists()


def _install_once(name: str, pins: str, prefix: Path) -> None:
    from scanledger.stack import installer

    _check_platform(name)
    files.make_folder(cache_folder())
    files.make_folder(prefix.parent)
    lock = prefix.with_suffix(".lock")
    if files.is_locked(lock):
        print(f"Waiting for another process to install {name}", file=sys.stderr)
    with files.locked(lock):
        if _is_complete(prefix):
            return
        # Packages have their folder's path written into them, so they cannot be built aside and renamed.
        shutil.rmtree(prefix, ignore_errors=True)
        installer.install(name, pins, prefix)
        os.sync()
        files.write(prefix / ".complete", b"")


def _check_platform(name: str) -> None:
    if (sys.platform, platform.machine(), platform.libc_ver()[0]) != ("linux", "x86_64", "glibc"):
        raise StackError(
            f"Scanledger can install {name} only on x86-64 Linux with glibc, not on {platform.platform()}. "
            "Name your own Kafka, PostgreSQL and S3 in scanledger.toml instead."
        )
