"""Whether a page's words lie where its ink says that words are."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from scanledger.processors.gate.geometry import Pixels, Rects

Flags = NDArray[np.bool_]
FEWEST_WORDS = 30


class Placement:
    def __init__(self, ink: Pixels) -> None:
        self._table = cv2.integral(ink >> 7)

    def on_ink(self, words: Rects) -> Flags:
        """For each word, whether both its halves hold ink."""
        sides = words[:, 2:] - words[:, :2]
        half = np.where(sides > 2 * sides[:, ::-1], sides // 2, 0)
        none = np.zeros_like(half)
        first, second = words - np.hstack([none, half]), words + np.hstack([half, none])
        return (self._ink(first) > 0) & (self._ink(second) > 0)

    def out_of_step(self, words: Rects) -> bool:
        """Another page's words can lie on this page's lines, but they do not begin and end at its spaces."""
        width, height = (words[:, 2:] - words[:, :2]).T
        level = words[width > 1.8 * height]
        if len(level) < FEWEST_WORDS:
            return False
        half_a_word = (level[:, 2:3] - level[:, :1]) // 2 * (1, 0, 1, 0)
        fit, chance = self._between_spaces(level), self._between_spaces(level + half_a_word)
        # A patterned ground hides spaces from both measures, or leaves none to go by.
        return fit < min(0.7, max(0.3, 2 * chance)) and chance > 0.05

    def _between_spaces(self, words: Rects) -> float:
        left, top, right, bottom = words.T
        space = np.maximum((bottom - top + 3) // 6, 2)
        starts = self._clear_near(left, space, top, bottom, np.linspace(-0.5, 0.15, 14))
        ends = self._clear_near(right - space, space, top, bottom, np.linspace(-0.15, 0.5, 14))
        return float((starts & ends).mean())

    def _clear_near(
        self, x: Rects, width: Rects, top: Rects, bottom: Rects, shifts: Iterable[float]
    ) -> Flags:
        """Whether the ink has an upright gap at any of these shifts from `x`, given in line heights."""
        height = bottom - top
        starts = (x + np.rint(shift * height).astype(np.int64) for shift in shifts)
        strips = [np.column_stack([at, top + height // 5, at + width, bottom - height // 5]) for at in starts]
        return np.asarray((self._ink(np.vstack(strips)) == 0).reshape(-1, len(x)).any(axis=0))

    def _ink(self, rects: Rects) -> NDArray[np.int64]:
        table = self._table
        left, right = rects[:, ::2].clip(0, table.shape[1] - 1).T
        top, bottom = rects[:, 1::2].clip(0, table.shape[0] - 1).T
        return np.asarray(table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left])
