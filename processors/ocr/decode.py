"""Turns a recogniser's odds, frame by frame, into letters."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_NOTHING, _SPACE = 0, -1
_RIVAL = 0.002


class Letter(NamedTuple):
    text: str
    column: int
    """In the crop."""
    confidence: float
    space: float
    """How likely it is that a space comes before it."""
    rival: str
    """The recogniser's second choice, if it has one."""


def decode(odds: np.ndarray, alphabet: Sequence[str], columns: np.ndarray) -> Iterator[Letter]:
    """`columns` says which column of the crop lies at each half of a frame."""
    best = odds.argmax(1)
    best[best == len(alphabet) - 1] = _NOTHING
    edges = np.diff(best, prepend=_NOTHING, append=_NOTHING) != 0
    starts, ends = np.flatnonzero(edges[:-1] & (best > 0)), np.flatnonzero(edges[1:] & (best > 0)) + 1
    if len(starts) == 0:
        return
    since = np.concatenate(([0], ends[:-1]))
    peak = np.maximum.reduceat(odds[np.arange(len(best)), best] * (best > 0), starts)
    confidence = np.minimum(peak, np.minimum.reduceat(_explained(odds, best[starts], ends), since))
    spaces = np.maximum.reduceat(odds[: ends[-1], _SPACE], since).tolist()
    texts, rivals = (
        [alphabet[i] for i in labels] for labels in (best[starts], _rivals(odds[starts], best[starts]))
    )
    yield from map(Letter, texts, columns[starts + ends].tolist(), confidence.tolist(), spaces, rivals)


def _explained(odds: np.ndarray, labels: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Odds that go to neither neighbouring letter, nor to a gap, hint at a letter that was dropped."""
    frames = np.arange(len(odds))
    following = np.searchsorted(ends, frames, side="right")
    after, before = labels[following.clip(max=len(labels) - 1)], labels[(following - 1).clip(min=0)]
    letters = odds[frames, after] + odds[frames, before] * (before != after)
    return np.asarray(odds[:, _NOTHING] + odds[:, _SPACE] + letters)


def _rivals(odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    odds[np.arange(len(odds)), labels] = odds[:, _SPACE] = 0
    odds[:, _NOTHING] = _RIVAL
    return np.asarray(odds.argmax(1))
