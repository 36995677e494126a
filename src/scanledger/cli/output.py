"""Results go to stdout, as text or JSON; everything else goes to stderr."""

import os
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

import msgspec


def plain(value: object) -> str:
    """One line with no control characters, so that a file's name cannot drive the terminal."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    text = "-" if value is None or value == "" else str(value)
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def complain(message: str) -> None:
    print(f"scanledger: {message}", file=sys.stderr)


def remark(message: str) -> None:
    print(message, file=sys.stderr)


def keep_private() -> None:
    """Before a secret is printed: a shell makes the file of `> FILE` readable by all."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            os.fchmod(sys.stdout.fileno(), 0o600)


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode(), flush=True)


def print_table(rows: Iterable[Sequence[object]], heads: Sequence[str] = ()) -> None:
    cells = [[plain(cell) for cell in row] for row in ([heads, *rows] if heads else rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_facts(facts: dict[str, object]) -> None:
    print_table((name, value) for name, value in facts.items() if value not in (None, "", ()))
