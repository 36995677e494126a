"""Which way up a page is, judged by how well a few of its lines read each way."""

from collections.abc import Sequence

from scanledger.processors.ocr.crop import Crop, crop
from scanledger.processors.ocr.decode import Letter
from scanledger.processors.ocr.geometry import Box
from scanledger.processors.ocr.page import Page
from scanledger.processors.ocr.recognise import Recogniser

_EVIDENCE = 10
"""How many more clear letters another way up must give, before the page is turned."""


def reads_well(crops: Sequence[Crop], lines: Sequence[Sequence[Letter]]) -> bool:
    """Upright print gives a clear letter for every two strokes, and print upside down hardly any."""
    return 4 * _clear(lines) >= sum(crop.strokes for crop in crops)


def quarter_turns(page: Page, boxes: Sequence[Box], reader: Recogniser) -> int:
    """Clockwise turns that make the page upright."""
    sideways = is_sideways(boxes)
    lines = sorted((box for box in boxes if box.steep == sideways), key=lambda box: -box.length / box.height)
    for count in (3, 12):
        sample = [_middle(box) for box in lines[: 2 * count : 2 if len(lines) > 2 * count else 1]]
        ahead = _clear_letters(page, sample, reader)
        behind = _clear_letters(page, [box.flipped() for box in sample], reader)
        if abs(ahead - behind) >= max(_EVIDENCE, 0.35 * max(ahead, behind)):
            return (3 if ahead > behind else 1) if sideways else (0 if ahead > behind else 2)
    return 0


def readable_way(page: Page, box: Box, reader: Recogniser) -> Box:
    """Print in a margin may run up the page or down it."""
    if not box.steep:
        return box
    return max(box, box.flipped(), key=lambda way: _clear_letters(page, [_middle(way)], reader))


def is_sideways(boxes: Sequence[Box]) -> bool:
    lines = [box for box in boxes if box.length > 2 * box.height]
    return sum(box.length * (1 if box.steep else -1.5) for box in lines) > 0


def _middle(box: Box) -> Box:
    half = min(box.length, 8 * box.height) / 2
    return box.part(-half, half, -box.height / 2, box.height / 2)


def _clear_letters(page: Page, boxes: Sequence[Box], reader: Recogniser) -> int:
    return _clear(reader.read([crop(page, box) for box in boxes]))


def _clear(lines: Sequence[Sequence[Letter]]) -> int:
    return sum(letter.confidence > 0.9 and letter.text.isalnum() for line in lines for letter in line)
