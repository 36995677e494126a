"""Gives quotation marks the shape that they have in print. The recogniser mostly calls them all straight."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import cv2
import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.gutters import Row
from scanledger.processors.ocr.words import Span

_SINGLE, _DOUBLE = "'\u2018\u2019", '"\u201c\u201d'
"""Straight, opening and closing."""
_MARKS = frozenset(_SINGLE + _DOUBLE)
_LEAN = 0.05


def as_printed(rows: Sequence[Row]) -> list[Row]:
    """One mark is too small to judge, so the page's marks are judged together: curled ones lean."""
    leans = [
        lean
        for crop, words in rows
        for word in words
        for letter in word.letters
        if letter.text in _MARKS
        for lean in _leans(crop, letter.column)
    ]
    if not leans:
        return list(rows)
    low, middle = np.percentile(leans, (25, 50))
    curled = (
        low > _LEAN / 2 and middle > _LEAN and not _is_typed([word for _, words in rows for word in words])
    )
    return [(crop, [_shaped(word, curled) for word in words]) for crop, words in rows]


def _leans(crop: Crop, column: int) -> Iterator[float]:
    """How far each raised blot near this column leans to the right."""
    top, reach = max(0, crop.top - crop.tall // 4), 2 * crop.tall // 3
    window = crop.pixels[top : top + crop.tall, max(0, column - reach) : column + reach + 1] < 150
    _, labels, stats, _ = cv2.connectedComponentsWithStats(window.view(np.uint8))
    for label, (left, top, width, height, _) in enumerate(stats[1:].tolist(), 1):
        whole = 0 < left < window.shape[1] - width and top + height < len(window)
        if whole and height > max(2, 0.18 * crop.tall):
            moments = cv2.moments((labels == label).view(np.uint8), True)
            yield -moments["mu11"] / moments["mu02"]


def _is_typed(words: Sequence[Span]) -> bool:
    """A typewriter or a till gives an i the room of any letter, and has one mark, however that leans."""
    pairs = [pair for word in words for pair in pairwise(word.letters) if pair[0].text.isalpha()]
    steps = [(bool({a.text, b.text} & set("ilI")), b.column - a.column) for a, b in pairs if b.text.isalpha()]
    narrow, other = ([step for thin, step in steps if thin == kind] for kind in (True, False))
    return bool(narrow and other) and fmean(narrow) > 0.92 * fmean(other)


def _shaped(word: Span, curled: bool) -> Span:
    if _MARKS.isdisjoint(word.text):
        return word
    letters, before = list(word.letters), ""
    for i, letter in enumerate(letters):
        if letter.text in _MARKS:
            straight, opening, closing = tuple(_SINGLE if letter.text in _SINGLE else _DOUBLE)
            begins = not before or before in "([\u2014\u2018\u201c"
            opens = begins and any(later.text.isalnum() for later in letters[i + 1 :])
            letters[i] = letter._replace(text=(opening if opens else closing) if curled else straight)
        before = letters[i].text
    return replace(word, letters=letters)
