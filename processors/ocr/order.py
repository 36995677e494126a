"""Reading order: columns of prose one after another, and everything else row by row."""

from collections.abc import Sequence

import numpy as np

from scanledger.processors.ocr.geometry import Box, level, skew

_PROSE_LETTERS = 14
_PROSE_LINES = 3
_LINE = [("number", int), ("left", float), ("right", float), ("y", float), ("height", float), ("prose", bool)]


def reading_order(boxes: Sequence[Box], texts: Sequence[str]) -> list[int]:
    if not boxes:
        return []
    x, y = level(np.array([(box.x, box.y) for box in boxes]), skew(boxes)).T
    width, height = np.array([(b.height, b.height) if b.steep else (b.length, b.height) for b in boxes]).T
    prose = [sum(map(str.isalpha, text)) >= max(_PROSE_LETTERS, 0.6 * len(text)) for text in texts]
    fields = [np.arange(len(boxes)), x - width / 2, x + width / 2, y, height, np.array(prose)]
    regions, order = [np.rec.fromarrays(fields, dtype=_LINE)], []
    while regions:
        region = regions.pop()
        if parts := _columns(region):
            regions += [part for part in reversed(parts) if len(part)]
        else:
            order += _rows(region)
    return order


def _columns(lines: np.recarray) -> list[np.recarray]:
    """What lies above, left of, right of and below the longest gutter that has prose on both sides."""
    most, best = _PROSE_LINES - 1, []
    height = np.median(lines.height)
    for x in np.unique(np.floor(lines.left[lines.prose] / height * 4 - 1) * height / 4):
        left, right = lines.right <= x, lines.left >= x
        crossing = ~left & ~right
        band = np.searchsorted(np.sort(lines.y[crossing]), lines.y)
        beside = right & lines.prose & (lines.left < x + 3 * height)
        for number in np.flatnonzero(np.bincount(band[beside]) > most):
            inside = (band == number) & ~crossing
            # A heading or a form above the columns is no part of them, even if it leaves the gutter clear.
            inside &= lines.y > lines.y[inside & right].min() - 2 * height
            if (count := min(_prose(lines[inside & left]), _prose(lines[inside & right]))) > most:
                above = ~inside & (lines.y < lines.y[inside].min())
                parts = (above, inside & left, inside & right, ~inside & ~above)
                most, best = count, [lines[part] for part in parts]
    return best


def _prose(lines: np.recarray) -> int:
    count = int(lines.prose.sum())
    return count if count >= 0.6 * len(lines) else 0


def _rows(lines: np.recarray) -> list[int]:
    rows: list[list[tuple[float, int]]] = []
    row_y = row_height = -np.inf
    for number, left, _, y, height, _ in lines[np.argsort(lines.y)].tolist():
        if y - row_y > 0.6 * min(height, row_height):
            rows.append([])
            row_y, row_height = y, height
        rows[-1].append((left, number))
    return [number for row in rows for _, number in sorted(row)]
