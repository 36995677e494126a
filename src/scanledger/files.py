"""Private folders, whole-or-absent files, their text and digests, and locks that die with their holder."""

import fcntl
import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


def private(path: str, flags: int) -> int:
    """An `opener` whose new files only the owner can read."""
    return os.open(path, flags, 0o600)


def make_folder(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def write(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "wb", opener=private) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    publish(draft, path)


def publish(draft: Path, path: Path) -> None:
    """Give a finished file or folder its name, so that it outlasts a power cut."""
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def open_text(path: Path, errors: str = "strict", newline: str | None = None) -> TextIO:
    """UTF-8, or UTF-16 as Windows saves it. It may be a pipe."""
    raw = path.open("rb")
    return io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), errors, newline)


def read_text(path: Path) -> str:
    """For files of plain words, whose readers refuse the mark that a bad byte leaves."""
    with open_text(path, "replace") as file:
        return file.read()


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """Wait for the lock. A child that is passed the descriptor keeps it after the block ends."""
    with open(path, "ab", opener=private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
