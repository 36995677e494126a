"""The stored OCR output: what the engine read, uncorrected.

It is JSON Lines: a `Header`, then one `PageRecord` for every page, in order. Coordinates are PDF points from
the top-left corner of the output page as it is displayed, so after its crop box and /Rotate.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from typing import BinaryIO, Literal

import msgspec

from scanledger.processors.ocr.reading import Line, Quad
from scanledger.schemas.base import Value
from scanledger.schemas.results import Pages

FORMAT = 1

TextOrigin = Literal["ocr", "own", "mixed", "none"]
"""`ocr`: the engine read the page. `own`: it kept its own text and was not read. `mixed`: it kept its own
text, and the engine read the rest. `none`: the profile asks for no OCR."""


class Header(Value, frozen=True):
    format: int
    engine: str
    profile_version: str
    pages: int


class PageRecord(Value, frozen=True):
    page: int
    text: TextOrigin
    width: float
    height: float
    rotation: int = 0
    """Clockwise degrees by which the output page is turned from the source page as that is displayed."""
    lines: tuple[Line, ...] = ()
    """In reading order. Print that the page's own text already covers is not read again."""
    unread: tuple[Quad, ...] = ()
    """Print that was found but could not be read."""
    replaced_layer: bool = False
    """Whether the source page's invisible text, an earlier OCR layer, was left out in favour of `lines`."""

    def __post_init__(self) -> None:
        if self.rotation not in (0, 90, 180, 270):
            raise ValueError("A page is turned by quarters")
        if (self.lines or self.unread) and min(self.width, self.height) <= 0:
            raise ValueError("A page that has print has a size")


_decode_page = msgspec.json.Decoder(PageRecord).decode


def encode(record: Header | PageRecord) -> bytes:
    """One line of the format."""
    return msgspec.json.encode(record) + b"\n"


def read_header(file: BinaryIO) -> Header:
    file.seek(0)
    header = msgspec.json.decode(file.readline(), type=Header)
    if header.format != FORMAT:
        raise ValueError(f"OCR output is in format {header.format}; this release reads {FORMAT}")
    return header


def read_pages(file: BinaryIO, pages: Pages | None = None) -> Iterator[PageRecord]:
    """The records of a range of pages, or of all, one at a time."""
    read_header(file)
    lines = islice(file, pages.first - 1, pages.last) if pages else file
    return map(_decode_page, lines)


def indexed(file: BinaryIO) -> Callable[[Pages], Iterator[PageRecord]]:
    """`read_pages` for many ranges, with one pass over the file for them all."""
    read_header(file)
    starts = list(accumulate(map(len, file), initial=file.tell()))

    def read(pages: Pages) -> Iterator[PageRecord]:
        file.seek(starts[pages.first - 1])
        return map(_decode_page, islice(file, pages.last - pages.first + 1))

    return read
