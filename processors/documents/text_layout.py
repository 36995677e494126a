"""Where each word of a text layer goes.

pdfium extracts words in the file's order. Poppler ignores that, and works out lines, blocks and their order
from positions: a line is words on one level baseline with no wide gap, and a block on the left comes before
one on the right. So the engine's lines are arranged here as level rows that poppler can only read one way.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median, median_high
from typing import NamedTuple

from scanledger.processors.documents import geometry
from scanledger.processors.ocr.reading import Line, Quad

_ALIKE = 1.3  # the ratio within which lines are given one font size
_COLUMN_SIZE = 0.94  # a heading of the very same size would draw both columns into its block
_MOST_SPACERS = 8
_EM = 1.2  # a font size, in heights of its ink
_CLEAR = 0.85  # the most that a font size may be of the distance between lines

# In font sizes.
_GAP = 0.25  # poppler joins words that are closer
_SPACE = 0.65  # and may take a wider gap for the edge of a column
_WIDE_GAP = 1.3  # and ends a line at a gap that is a little wider
_GUTTER = 1.0  # and joins columns that are a little closer
_APART = 0.55  # and joins lines that are a little closer
_STEP = 0.22  # so words this far above and below a row's middle are still in one line
_LEADING = 1.45  # and ends a block at lines that are a little farther apart
_LEEWAY = 0.2  # how far a word may be drawn from its ink


class Place(NamedTuple):
    left: float
    right: float
    middle: float
    size: float


class Placed(NamedTuple):
    text: str
    drawn: Place
    told: Place | None = None
    """Its place in its row, where that is too far from its ink to draw it there."""


@dataclass
class Row:
    """Lines that stand side by side and are read across."""

    words: list[Placed]
    height: float
    """Down the page, once its skew is taken out."""
    size: float
    left: float
    right: float
    middle: float = 0
    step: float = 0
    """How far above or below its middle a word may stand."""
    least: float = -math.inf
    most: float = math.inf
    """The room that the columns on either side leave it."""
    spacing: float = 0
    """How far above it the last row of its column is."""

    @property
    def in_column(self) -> bool:
        return math.isfinite(self.least) or math.isfinite(self.most)

    def spacers(self) -> list[Place]:
        """Blank lines that keep a column one block. Poppler reads aligned blocks across, as a table."""
        count = min(math.ceil(self.spacing / (_LEADING * self.size)), _MOST_SPACERS)
        across = self.squeezed(self.left), self.squeezed(self.right)
        return [Place(*across, self.middle - self.spacing * n / count, self.size) for n in range(1, count)]

    def squeezed(self, x: float) -> float:
        left, right = max(self.left, self.least), min(self.right, self.most)
        if right - left < (self.right - self.left) / 2:  # it lies across the gutter
            return x
        return left + (x - self.left) * (right - left) / (self.right - self.left)


def arrange(lines: list[Line]) -> Iterator[tuple[list[Placed], list[Place]]]:
    """For each row, its words, and the blanks that bridge its gaps. The lines run from left to right."""
    slope = _slope(lines)
    rows = _rows(lines, slope)
    tops = [at for at in range(1, len(rows)) if rows[at].height < rows[at - 1].height - rows[at].size]
    for top in tops:
        _part_columns(rows[:top], rows[top:], slope)
    drop = slope * (min(row.left for row in rows) + max(row.right for row in rows)) / 2
    for start, end in pairwise([0, *tops, len(rows)]):
        _level(rows[start:end], drop)
    reach = -math.inf
    for row in rows:
        following = dict(pairwise([*sorted(word.drawn.left for word in row.words), math.inf]))
        words = [_in_row(word, row, following[word.drawn.left]) for word in row.words]
        yield words, [*row.spacers(), *_blanks(words, row, min(reach, row.most))]
        reach = max(reach, row.squeezed(row.left) + row.size)


def _slope(lines: list[Line]) -> float:
    """The page's skew, as its longer lines show it."""
    sides = sorted((line.quad[2] - line.quad[0], line.quad[3] - line.quad[1]) for line in lines)
    return median(down / max(across, 0.1) for across, down in sides[len(sides) // 2 :])


def _rows(lines: list[Line], slope: float) -> list[Row]:
    rows: list[Row] = []
    for line, size in zip(lines, _font_sizes(lines), strict=True):
        words = list(_on_ink(line, size))
        left, right = min(word.drawn.left for word in words), max(word.drawn.right for word in words)
        height = (sum(line.quad[1::2]) - slope * sum(line.quad[::2])) / 4
        last = rows[-1] if rows else None
        if last and left > last.right - size and abs(height - last.height) < 0.7 * max(size, last.size):
            last.words += words
            last.right, last.size = max(right, last.right), min(size, last.size)
        else:
            rows.append(Row(words, height, size, left, right))
    return rows


def _on_ink(line: Line, size: float) -> Iterator[Placed]:
    """Each word level, because poppler breaks a word whose baseline slopes."""
    lefts = [(word.quad[0] + word.quad[6]) / 2 for word in line.words]
    following = dict(pairwise([*sorted(lefts), math.inf]))
    for word, left in zip(line.words, lefts, strict=True):
        right = max(left + 0.1 * size, min((word.quad[2] + word.quad[4]) / 2, following[left] - _GAP * size))
        yield Placed(word.text, Place(left, right, sum(word.quad[1::2]) / 4, size))


def _font_sizes(lines: list[Line]) -> list[float]:
    """Measured heights wander, and poppler only takes lines of the very same size for a column."""
    heights, sizes = [_height(line) for line in lines], [0.0] * len(lines)
    pitches = [_pitch(line.quad, below.quad) for line, below in pairwise(lines)] + [math.inf]
    while rest := [at for at, size in enumerate(sizes) if not size]:
        usual = median_high(heights[at] for at in rest)
        alike = [at for at in rest if usual / _ALIKE <= heights[at] <= usual * _ALIKE]
        tight = sorted(pitches[at] for at in alike)[len(alike) // 4]
        for at in alike:
            sizes[at] = max(0.8 * usual, min(_EM * usual, _CLEAR * tight))
    return sizes


def _height(line: Line) -> float:
    return max(0.1, sum(math.dist(word.quad[:2], word.quad[6:]) for word in line.words) / len(line.words))


def _pitch(line: Quad, following: Quad) -> float:
    """How far below a line the next one lies, if that is in the same column."""
    left, _, right, _ = geometry.around(line)
    other_left, _, other_right, _ = geometry.around(following)
    if other_left >= right or other_right <= left or line[2] <= line[0]:
        return math.inf
    slope = (line[3] - line[1]) / (line[2] - line[0])
    top = (line[1] + line[7]) / 2 + slope * (following[0] - line[0])
    return abs((following[1] + following[7]) / 2 - top)


def _level(column: list[Row], drop: float) -> None:
    """Each row where it crosses the middle of the print, and far enough down to be a line of its own."""
    for row in column:
        row.size *= _COLUMN_SIZE if row.in_column else 1
        row.middle, row.step = row.height + drop, _STEP * row.size
    for above, row in pairwise(column):
        apart = _APART * max(row.size, above.size)
        row.middle = max(row.middle, above.middle + apart)
        if above.in_column and row.in_column:
            row.spacing = row.middle - above.middle
        if row.spacers() or row.middle - row.step < above.middle + above.step + apart:
            row.step = above.step = 0


def _part_columns(before: list[Row], after: list[Row], slope: float) -> None:
    """`after` starts a column. Poppler needs an upright gutter, which skew or tight setting may close."""
    first = after[0]
    edge, top = first.left + slope * first.height, first.height - 2 * first.size
    lefts = list(takewhile(lambda r: r.right + slope * r.height < edge and r.height > top, reversed(before)))
    edge = max((row.right + slope * row.height for row in lefts), default=math.inf)
    if not (rights := list(takewhile(lambda row: row.left + slope * row.height > edge, after))):
        return
    gutter = (max(row.right for row in lefts) + min(row.left for row in rights)) / 2
    for row in lefts:
        row.most = min(row.most, gutter - _GUTTER / 2 * row.size)
    for row in rights:
        row.least = max(row.least, gutter + _GUTTER / 2 * row.size)


def _in_row(word: Placed, row: Row, following: float) -> Placed:
    """Drawn in its row if that is near enough to its ink."""
    ink, below = word.drawn, word.drawn.middle - row.middle
    middle = row.middle + (math.copysign(row.step, below) if abs(below) > row.step else 0)
    right = min(ink.right, following - _GAP * row.size)
    if following - right <= _WIDE_GAP * row.size:
        right = max(right, following - _SPACE * row.size, ink.left + 0.1 * row.size)
    place = Place(row.squeezed(ink.left), row.squeezed(right), middle, row.size)
    shift = max(abs(place.left - ink.left), abs(place.right - ink.right), abs(middle - ink.middle))
    if shift <= _LEEWAY * row.size and ink.size <= _ALIKE * row.size:
        return Placed(word.text, place)
    return Placed(word.text, ink, place)


def _blanks(words: list[Placed], row: Row, reach: float) -> Iterator[Place]:
    """They keep a label and its amount in one line, and stretch a row to lie under all that precedes it."""
    places = sorted(word.told or word.drawn for word in words)
    for place, start in zip(places, [*(place.left for place in places[1:]), reach], strict=True):
        if start - place.right > _WIDE_GAP * row.size or (start == reach > place.right + 0.6 * row.size):
            yield Place(place.right + _GAP * row.size, start - _GAP * row.size, row.middle, row.size)
