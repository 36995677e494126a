"""Byte strings in a row, each behind its length, so that they are read one at a time."""

from collections.abc import Iterator
from typing import BinaryIO


def write(record: bytes, out: BinaryIO) -> int:
    return out.write(len(record).to_bytes(8)) + out.write(record)


def read(file: BinaryIO) -> Iterator[bytes]:
    while length := int.from_bytes(file.read(8)):
        yield file.read(length)
