"""Reads every line quickly, then reads the doubtful stretches again with care."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.decode import Letter
from scanledger.processors.ocr.geometry import runs
from scanledger.processors.ocr.models import CAREFUL, QUICK
from scanledger.processors.ocr.recognise import recogniser
from scanledger.processors.ocr.words import Span, split

_DOUBT = 0.85


def transcribe(crops: Sequence[Crop], models: str, han: bool) -> list[list[Span]]:
    """Chinese and Japanese need the careful recogniser throughout: only it has their letters."""
    letters = recogniser(models, CAREFUL if han else QUICK).read(crops)
    lines = [split(crop, line) for crop, line in zip(crops, letters, strict=True)]
    if han:
        return lines
    doubts = [(i, *stretch) for i, crop in enumerate(crops) for stretch in _doubtful(crop, lines[i])]
    stretches = [crops[i].between(left, right).with_accents() for i, left, right in doubts]
    for (i, left, right), again in zip(doubts, recogniser(models, CAREFUL).read(stretches), strict=True):
        letters[i] = _mended(letters[i], again, left, right)
    for i in {i for i, _, _ in doubts}:
        lines[i] = split(crops[i], letters[i])
    return lines


def _doubtful(crop: Crop, words: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """Stretches of columns that begin and end between words."""
    if not words:
        yield 0, len(crop.inked)
        return
    edges = [0, *((a.right + b.left) // 2 for a, b in pairwise(words)), len(crop.inked)]
    doubted = np.zeros(len(words), bool)
    for i, word in enumerate(words):
        if _is_doubtful(crop, word, edges[i], edges[i + 1]):
            context = len(word.letters) == 1
            doubted[max(0, i - context) : i + context + 1] = True
    yield from (
        (edges[first], edges[end]) for first, end in runs(doubted).tolist() if edges[first] < edges[end]
    )


def _is_doubtful(crop: Crop, word: Span, left: int, right: int) -> bool:
    passed_over = np.count_nonzero(crop.inked[left:right]) > (len(word.letters) + 0.5) * crop.tall
    return bool(passed_over) or any(x.confidence < _DOUBT or _may_have_accent(crop, x) for x in word.letters)


def _may_have_accent(crop: Crop, letter: Letter) -> bool:
    """Accents are what the quick reading misses first, above all on capitals, where its crop cuts them."""
    if not letter.rival.isascii() and letter.rival.isalpha():
        return True
    reach = crop.tall // 4
    return letter.text.isupper() and bool(
        crop.crowned[max(0, letter.column - reach) : letter.column + reach].any()
    )


def _mended(line: list[Letter], again: Sequence[Letter], left: int, right: int) -> list[Letter]:
    first = [letter for letter in line if left <= letter.column < right]
    if (
        len(first) >= len(again) > 0
        and 2 * _doubt(first) < _doubt(again)
        and all(x.text.isascii() for x in again)
    ):
        return line
    placed = [letter._replace(column=letter.column + left) for letter in again]
    return [
        *(letter for letter in line if letter.column < left),
        *(letter._replace(space=1.0) for letter in placed[:1]),
        *placed[1:],
        *(letter for letter in line if letter.column >= right),
    ]


def _doubt(letters: Sequence[Letter]) -> float:
    return sum(1 - letter.confidence for letter in letters)
