"""Reads the doubtful stretches of a quick reading again, larger and with more letters to choose from."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.decode import Letter
from scanledger.processors.ocr.echoes import echoed
from scanledger.processors.ocr.geometry import runs
from scanledger.processors.ocr.recognise import Recogniser
from scanledger.processors.ocr.words import Span, split

_DOUBT = 0.9
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
"""Full-width signs belong to Chinese and Japanese, though a widely set colon looks like one."""


def proofread(crops: Sequence[Crop], draft: Sequence[list[Letter]], careful: Recogniser) -> list[list[Span]]:
    letters, lines = list(draft), list(map(split, crops, draft))
    doubts = [(i, *stretch) for i, crop in enumerate(crops) for stretch in _doubtful(crop, lines[i])]
    stretches = [crops[i].between(left, right).with_accents() for i, left, right in doubts]
    for (i, left, right), again in zip(doubts, careful.read(stretches), strict=True):
        letters[i] = _mended(letters[i], again, left, right)
    for i in {i for i, _, _ in doubts}:
        lines[i] = split(crops[i], letters[i])
    return echoed(lines)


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
        if i and word.letters[0].space < 0.6:
            doubted[i - 1 : i + 1] = True
    yield from (
        (edges[first], edges[end]) for first, end in runs(doubted).tolist() if edges[first] < edges[end]
    )


def _is_doubtful(crop: Crop, word: Span, left: int, right: int) -> bool:
    if any(letter.confidence < _DOUBT or _may_have_accent(crop, letter) for letter in word.letters):
        return True
    if any(letter.space > 0.05 and letter.text.isalnum() for letter in word.letters[1:]):
        return True
    crowded = np.count_nonzero(crop.inked[left:right]) > (len(word.letters) + 0.5) * crop.tall
    beside = np.count_nonzero(crop.ink[:, left : word.left]) + np.count_nonzero(
        crop.ink[:, word.right : right]
    )
    return bool(crowded or beside > 1.5 * crop.tall) or _may_lack_digit(crop, word)


def _may_lack_digit(crop: Crop, word: Span) -> bool:
    """A run of equal digits can come out one short, and with full confidence."""
    return bool(re.search(r"(\d)\1", word.text)) and len(runs(crop.inked[word.left : word.right])) > len(
        word.text
    )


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
    if len(first) == len(again):  # Two opinions on a space are better than one.
        again = [
            new._replace(space=(new.space + old.space) / 2) for new, old in zip(again, first, strict=True)
        ]
    placed = [
        letter._replace(text=letter.text.translate(_NARROW), column=letter.column + left) for letter in again
    ]
    return [
        *(letter for letter in line if letter.column < left),
        *(letter._replace(space=1.0) for letter in placed[:1]),
        *placed[1:],
        *(letter for letter in line if letter.column >= right),
    ]
