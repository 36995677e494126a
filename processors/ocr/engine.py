"""Reads one page image.

Pass grey pixels at the image's own resolution, reduced to about 300 dpi if it is finer. Colour is not used,
and enlarging gains nothing: every working scale is chosen from the size of the print itself.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from scanledger.processors.contract import Tools
from scanledger.processors.ocr.crop import Crop, crop
from scanledger.processors.ocr.decode import Letter
from scanledger.processors.ocr.detect import find_lines
from scanledger.processors.ocr.geometry import Box
from scanledger.processors.ocr.gutters import Row, parted
from scanledger.processors.ocr.languages import HAN, check, needs_tesseract
from scanledger.processors.ocr.legible import legible, unread
from scanledger.processors.ocr.models import CAREFUL, QUICK, RECIPE, WHOLE
from scanledger.processors.ocr.order import reading_order
from scanledger.processors.ocr.orient import is_sideways, quarter_turns, readable_way, reads_well
from scanledger.processors.ocr.page import Page
from scanledger.processors.ocr.proofread import proofread
from scanledger.processors.ocr.quotes import as_printed
from scanledger.processors.ocr.reading import Line, Reading, Word
from scanledger.processors.ocr.recognise import Recogniser, recogniser
from scanledger.processors.ocr.strays import strays
from scanledger.processors.ocr.words import Span, split

ENGINE = f"PP-OCRv6 small, recipe {RECIPE}"

cv2.setNumThreads(0)


def read(image: np.ndarray, languages: Sequence[str], tools: Tools) -> Reading:
    """`image` is bytes of grey (rows, columns) or RGB (rows, columns, 3), with square pixels."""
    check(languages)
    page = Page(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    if not needs_tesseract(languages):
        return _read(page, tools.models, han=not HAN.isdisjoint(languages))
    if tools.tesseract is None:
        raise RuntimeError(f"Reading {'+'.join(languages)} needs Tesseract, which this worker lacks.")
    from scanledger.processors.ocr import tesseract  # Slow to import, and seldom needed.

    return tesseract.read(page, languages, tools.models, tools.tesseract)


def _read(page: Page, models: str, han: bool) -> Reading:
    reader = recogniser(models, WHOLE if han else QUICK)
    turns, page, crops, letters = _draft(page, models, reader)
    # With the whole alphabet, the first reading was a careful one already.
    spans = (
        list(map(split, crops, letters)) if han else proofread(crops, letters, recogniser(models, CAREFUL))
    )
    found = legible(crops, spans, han)
    colons, marks = strays(page, found)
    found += colons + legible(marks, list(map(split, marks, reader.read(marks))), han)
    missed = tuple(box.quad() for box in unread(found))
    return Reading(
        ENGINE, turns * 90, page.width, page.height, _lines(found if han else as_printed(found)), missed
    )


def _draft(page: Page, models: str, reader: Recogniser) -> tuple[int, Page, list[Crop], list[list[Letter]]]:
    """A first reading of the page, turned upright. Most pages are upright, and their reading proves it."""

    def attempt(page: Page, boxes: list[Box]) -> tuple[Page, list[Crop], list[list[Letter]]]:
        crops = [crop(page, readable_way(page, box, reader)) for box in boxes]
        return page, crops, reader.read(crops)

    boxes = find_lines(page, models)
    first = None if is_sideways(boxes) else attempt(page, boxes)
    if first and reads_well(first[1], first[2]):
        return 0, *first
    if turns := quarter_turns(page, boxes, reader):
        page = page.turned(turns)
        return turns, *attempt(page, find_lines(page, models))
    return 0, *(first or attempt(page, boxes))


def _lines(found: Sequence[Row]) -> tuple[Line, ...]:
    if not any(len(span.text) > 1 for _, spans in found for span in spans):
        return ()  # Any picture has an edge that reads as "1".
    lines = [_line(*row) for row in parted([(cut, spans) for cut, spans in found if spans])]
    order = reading_order([box for box, _ in lines], [" ".join(w.text for w in words) for _, words in lines])
    return tuple(Line(lines[number][0].quad(), lines[number][1]) for number in order)


def _line(cut: Crop, spans: Sequence[Span]) -> tuple[Box, tuple[Word, ...]]:
    words = (
        Word(span.text, cut.locate(span.left, span.right).quad(), round(span.confidence, 3)) for span in spans
    )
    return cut.locate(spans[0].left, spans[-1].right), tuple(words)
