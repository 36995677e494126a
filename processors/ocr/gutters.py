"""Parts lines that the detector ran together across a narrow gutter."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.geometry import level, skew
from scanledger.processors.ocr.words import Span

Row = tuple[Crop, Sequence[Span]]
_ALIGNED = 4
"""How many lines nearby must start at a gap to make it a gutter."""


def parted(rows: Sequence[Row]) -> Iterator[Row]:
    angle = skew([crop.box for crop, _ in rows])
    gaps = [_wide_gaps(*row) for row in rows]
    starts = [
        _place(crop, words[i].left)
        for (crop, words), wide in zip(rows, gaps, strict=True)
        for i in [0, *wide]
    ]
    x, y = level(np.array(starts).reshape(-1, 2), angle).T
    for (crop, words), wide in zip(rows, gaps, strict=True):
        cuts = []
        for i in wide:
            gap = crop.locate(words[i - 1].right, words[i].left)
            middle, row = level(np.array([gap.x, gap.y]), angle)
            beside = (abs(x - middle - gap.height / 2) < gap.length / 2) & (abs(y - row) < 8 * gap.height)
            cuts += [i] * bool(beside.sum() >= _ALIGNED)
        yield from ((crop, words[first:end]) for first, end in pairwise([0, *cuts, len(words)]))


def _wide_gaps(crop: Crop, words: Sequence[Span]) -> list[int]:
    """The words that follow a gap much wider than the line's others."""
    gaps = [after.left - before.right for before, after in pairwise(words)]
    least = max(0.6 * crop.tall, 1.4 * median(gaps or [0]))
    return [i for i, gap in enumerate(gaps, 1) if gap > least]


def _place(crop: Crop, column: int) -> tuple[float, float]:
    edge = crop.locate(column, column)
    return edge.x, edge.y
