"""Finds print from the pixels alone, with no model, so that it does not share the engine's blind spots."""

import cv2
import numpy as np
from numpy.typing import NDArray

from scanledger.processors.gate.geometry import NOWHERE, Pixels, Rects, blobs, block, painted, size_of

FAINTEST = 14
"""Grey levels below the paper. Less is grain, or the far side showing through."""
STROKE = 13
"""Pixels. Anything thicker is a shadow or a picture."""
RULE = 60
"""Pixels. Any straight stroke that is longer is a rule or a frame."""
LETTER_HEIGHTS = (5, 70)
LARGE_PRINT = 28
LETTER_GAPS = (31, 11)
"""Pixels that may part the letters of a line: wide for large print, narrow where other marks crowd in."""
STROKES_PER_LETTER = 1.4
FEWEST_LETTERS = 4
"""Shorter rows cannot be told from ticks, logos and dirt."""


def dark_on_light(greys: Pixels) -> Pixels:
    """Inverts a negative. Only places with contrast have a say, so a dark desk under a receipt has none."""
    half = greys[::2, ::2].copy()
    if cv2.mean(half)[0] > 128:
        return greys
    low, high = (way(half, block(15, 15))[::8, ::8].astype(int) for way in (cv2.erode, cv2.dilate))
    nearer_dark = (2 * cv2.blur(half, (15, 15))[::8, ::8].astype(int) < low + high)[high - low > 60]
    return cv2.bitwise_not(greys) if nearer_dark.sum() > 0.75 * len(nearer_dark) else greys


def is_ornament(greys: Pixels) -> bool:
    """One sign over and over, as in a row of stars."""
    height, width = greys.shape
    if height < 2 or width < 8 * height:
        return False
    spectrum = np.fft.rfft(greys - cv2.blur(greys.astype(np.float32), (3 * height, 1)), 2 * width)
    likeness = np.fft.irfft(np.square(np.abs(spectrum)).sum(axis=0))
    return bool(likeness[max(4, height // 2) : 4 * height].max() > 0.65 * likeness[0])


def find(greys: Pixels) -> Pixels:
    """A mask of thin dark marks. Each is judged against its neighbours, so faded lines count too."""
    depth = cv2.morphologyEx(greys, cv2.MORPH_BLACKHAT, block(STROKE, STROKE))
    floor = cv2.convertScaleAbs(cv2.dilate(depth, block(9, 9)), alpha=0.4, beta=FAINTEST * 0.6)
    return cv2.compare(depth, floor, cv2.CMP_GT)


def uncovered_print(greys: Pixels, ink: Pixels, text: Rects, others: Rects) -> tuple[Rects, float]:
    """The lines of print that no text, barcode or field lies on, and about how many letters they hold."""
    size = size_of(ink)
    slack = (text[:, 2:] - text[:, :2]).min(axis=1, keepdims=True) // 4 + 1
    bare = cv2.subtract(ink, painted(np.vstack([text + slack * (-1, -1, 1, 1), others]), size))
    if not (bare_ink := cv2.countNonZero(bare)):
        return NOWHERE, 0
    for rule in (block(RULE, 1), block(1, RULE)):
        bare = cv2.subtract(bare, cv2.dilate(cv2.morphologyEx(bare, cv2.MORPH_OPEN, rule), block(7, 7)))
    across, letters, rest = _lines(bare, ink, greys)
    down, more_letters, rest = _lines(cv2.transpose(rest), ink.T, greys.T)
    # Among the countless marks of a photo, a few line up by chance.
    if cv2.countNonZero(bare) - cv2.countNonZero(rest) < 0.03 * bare_ink:
        return NOWHERE, 0
    return np.vstack([across, down[:, [1, 0, 3, 2]]]), letters + more_letters


def _lines(bare: Pixels, ink: Pixels, greys: Pixels) -> tuple[Rects, float, Pixels]:
    """Level lines of print, the letters in them, and the ink that is left."""
    lines, letters, rest = [], 0.0, bare.copy()
    for gap in LETTER_GAPS:
        for left, top, right, bottom in _rows(rest, gap).tolist():
            count = _letters(rest[top:bottom, left:right] > 0)
            around = ink[:, left:right], greys[:, left:right]
            if (
                count >= FEWEST_LETTERS
                and _stands_apart(around[0], top, bottom)
                and _is_printed(*around, top, bottom)
            ):
                rest[top:bottom, left:right] = 0
                lines.append((left, top, right, bottom))
                letters += count
    return np.array(lines, np.int64).reshape(-1, 4), letters, rest


def _rows(ink: Pixels, gap: int) -> Rects:
    """Marks that follow one another along a line."""
    joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, block(gap, 1))
    rects = blobs(cv2.morphologyEx(joined, cv2.MORPH_OPEN, block(7, 3)))
    width, height = (rects[:, 2:] - rects[:, :2]).T
    return rects.compress((height >= LETTER_HEIGHTS[0]) & (width >= 2.5 * height) & (width >= 24), axis=0)


def _letters(row: NDArray[np.bool_]) -> float:
    """About how many letters a row holds, by its upright strokes. Skew changes none of the measures."""
    width, edges = row.shape[1], np.count_nonzero(row[:, 1:] > row[:, :-1])
    if edges < 0.9 * width:  # Dashes have few strokes for their length.
        return 0
    inked = np.asarray(row.any(axis=0))
    extents = np.sort((len(row) - row[::-1].argmax(axis=0) - row.argmax(axis=0))[inked])
    height = extents[len(extents) * 4 // 5]
    if not LETTER_HEIGHTS[0] <= height <= LETTER_HEIGHTS[1] or np.count_nonzero(row) < 0.24 * width * height:
        return 0
    if height > LARGE_PRINT and np.count_nonzero(inked[1:] > inked[:-1]) < max(3, width / height / 2):
        return 0  # Large letters stand apart, where the lines of a chart run on.
    return float(edges / height / STROKES_PER_LETTER)


def _stands_apart(ink: Pixels, top: int, bottom: int) -> bool:
    """A line has clear paper close above and below, or it is a slice of something larger."""
    inside = np.count_nonzero(ink[top:bottom], axis=1).max()
    bands = ink[max(top - 6, 0) : top], ink[bottom : bottom + 6]
    return all(np.count_nonzero(band, axis=1).min() < 0.4 * inside for band in bands if len(band))


def _is_printed(ink: Pixels, greys: Pixels, top: int, bottom: int) -> bool:
    """Print stands out from an even ground, unlike gravel or grass, and changes downwards, unlike bars."""
    tall = greys[max(2 * top - bottom, 0) : 2 * bottom - top].astype(np.float32)
    down, across = (np.square(np.diff(tall, axis=axis)).sum() for axis in (0, 1))
    shade, marked = (side[max(top - 4, 0) : bottom + 4] for side in (greys, ink))
    paper = shade[cv2.dilate(marked.copy(), block(3, 3)) == 0]
    if down < 0.22 * across or len(paper) < 0.1 * shade.size or is_ornament(greys[top:bottom]):
        return False
    low, middle, high = np.percentile(paper, (25, 50, 90))
    return bool(middle - np.percentile(shade[marked > 0], 30) > max(4 * (high - low), 1.5 * FAINTEST))
