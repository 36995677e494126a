"""Cutting a PDF into parts that each take a few seconds to render and hold only their own pages."""

import io
from collections import deque
from typing import BinaryIO

import pikepdf
from pikepdf import Page, Pdf

from scanledger.processors.contract import Part
from scanledger.processors.documents import pdf_source
from scanledger.processors.documents.bounds import MEGABYTE
from scanledger.processors.documents.objects import (
    child,
    drop,
    fonts,
    is_image,
    lacks_unicode,
    pixels,
    xobjects,
)
from scanledger.processors.documents.resources import Narrower
from scanledger.schemas.limits import Limits
from scanledger.schemas.results import Pages

SCANS_PER_PART = 4
_TEXT_PAGES_PER_SCAN = 10
_SCAN_PIXELS = 200_000
_HELD_BYTES = 4 * MEGABYTE
_DRAWN_WITH = {"/Type", "/Contents", "/Resources", "/MediaBox", "/CropBox", "/Rotate", "/Group", "/Parent"}


def plan(pdf: Pdf) -> list[Pages]:
    ranges, first, load, narrower = [], 1, 0, Narrower(pdf)
    seen: set[tuple[int, int]] = set()
    for number, page in enumerate(pdf.pages, 1):
        narrower.keep_own(page)
        weight = _weight(page, seen)
        if load + weight > SCANS_PER_PART * _TEXT_PAGES_PER_SCAN:
            ranges.append(Pages(first, number - 1))
            first, load, seen = number, 0, set()
            weight = _weight(page, seen)
        load += weight
    return [*ranges, Pages(first, len(pdf.pages))]


def _weight(page: Page, seen: set[tuple[int, int]]) -> int:
    """A picture behind real text is read once a part, however many pages it is on."""
    images = {x.objgen: pixels(x) for _, x in xobjects(page) if is_image(x) and x.objgen not in seen}
    seen.update(images)
    has_text = any(not lacks_unicode(font) for font in fonts(page))
    return 1 if has_text and sum(images.values()) < _SCAN_PIXELS else _TEXT_PAGES_PER_SCAN


def write(source: BinaryIO, ranges: list[Pages], parts_out: BinaryIO, limits: Limits) -> list[Part]:
    parts: list[Part] = []
    pending = deque(ranges)
    while pending:
        # qpdf keeps every stream that it has copied in memory until the source is closed.
        with pdf_source.opened(source, limits) as pdf:
            held, narrower = 0, Narrower(pdf)
            while pending and held < _HELD_BYTES:
                pages = pending.popleft()
                parts.append(Part(pages, parts_out.write(_extract(pdf, narrower, pages))))
                held += parts[-1].size
    return parts


def _extract(pdf: Pdf, narrower: Narrower, pages: Pages) -> bytes:
    with pikepdf.new() as part:
        for page in pdf.pages[pages.first - 1 : pages.last]:
            keep_only_print(page)
            narrower.keep_own(page)
            part.pages.append(page)
        if layers := child(pdf.Root, "/OCProperties"):
            part.Root.OCProperties = part.copy_foreign(pdf.make_indirect(layers))
        out = io.BytesIO()
        part.save(out, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
        return out.getvalue()


def keep_only_print(page: Page) -> None:
    """Annotations and the like can lead to every other page. Assembly takes them from the source."""
    drop(page.obj, *(page.obj.keys() - _DRAWN_WITH))
