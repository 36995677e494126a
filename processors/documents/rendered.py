"""What render hands to assemble: a record for each page."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from scanledger.processors.documents import records
from scanledger.processors.documents.objects import Path
from scanledger.schemas.base import Value


class RenderedPage(Value, frozen=True):
    ocr_line: bytes
    """The page's line of the stored OCR output."""
    engine: str = ""
    rotate: int | None = None
    """The page's new /Rotate, if it has to turn."""
    layer: bytes = b""
    """The invisible text, deflated."""
    layer_first: bool = True
    """Whether the layer is read before the page's own text."""
    rewrites: tuple[tuple[Path, bytes], ...] = ()
    """Deflated content, without an earlier OCR layer, for the page (an empty path) or its forms."""
    notes: tuple[str, ...] = ()
    obstacles: tuple[str, ...] = ()
    """Why the page's content cannot be PDF/A."""
    objects: tuple[bytes, ...] = ()
    """The page itself, when the source is an image."""


def write(page: RenderedPage, out: BinaryIO) -> None:
    records.write(msgspec.msgpack.encode(page), out)


def read(file: BinaryIO) -> Iterator[RenderedPage]:
    file.seek(0)
    return (msgspec.msgpack.decode(record, type=RenderedPage) for record in records.read(file))
