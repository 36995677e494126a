"""Parts what was read from what was only found."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.geometry import Box, level
from scanledger.processors.ocr.gutters import Row
from scanledger.processors.ocr.words import Span

_GREEK = re.compile("[\u0370-\u03ff]")
_HAN = re.compile("[\u3000-\u9fff\uff00-\uffef]")
_LEAST = 0.5
_STROKES_A_LETTER = 3.2
"""Twice what print has. The recogniser passes over most letters of a script that it does not know."""
_LEAST_STROKES = 8
_FAINT = 40
"""Below this contrast, what cannot be read is taken for the other side of the sheet, showing through."""


def legible(crops: Sequence[Crop], lines: Sequence[Sequence[Span]], han: bool) -> list[Row]:
    """Each line with the words worth keeping. Where faint lines mostly fail, the rest read by chance."""
    found: list[Row] = [
        (crop, _unless_dots(_kept(crop, words, han))) for crop, words in zip(crops, lines, strict=True)
    ]
    faint = [(crop, words) for crop, words in found if crop.contrast < _FAINT]
    letters = sum(len(word.letters) for _, words in faint for word in words)
    if 10 * letters >= sum(crop.strokes for crop, _ in faint):
        return found
    return [(crop, words) for crop, words in found if crop.contrast >= _FAINT]


def _kept(crop: Crop, words: Sequence[Span], han: bool) -> list[Span]:
    """In a line that mostly failed, only a word that is beyond doubt is kept."""
    confidences = [letter.confidence for word in words for letter in word.letters]
    if not confidences:
        return []
    passed_over = not han and crop.strokes > max(_LEAST_STROKES, _STROKES_A_LETTER * len(confidences))
    failed = passed_over or (len(confidences) >= 8 and fmean(confidences) < 0.7)
    failed |= _is_greek("".join(word.text for word in words))
    faint = crop.contrast < _FAINT
    if failed:
        return [word for word in words if word.confidence >= 0.9 and word.text.isascii() and not faint]
    least = 0.8 if faint or len(confidences) == 1 else _LEAST
    return [word for word in words if word.confidence >= least and not _is_foreign(word.text, han)]


def _unless_dots(words: list[Span]) -> list[Span]:
    """A stop with no words is a speck, half a colon, or what is left of a line in another script."""
    return [] if all(word.text in ".,\u00b7" for word in words) else words


def _is_foreign(text: str, han: bool) -> bool:
    return _is_greek(text) or (not han and 2 * len(_HAN.findall(text)) > len(text))


def _is_greek(text: str) -> bool:
    """A Greek letter or two is a symbol, as in a unit or a formula."""
    return len(_GREEK.findall(text)) > max(2, len(text) / 5)


def unread(lines: Sequence[Row]) -> list[Box]:
    """The stretches that look like print and hold no word.

    A signature's worth of them is let pass, unless it is set in a row of words, as a smudged amount is.
    """
    read = [crop.locate(0, len(crop.inked)) for crop, words in lines if any(len(w.text) > 1 for w in words)]
    stretches = [stretch for crop, words in lines for stretch in _wordless(crop, words) if _is_print(stretch)]
    much = sum(one.strokes for one in stretches if one.strokes >= _LEAST_STROKES) >= 3 * _LEAST_STROKES
    places = ((one, one.locate(0, len(one.inked))) for one in stretches)
    return [box for one, box in places if (much and one.strokes >= _LEAST_STROKES) or _in_row(box, read)]


def _in_row(box: Box, lines: Sequence[Box]) -> bool:
    return any(
        0.6 < box.height / line.height < 1.6
        and abs(level(np.array([box.x - line.x, box.y - line.y]), line.angle)[1]) < 0.4 * line.height
        for line in lines
    )


def _wordless(crop: Crop, words: Sequence[Span]) -> Iterator[Crop]:
    edges = [0, *(edge for word in words for edge in (word.left, word.right)), len(crop.inked)]
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        if right - left > 2 * crop.tall:
            yield crop.between(left, right)


def _is_print(crop: Crop) -> bool:
    """Rules and dot leaders ink few rows, and the bars of a barcode ink every row alike."""
    if crop.contrast < _FAINT or np.count_nonzero(crop.shade.any(0)) < 1.2 * crop.tall:
        return False
    rows = (crop.ink if crop.strokes >= _LEAST_STROKES else crop.shade).sum(1)
    third = len(rows) // 3
    upper, lower = crop.ink[third], crop.ink[-third]
    barred = crop.strokes >= _LEAST_STROKES and (upper & lower).sum() > 0.8 * (upper | lower).sum()
    return bool((rows > 0.25 * rows.max()).mean() > 0.33 and not barred)
