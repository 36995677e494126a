"""Whether a page's words lie where its ink says that words are."""

import cv2
import numpy as np
from numpy.typing import NDArray

from scanledger.processors.gate.geometry import Pixels, Rects

FEWEST_WORDS = 30


class Placement:
    def __init__(self, ink: Pixels) -> None:
        self._table = cv2.integral(ink >> 7)

    def on_ink(self, words: Rects) -> NDArray[np.bool_]:
        """For each word, whether both its halves hold ink."""
        sides = words[:, 2:] - words[:, :2]
        half = np.where(sides > 2 * sides[:, ::-1], sides // 2, 0)
        none = np.zeros_like(half)
        first, second = words - np.hstack([none, half]), words + np.hstack([half, none])
        return (self._ink(first) > 0) & (self._ink(second) > 0)

    def out_of_step(self, words: Rects) -> bool:
        """Another page's words can lie on this page's lines, but they do not begin at its spaces."""
        width, height = (words[:, 2:] - words[:, :2]).T
        left, top, right, bottom = words[width > 1.8 * height].T
        if len(left) < FEWEST_WORDS:
            return False
        starts, chance = (self._at_a_space(x, top, bottom) for x in (left, (left + right) // 2))
        # On a patterned ground there are no spaces to go by.
        return starts < min(0.85, chance + 0.2) and chance > 0.05

    def _at_a_space(self, x: Rects, top: Rects, bottom: Rects) -> float:
        height = bottom - top
        space, trim = np.maximum((height + 3) // 6, 2), height // 5
        starts = (x + np.rint(shift * height).astype(np.int64) for shift in np.linspace(-0.5, 0.15, 14))
        strips = np.vstack([np.column_stack([at, top + trim, at + space, bottom - trim]) for at in starts])
        return float((self._ink(strips) == 0).reshape(-1, len(x)).any(axis=0).mean())

    def _ink(self, rects: Rects) -> NDArray[np.int64]:
        table = self._table
        left, right = rects[:, ::2].clip(0, table.shape[1] - 1).T
        top, bottom = rects[:, 1::2].clip(0, table.shape[0] - 1).T
        return np.asarray(table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left])
