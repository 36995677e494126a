"""What can be searched for in a text. The index, the query and the snippet all go by these spans."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice

from scanledger.schemas.search import Mark

Span = tuple[str, int, int]
"""A word as it is looked up, and where it starts and ends in the folded text."""
Clause = frozenset[str]
"""Words of which any one will do."""

_SHORTEST_CODE, _LONGEST_CODE = 5, 34  # the longest are IBANs and USPS numbers
_CODE_LETTERS = 12
_CODES_A_PAGE = 100_000  # a page of nothing but lone digits has thirty for each
_ALTERNATIVES = 3000
_BEFORE, _SNIPPET = 60, 200

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, in which a space does not mark off each word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff"
)
_LETTER = rf"[^ \n\-.,/:|{_UNSPACED}]"
_WORD = re.compile(f"{_LETTER}+")
_CHAIN = re.compile(rf"{_LETTER}+(?:[ \n\-]+{_LETTER}+)*")
_NUMBER = re.compile(r"(?<![0-9])[0-9]+(?:[.,/:][0-9]+)+")
_BROKEN = re.compile(rf"(?<!{_LETTER})({_LETTER}++)- ?\n *(?=({_LETTER}+))")
_CHARACTER = re.compile(rf"([{_UNSPACED}])(?=([ \n]*[{_UNSPACED}])?)")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
_HALF_WIDTH = re.compile("[\uff66-\uff9f]+")
_DIGIT = re.compile("[0-9]")
_NO_DIGITS = str.maketrans("", "", "0123456789")
# Unicode does not take these apart.
_PLAIN = {"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ł": "l", "þ": "th", "\u0131": "i"}


class _Folding(dict[int, str]):
    """For `str.translate`. Leaves the letters of words, and the few separators that matter."""

    def __missing__(self, point: int) -> str:
        character = chr(point)
        if unicodedata.category(character) in ("So", "Sk"):  # or a trade mark sign would join its word
            return "|"
        bare = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        folded = "".join(map(_kept, unicodedata.normalize("NFC", _ACCENT.sub("", bare))))
        if point <= 0xFFFF:
            self[point] = folded
        return folded


def _kept(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(int(character))
    if category[0] in "LMN" or character in "\n.,/:":
        return _PLAIN.get(character, character)
    if category == "Pd" or character == "\u2212":
        return "-"
    if character.isspace() or character in "\u200b()":
        return " "
    return "" if category == "Cf" else "|"


_FOLDING = _Folding()


def composed(text: str) -> str:
    """The same text, with each letter in one piece, so that letters can be folded one by one."""
    return unicodedata.normalize(
        "NFC", _HALF_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    )


def words_of(text: str, *, codes: bool = True) -> set[str]:
    return {word for word, _, _ in _spans(composed(text).translate(_FOLDING), codes=codes)}


def _spans(folded: str, *, codes: bool = True) -> Iterator[Span]:
    numbered = []
    for chain in _CHAIN.finditer(folded):
        words = [(word[0], *word.span()) for word in _WORD.finditer(folded, *chain.span())]
        yield from words
        if codes and len(words) > 1 and _DIGIT.search(chain[0]):
            numbered.append(words)
    yield from islice((code for words in numbered for code in _codes(words)), _CODES_A_PAGE)
    yield from ((number[0], *number.span()) for number in _NUMBER.finditer(folded))
    if "-" in folded:
        yield from ((part[1] + part[2], part.start(), part.end(2)) for part in _BROKEN.finditer(folded))
    if not folded.isascii():
        yield from _characters(folded)


def _codes(words: list[Span]) -> Iterator[Span]:
    """Each run of words that could be one tracking number. The test ignores where the gaps are."""
    letters = [len(word.translate(_NO_DIGITS)) for word, _, _ in words]
    for first, (code, start, _) in enumerate(words):
        count = letters[first]
        for last in range(first + 1, len(words)):
            code, count = code + words[last][0], count + letters[last]
            if count > _CODE_LETTERS or len(code) > _LONGEST_CODE:
                break
            if count < len(code) >= _SHORTEST_CODE:
                yield code, start, words[last][2]


def _characters(folded: str) -> Iterator[Span]:
    """Each alone and with the next, also across the spaces and line ends that OCR puts between them."""
    for found in _CHARACTER.finditer(folded):
        yield found[1], *found.span()
        if found[2]:
            yield found[1] + found[2][-1], found.start(), found.end(2)


def clauses_of(query: str) -> list[Clause]:
    """One for each thing typed without a space, which is also met by a longer code that it is part of."""
    folded = " ".join(composed(query).translate(_FOLDING).split())
    spans = list(_spans(folded))
    tight = [span for span in spans if " " not in folded[span[1] : span[2]]]
    choices = [[span for span in spans if _covers(span, unit)] for unit in _outermost(tight)]
    if sum(map(len, choices)) > _ALTERNATIVES:  # dozens of lone digits: take them singly, or all together
        longest = set(_outermost(spans)).union(tight)
        choices = [[span for span in choice if span in longest] for choice in choices]
    return list(dict.fromkeys(frozenset(word for word, _, _ in choice) for choice in choices))


def _outermost(spans: list[Span]) -> Iterator[Span]:
    reached = 0
    for span in sorted(spans, key=lambda span: (span[1], -span[2])):
        if span[2] > reached:
            reached = span[2]
            yield span


def _covers(outer: Span, inner: Span) -> bool:
    return outer[1] <= inner[1] and inner[2] <= outer[2]


def snippet_of(text: str, clauses: list[Clause]) -> tuple[str, tuple[Mark, ...]] | None:
    """The stretch that meets the most clauses, on one line."""
    text = "\n".join(" ".join(words) for line in composed(text).splitlines() if (words := line.split()))
    found = _found(text, frozenset[str]().union(*clauses))
    if not found:
        return None
    starts = [start for _, start, _ in found]

    def met(first: int) -> int:
        near = {word for word, _, _ in found[first : bisect_left(starts, starts[first] + _SNIPPET - _BEFORE)]}
        return sum(not near.isdisjoint(clause) for clause in clauses)

    _, at, until = found[max(range(min(len(found), _SNIPPET)), key=met)]
    start, end = _window(text, at, until)
    shown = [(first - start, min(last, end) - start) for _, first, last in found if start <= first < end]
    return text[start:end].replace("\n", " "), tuple(_merged(shown))


def _found(text: str, wanted: frozenset[str]) -> list[Span]:
    """In order, and by their place in the text itself."""
    folded = text.translate(_FOLDING)
    spans = sorted((span for span in _spans(folded) if span[0] in wanted), key=lambda span: span[1])
    if text.isascii():
        return spans
    ends = list(accumulate(len(_FOLDING[ord(character)]) for character in text))
    return [(word, bisect_right(ends, start), bisect_left(ends, end) + 1) for word, start, end in spans]


def _window(text: str, at: int, until: int) -> tuple[int, int]:
    """Cut at spaces, where there are any."""
    flat, start = text.replace("\n", " "), max(0, at - _BEFORE)
    end = min(len(text), max(start + _SNIPPET, until))
    if start:
        start = flat.find(" ", start - 1, at) + 1 or start
    if end < len(text) and (space := flat.rfind(" ", until, end + 1)) > 0:
        end = space
    return start, end


def _merged(stretches: list[tuple[int, int]]) -> list[Mark]:
    marks: list[Mark] = []
    for start, end in stretches:
        if marks and start <= marks[-1].end:
            marks[-1] = Mark(marks[-1].start, max(end, marks[-1].end))
        else:
            marks.append(Mark(start, end))
    return marks
