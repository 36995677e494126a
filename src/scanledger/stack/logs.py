"""Parts append straight to their log files, so that nothing is lost when the supervisor is killed."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from scanledger import files

LIMIT = 5_000_000


def append_to(log: Path) -> BinaryIO:
    log.parent.mkdir(mode=0o700, exist_ok=True)
    return open(log, "ab", opener=files.private)


def read_from(log: Path, offset: int, limit: int) -> bytes:
    with log.open("rb") as file:
        file.seek(max(offset, log.stat().st_size - limit))
        return file.read(limit)


def last_lines(log: Path, offset: int) -> str:
    lines = read_from(log, offset, 4000).decode(errors="replace").strip().splitlines()
    return "\n".join([line for line in lines if not line.startswith(("\tat ", "\t... "))][-12:])


def trim(folder: Path) -> None:
    """Move the end of each full log to NAME.log.1 and empty it in place."""
    for log in folder.glob("*.log"):
        with suppress(OSError):  # a full disk must not end the supervisor
            if log.stat().st_size > LIMIT:
                end = read_from(log, 0, LIMIT)
                os.truncate(log, 0)
                files.write(log.with_suffix(".log.1"), end)
