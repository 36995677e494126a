"""Reads every line quickly, then reads the doubtful stretches again with care."""

from collections.abc import Iterator, Sequence

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.decode import Letter
from scanledger.processors.ocr.geometry import runs
from scanledger.processors.ocr.models import CAREFUL, QUICK
from scanledger.processors.ocr.recognise import recogniser
from scanledger.processors.ocr.words import Span, split

_DOUBT = 0.9
_CONTEXT = 3
"""Letters of neighbouring words, at least, that are read again with a doubtful word."""


def transcribe(crops: Sequence[Crop], models: str, han: bool) -> list[list[Span]]:
    if han:
        lines = recogniser(models, CAREFUL).read(crops)
    else:
        lines = recogniser(models, QUICK).read(crops)
        _reread(crops, lines, models)
    return [split(crop, letters) for crop, letters in zip(crops, lines, strict=True)]


def _reread(crops: Sequence[Crop], lines: list[list[Letter]], models: str) -> None:
    doubts = [(i, *stretch) for i, crop in enumerate(crops) for stretch in _doubtful(crop, lines[i])]
    again = recogniser(models, CAREFUL).read([crops[i].between(left, right) for i, left, right in doubts])
    for (i, left, right), letters in zip(doubts, again, strict=True):
        lines[i] = [
            *(letter for letter in lines[i] if letter.column < left),
            *(letter._replace(column=letter.column + left, space=1.0) for letter in letters[:1]),
            *(letter._replace(column=letter.column + left) for letter in letters[1:]),
            *(letter for letter in lines[i] if letter.column >= right),
        ]


def _doubtful(crop: Crop, letters: Sequence[Letter]) -> Iterator[tuple[int, int]]:
    """Stretches of columns that begin and end between words."""
    words, width = split(crop, letters), len(crop.inked)
    if not words:
        yield 0, width
        return
    edges = [0, *((a.right + b.left) // 2 for a, b in zip(words, words[1:], strict=False)), width]
    doubted = np.zeros(len(words), bool)
    for i, word in enumerate(words):
        passed_over = crop.inked[edges[i] : edges[i + 1]].sum() > (len(word.letters) + 0.5) * (
            crop.bottom - crop.top
        )
        if (
            passed_over
            or (not word.text.isascii() and word.confidence < 0.999)
            or min(letter.confidence for letter in word.letters) < _DOUBT
        ):
            reach = len(word.letters) <= _CONTEXT
            doubted[max(0, i - reach) : i + reach + 1] = True
    for first, end in runs(doubted).tolist():
        yield edges[first], edges[end]
