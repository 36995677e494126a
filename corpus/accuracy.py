"""Measures of how well a text was read."""

import re
import unicodedata
from collections import Counter

from scanledger.schemas.base import Value


class Missed(Value, frozen=True):
    missed: int = 0
    words: int = 0

    @property
    def share(self) -> float:
        return self.missed / self.words if self.words else 0

    def __add__(self, other: "Missed") -> "Missed":
        return Missed(self.missed + other.missed, self.words + other.words)


def words_missed(truth: str, text: str) -> Missed:
    """The truth's words, split at spaces, that the text lacks. Repeats count; case and order do not."""
    return _missed(*(unicodedata.normalize("NFC", side).casefold().split() for side in (truth, text)))


def runs_missed(truth: str, text: str) -> Missed:
    """The same for runs of letters and digits, so that punctuation and the spaces round it do not count."""
    folded = (unicodedata.normalize("NFKC", side).casefold() for side in (truth, text))
    return _missed(*(re.findall(r"\w+", side) for side in folded))


def _missed(wanted: list[str], found: list[str]) -> Missed:
    return Missed((Counter(wanted) - Counter(found)).total(), len(wanted))
