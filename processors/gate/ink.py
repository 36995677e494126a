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
LETTER_GAPS = (31, 11)
"""Pixels that may part the letters of a line: wide for large print, narrow where other marks crowd in."""
FEWEST_STROKES = 6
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
        rest = cv2.subtract(rest, cv2.dilate(cv2.morphologyEx(rest, cv2.MORPH_OPEN, rule), block(7, 7)))
    across = _lines(rest, greys)
    down = _lines(cv2.transpose(rest), greys.T)[:, [1, 0, 3, 2]]
    lines = np.vstack([across, down])
    missed = cv2.countNonZero(cv2.bitwise_and(rest, painted(lines, size)))
    # Among the countless marks of a photo, a few line up by chance.
    if missed < 0.01 * (cv2.countNonZero(ink) - covered):
        return NOWHERE, 0, covered
    return lines, missed, covered


def on_ink(ink: Pixels, words: Rects) -> NDArray[np.bool_]:
    """For each word, whether both its halves hold ink."""
    table = cv2.integral(ink // 255)
    sides = words[:, 2:] - words[:, :2]
    half = np.where(sides > 2 * sides[:, ::-1], sides // 2, 0)
    none = np.zeros_like(half)
    first, second = words - np.hstack([none, half]), words + np.hstack([half, none])
    return (sums(table, first) > 0) & (sums(table, second) > 0)


def _lines(ink: Pixels, greys: Pixels) -> Rects:
    lines = []
    for gap in LETTER_GAPS:
        rects = blobs(cv2.morphologyEx(ink, cv2.MORPH_CLOSE, block(gap, 1)))
        width, height = (rects[:, 2:] - rects[:, :2]).T
        rects = rects[(height >= LETTER_HEIGHTS[0]) & (width >= 2.5 * height) & (width >= 24)]
        found = [
            rect
            for rect in rects.tolist()
            if _is_lettered(ink, greys, *rect) and _is_on_paper(ink, greys, *rect)
        ]
        if found:
            ink = cv2.subtract(ink, painted(np.array(found), size_of(ink)))
        lines += found
    return np.array(lines, np.int64).reshape(-1, 4)


def _is_lettered(ink: Pixels, greys: Pixels, left: int, top: int, right: int, bottom: int) -> bool:
    """No measure here depends on the size of the print, or on a slight skew."""
    patch, width = ink[top:bottom, left:right] > 0, right - left
    extents = (len(patch) - patch[::-1].argmax(axis=0) - patch.argmax(axis=0))[patch.any(axis=0)]
    if (
        not len(extents)
        or not LETTER_HEIGHTS[0] <= (height := np.percentile(extents, 80)) <= LETTER_HEIGHTS[1]
    ):
        return False
    edges = (patch[:, 1:] & ~patch[:, :-1]).sum()
    # Dashes have too few upright strokes for their length, and charts and doodles too little ink.
    if edges < max(FEWEST_STROKES * height, 0.9 * width) or patch.sum() < 0.24 * width * height:
        return False
    shade = greys[top:bottom, left:right].astype(np.int16)
    down, across = (np.square(np.diff(shade, axis=axis), dtype=np.int32).sum() for axis in (0, 1))
    return bool(down > 0.22 * across)  # The bars of a code hardly change from top to bottom.


def _is_on_paper(ink: Pixels, greys: Pixels, left: int, top: int, right: int, bottom: int) -> bool:
    """Print stands out from an even ground. Gravel, grass and waves do not."""
    around = np.s_[max(top - 4, 0) : bottom + 4, left:right]
    shade, marked = greys[around], ink[around]
    paper = shade[cv2.dilate(marked, block(3, 3)) == 0]
    if len(paper) < 0.1 * shade.size:
        return False
    low, middle, high = np.percentile(paper, (25, 50, 90))
    return bool(middle - np.percentile(shade[marked > 0], 30) > max(4 * (high - low), 1.5 * FAINTEST))
