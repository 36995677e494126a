"""Groups a line's letters into words, by the recogniser's spaces and the gaps in the ink."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.geometry import runs
from scanledger.processors.ocr.decode import Letter

_WIDE = 0.9
_THIN = (0.85, 0.9)
_SURE = 0.4
_MID = (0.6, 0.03)


@dataclass(frozen=True)
class Span:
    """A word, and the columns of its crop that its ink lies between."""

    letters: Sequence[Letter]
    left: int
    right: int

    @property
    def text(self) -> str:
        texts = [letter.text for letter in self.letters]
        for i, letter in enumerate(self.letters):
            if letter.rival and _fits_better(letter, texts[max(0, i - 2) : i] + texts[i + 1 : i + 3]):
                texts[i] = letter.rival
        return "".join(texts)

    @property
    def confidence(self) -> float:
        return fmean(letter.confidence for letter in self.letters)


def _fits_better(letter: Letter, neighbours: Sequence[str]) -> bool:
    """Where the recogniser wavers between a digit and a letter, such as 0 and O, their company decides."""
    company = [text.isdigit() for text in neighbours if text.isalnum()]
    if not company or not (letter.text + letter.rival).isalnum():
        return False
    return all(letter.text.isdigit() != digit == letter.rival.isdigit() for digit in company)


def split(crop: Crop, letters: Sequence[Letter]) -> list[Span]:
    if not letters:
        return []
    columns = np.array([letter.column for letter in letters])
    tall = crop.bottom - crop.top
    pitch = max(float(np.median(np.diff(columns))), tall / 4) if len(letters) > 3 else 0.7 * tall
    gaps = _gaps(crop.inked, columns)
    widths = ((gaps[:, 1] - gaps[:, 0]) / pitch).tolist()
    breaks = [i + 1 for i, width in enumerate(widths) if _is_space(letters[i], letters[i + 1], width)]
    usual = np.median([widths[i - 1] for i in breaks]) if breaks else 0
    breaks = [i for i in breaks if not _is_thin_space(letters[i:], widths[i - 1], usual)]
    lefts, rights = [0, *gaps[:, 1].tolist()], [*gaps[:, 0].tolist(), len(crop.inked)]
    return [
        _on_ink(crop, letters[first:end], lefts[first], rights[end - 1], tall)
        for first, end in pairwise([0, *breaks, len(letters)])
    ]


def _gaps(inked: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The widest run of clear columns between each letter and the next."""
    gaps = np.repeat((columns[:-1] + columns[1:])[:, None] // 2, 2, axis=1)
    clear = runs(~inked)
    clear = clear[np.argsort(clear[:, 1] - clear[:, 0])]
    pair = np.searchsorted(columns, clear.mean(1)) - 1
    inside = (pair >= 0) & (pair < len(gaps)) & (clear[:, 0] > 0) & (clear[:, 1] < len(inked))
    gaps[pair[inside]] = clear[inside]
    return gaps


def _is_space(before: Letter, after: Letter, gap: float) -> bool:
    """`gap` is measured in letters."""
    if after.space is None:
        return gap > 0.3
    return after.space > _SURE or gap > _WIDE or (gap > _MID[0] and after.space > _MID[1])


def _is_thin_space(following: Sequence[Letter], gap: float, usual: float) -> bool:
    """Older type sets a little air before a stop, which does not make the stop a word."""
    return following[0].text in ",.;:!?" and gap < min(_THIN[0] * usual, _THIN[1])


def _on_ink(crop: Crop, letters: Sequence[Letter], left: int, right: int, reach: int) -> Span:
    left, right = max(left, letters[0].column - reach), min(right, letters[-1].column + reach)
    inked = np.flatnonzero(crop.inked[left:right])
    if len(inked) == 0:
        return Span(letters, letters[0].column - reach // 4, letters[-1].column + reach // 4)
    return Span(letters, left + int(inked[0]), left + int(inked[-1]) + 1)
