"""Lets the words that a page shows clearly decide between the recogniser's choices for a doubtful one."""

from collections.abc import Sequence
from dataclasses import replace

from scanledger.processors.ocr.words import Span

_CLEAR = 0.95


def echoed(lines: Sequence[Sequence[Span]]) -> list[list[Span]]:
    clear = {_stem(word) for line in lines for word in line if _is_clear(word)}
    return [[word if _stem(word) in clear else _echo(word, clear) for word in line] for line in lines]


def _is_clear(word: Span) -> bool:
    return all(letter.confidence >= _CLEAR for letter in word.letters)


def _stem(word: Span) -> str:
    return "".join(filter(str.isalnum, word.text)).casefold()


def _echo(word: Span, clear: set[str]) -> Span:
    """Numbers and codes differ by one character all the time, so only words of letters are touched."""
    for i, letter in enumerate(word.letters):
        if letter.confidence < _CLEAR and letter.rival:
            other = letter._replace(text=letter.rival, rival="")
            echo = replace(word, letters=[*word.letters[:i], other, *word.letters[i + 1 :]])
            if len(stem := _stem(echo)) > 2 and stem.isalpha() and stem in clear:
                return echo
    return word
