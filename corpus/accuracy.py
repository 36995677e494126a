"""The one measure of how well a text was read."""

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
    """How many of the truth's words the text lacks. Repeats count; case, order and punctuation do not."""
    wanted = _words(truth)
    return Missed((wanted - _words(text)).total(), wanted.total())


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))
