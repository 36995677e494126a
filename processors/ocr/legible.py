"""Parts what was read from what was only found."""

import unicodedata
from collections.abc import Iterator, Sequence
from statistics import fmean

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.geometry import Box
from scanledger.processors.ocr.words import Span

_LEAST = 0.5
_STROKES_A_LETTER = 3.2
"""Twice what print has. The recogniser passes over most letters of a script that it does not know."""
_LEAST_STROKES = 8


def legible(crop: Crop, words: Sequence[Span], han: bool) -> list[Span]:
    """In a line that mostly failed, only a word that is beyond doubt is kept."""
    confidences = [letter.confidence for word in words for letter in word.letters]
    if not confidences:
        return []
    passed_over = not han and crop.strokes > max(_LEAST_STROKES, _STROKES_A_LETTER * len(confidences))
    failed = passed_over or (len(confidences) >= 8 and fmean(confidences) < 0.7)
    least = 0.9 if failed else _LEAST
    return [word for word in words if word.confidence >= least and not _is_foreign(word.text, han)]


def _is_foreign(text: str, han: bool) -> bool:
    """A Greek letter or two is a symbol, as in a unit or a formula."""
    if text.isascii():
        return False
    scripts = [unicodedata.name(letter, "?").split()[0] for letter in text if letter.isalpha()]
    others = sum(script in ("CJK", "HIRAGANA", "KATAKANA") for script in scripts) * (not han)
    return scripts.count("GREEK") > 2 or 2 * others > len(scripts)


def unread(crop: Crop, words: Sequence[Span]) -> Iterator[Box]:
    """The stretches of a line that look like print and hold no word."""
    edges = [0, *(edge for word in words for edge in (word.left, word.right)), len(crop.inked)]
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        if right - left > 2 * (crop.bottom - crop.top) and _is_print(crop.between(left, right)):
            yield crop.locate(left, right)


def _is_print(crop: Crop) -> bool:
    """Rules and dot leaders ink few rows, and the bars of a barcode ink every row alike."""
    if crop.strokes < _LEAST_STROKES:
        return False
    rows = crop.ink.sum(1)
    third = len(rows) // 3
    upper, lower = crop.ink[third], crop.ink[-third]
    barred = (upper & lower).sum() > 0.8 * (upper | lower).sum()
    return bool((rows > 0.25 * rows.max()).mean() > 0.33 and not barred)
