"""Groups a line's letters into words, by the recogniser's spaces and the gaps in the ink."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.decode import Letter
from scanledger.processors.ocr.geometry import runs

_ALIKE = tuple(map(frozenset, ("0O", "0o", "1Il", "5S", "8B", "6G")))
_ZERO = re.compile(r"(?<=\b\d{3})o\b")
"""An old-style zero, as at the end of a year, has the very shape of an o."""


@dataclass(frozen=True)
class Span:
    """A word, and the columns of its crop that its ink lies between."""

    letters: Sequence[Letter]
    left: int
    right: int

    @cached_property
    def text(self) -> str:
        return _ZERO.sub("0", "".join(_settled(self.letters, index) for index in range(len(self.letters))))

    @cached_property
    def confidence(self) -> float:
        return sum(letter.confidence for letter in self.letters) / len(self.letters)


def _settled(letters: Sequence[Letter], index: int) -> str:
    """Where the recogniser wavers between look-alikes, such as 0 and O, the letters around them decide."""
    letter = letters[index]
    if not _wavers(letter):
        return letter.text
    near = letters[max(0, index - 2) : index + 3]
    company = "".join(other.text for other in near if other.text.isalnum() and not _wavers(other))
    if letter.text.isalpha() and letter.rival.isalpha():
        fits = index > 0 and company.islower() and letter.rival.islower()
    else:
        fits = company.isdigit() if letter.rival.isdigit() else company.isalpha()
    return letter.rival if fits else letter.text


def _wavers(letter: Letter) -> bool:
    return letter.confidence < 0.98 and any({letter.text, letter.rival} <= alike for alike in _ALIKE)


def split(crop: Crop, letters: Sequence[Letter]) -> list[Span]:
    if not letters:
        return []
    columns = [letter.column for letter in letters]
    steps = [after - before for before, after in pairwise(columns)]
    pitch = max(median(steps), crop.tall / 4) if len(steps) > 2 else 0.7 * crop.tall
    starts, ends = _gaps(crop.inked, np.array(columns)).T.tolist()
    # A worn letter leaves pale ink, which is no gap.
    widths = (np.diff(_gaps(np.asarray(crop.shade.any(0)), np.array(columns))).ravel() / pitch).tolist()
    spaces = {i: width for i, width in enumerate(widths, 1) if _is_space(letters[i - 1], letters[i], width)}
    usual = median(spaces.values() or [0])
    breaks = [i for i, width in spaces.items() if not _is_thin_space(letters[i - 1 : i + 2], width, usual)]
    breaks = [i for i in breaks if not _opens_quotation(letters, i, breaks, crop.tall)]
    lefts, rights = [0, *ends], [*starts, len(crop.inked)]
    return [
        _on_ink(crop, letters[first:end], lefts[first], rights[end - 1])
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


def _is_space(before: Letter, following: Letter, gap: float) -> bool:
    """The wider the gap, measured in letters, the less the recogniser has to vouch for it."""
    gap -= 0.2 * (before.text + following.text).count("1")  # A one is narrow, yet set as wide as any digit.
    return following.space > 0.4 or (following.space > 0.05 and gap > 0.35) or gap > 1.1


def _is_thin_space(around: Sequence[Letter], gap: float, usual: float) -> bool:
    """Older type sets a little air before a stop, and so does a till inside a number. It parts no words."""
    in_number = re.fullmatch(r"\d[.,:]\d", "".join(letter.text for letter in around))
    return around[1].text in ",.;:!?" and gap < (1.1 if in_number else min(0.85 * usual, 0.9))


def _opens_quotation(letters: Sequence[Letter], index: int, breaks: Sequence[int], tall: int) -> bool:
    """Older type also sets air after an opening mark. A ditto mark stands much further off."""
    mark, following = letters[index - 1 : index + 1]
    alone = index == 1 or index - 1 in breaks
    near = following.column - mark.column < 1.2 * tall
    return alone and near and mark.text in '"\u201c' and following.text.isalpha()


def _on_ink(crop: Crop, letters: Sequence[Letter], left: int, right: int) -> Span:
    first, last = letters[0].column, letters[-1].column
    left, right = max(left, first - crop.tall), min(right, last + crop.tall)
    (inked,) = crop.inked[left:right].nonzero()
    if len(inked) == 0:
        return Span(letters, max(0, first - crop.tall // 4), min(len(crop.inked), last + crop.tall // 4))
    return Span(letters, left + int(inked[0]), left + int(inked[-1]) + 1)
