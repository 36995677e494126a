"""Finds print from the pixels alone, with no model, so that it does not share the engine's blind spots."""

import cv2
import numpy as np
from numpy.typing import NDArray

from scanledger.processors.gate.geometry import NOWHERE, Pixels, Rects, blobs, block, painted, size_of, sums

FAINTEST = 14
"""Grey levels below the paper. Less is grain, or the far side showing through."""
STROKE = 13
"""Pixels. Anything thicker is a shadow or a picture."""
RULE = 60
"""Pixels. Any straight stroke that is longer is a rule or a frame."""
LETTER_HEIGHTS = (5, 70)
FEWEST_STROKES = 7
"""About four letters. Shorter rows cannot be told from ticks, logos and dirt."""


def find(greys: Pixels) -> Pixels:
    """A mask of thin dark marks. Each is judged against its neighbours, so faded lines count too."""
    depth = cv2.morphologyEx(greys, cv2.MORPH_BLACKHAT, block(STROKE, STROKE))
    floor = cv2.convertScaleAbs(cv2.dilate(depth, block(9, 9)), alpha=0.4, beta=FAINTEST * 0.6)
    return cv2.compare(depth, floor, cv2.CMP_GT)


def uncovered_print(greys: Pixels, ink: Pixels, text: Rects, codes: Rects) -> tuple[Rects, int, int]:
    """Lines of print that no text or barcode lies on; the ink in those lines; and the ink under the text."""
    size = size_of(ink)
    slack = (text[:, 2:] - text[:, :2]).min(axis=1, keepdims=True) // 4 + 1
    under_text = painted(text + slack * (-1, -1, 1, 1), size)
    covered = cv2.countNonZero(cv2.bitwise_and(ink, under_text))
    rest = cv2.subtract(ink, cv2.bitwise_or(under_text, painted(codes, size)))
    if not cv2.countNonZero(rest):
        return NOWHERE, 0, covered
    for rule in (block(RULE, 1), block(1, RULE)):
        rest = cv2.morphologyEx(rest, cv2.MORPH_TOPHAT, rule)
    across = _lines(rest, greys)
    down = _lines(cv2.transpose(rest), greys.T)[:, [1, 0, 3, 2]]
    lines = np.vstack([across, down])
    return lines, cv2.countNonZero(cv2.bitwise_and(rest, painted(lines, size))), covered


def on_ink(ink: Pixels, words: Rects) -> NDArray[np.bool_]:
    """For each word, whether both its halves hold ink."""
    table = cv2.integral(ink // 255)
    sides = words[:, 2:] - words[:, :2]
    half = np.where(sides > 2 * sides[:, ::-1], sides // 2, 0)
    none = np.zeros_like(half)
    first, second = words - np.hstack([none, half]), words + np.hstack([half, none])
    return (sums(table, first) > 0) & (sums(table, second) > 0)


def _lines(ink: Pixels, greys: Pixels) -> Rects:
    rects = blobs(cv2.morphologyEx(ink, cv2.MORPH_CLOSE, block(11, 1)))
    width, height = (rects[:, 2:] - rects[:, :2]).T
    rects = rects[(height >= LETTER_HEIGHTS[0]) & (width >= 2.5 * height) & (width >= 24)]
    return np.array([rect for rect in rects.tolist() if _is_print(ink, greys, *rect)], np.int64).reshape(
        -1, 4
    )


def _is_print(ink: Pixels, greys: Pixels, left: int, top: int, right: int, bottom: int) -> bool:
    """Print is a row of many upright strokes, unlike from top to bottom, on even paper."""
    patch = ink[top:bottom, left:right] > 0
    thickness = patch.sum(axis=0)
    strokes = (patch[:, 1:] & ~patch[:, :-1]).sum(axis=1)
    if strokes.max() < FEWEST_STROKES or not 3 <= np.percentile(thickness, 80) <= LETTER_HEIGHTS[1]:
        return False
    if (patch[1:] != patch[:-1]).sum() < 0.4 * len(thickness):  # Bars, as of a code that does not decode.
        return False
    shade = greys[top:bottom, left:right]
    around = np.s_[max(top - 3, 0) : bottom + 3, left:right]
    paper = greys[around][ink[around] == 0]
    low, middle, high = np.percentile(paper, (40, 60, 90))
    return bool(middle - np.percentile(shade[patch], 30) > max(3 * (high - low), 1.5 * FAINTEST))
