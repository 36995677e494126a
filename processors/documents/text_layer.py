"""Words as invisible text, laid out by OCRmyPDF's renderer from its own page model.

As it comes, the renderer loads, subsets and embeds a font for each page, which is most of its time. Here it
draws on a canvas that only collects operators, in the fixed font of `text_font`.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from statistics import fmean, median_high
from types import SimpleNamespace
from typing import Any, cast

from ocrmypdf.fpdf_renderer import Fpdf2PdfRenderer
from ocrmypdf.models.ocr_element import Baseline, BoundingBox, OcrClass, OcrElement
from pikepdf import Matrix

from scanledger.processors.documents import geometry, text_font
from scanledger.processors.ocr.reading import Line, Quad

_SKEW = 12  # degrees within which a line counts as lying along an axis
_ALIKE = 1.3  # the ratio within which lines are given one font size
_EM = 1.2  # a font size, in heights of its ink
_CLEAR = 0.85  # the most that a font size may be of the distance between lines

# In font sizes, and all for poppler, which finds words and lines from positions alone.
_GAP = 0.25  # it joins words that are closer
_SLACK = 0.45  # it starts a new line at a word that is half a size off the line's first
_LEEWAY = 0.35  # how far a word may be moved off the middle of its ink to stay in its line


def content(lines: Iterable[Line], from_display: Matrix) -> bytes:
    """Operators that put each word on its quad."""
    lines = [line for line in lines if line.words]
    sizes = _font_sizes(lines)
    operators = []
    for angle, group in groupby(zip(lines, sizes, strict=True), key=lambda pair: _angle(pair[0].quad)):
        level = Matrix().rotated(-angle)
        runs = list(_kept_apart(list(_runs(line, level, size)) for line, size in group))
        # The renderer flips y about the page's height, which is 0 here.
        placement = Matrix(1, 0, 0, -1, 0, 0) @ level.inverse() @ from_display
        operators += [f"q {geometry.operands(placement)} cm", *_Renderer(runs).operators(), "Q\n"]
    return "\n".join(operators).encode()


def _angle(quad: Quad) -> int:
    angle = math.degrees(math.atan2(quad[3] - quad[1], quad[2] - quad[0]))
    axis = round(angle / 90) * 90
    return round(axis if abs(angle - axis) <= _SKEW else angle) % 360


def _height(line: Line) -> float:
    return max(0.1, fmean(math.dist(word.quad[:2], word.quad[6:]) for word in line.words))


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


def _pitch(line: Quad, following: Quad) -> float:
    """How far below a line the next one lies, if that is in the same column."""
    left, _, right, _ = geometry.around(line)
    other_left, _, other_right, _ = geometry.around(following)
    if other_left >= right or other_right <= left or line[2] <= line[0]:
        return math.inf
    slope = (line[3] - line[1]) / (line[2] - line[0])
    top = (line[1] + line[7]) / 2 + slope * (following[0] - line[0])
    return abs((following[1] + following[7]) / 2 - top)


def _kept_apart(lines: Iterable[list[OcrElement]]) -> Iterator[OcrElement]:
    """pdfium sorts neighbours of one height from left to right, and a skewed line may end level with the
    start of the next. A space at another height parts them."""
    last = None
    for runs in lines:
        box, word = _box(runs[0]), _box(runs[0].children[0])
        level = last is not None and abs(_box(last).bottom - box.bottom) < 0.7 * box.height
        if last is not None and level and word.left < _box(last.children[-1]).left:
            space = _word(" ", word.left, word.left + 0.1 * box.height)
            yield _run([space], box.bottom - 2 * box.height, box.height)
        yield from runs
        last = runs[-1]


def _runs(line: Line, level: Matrix, size: float) -> Iterator[OcrElement]:
    """A skewed line goes down in level steps, because poppler breaks a word whose baseline slopes."""
    quads = [geometry.move(word.quad, level) for word in line.words]
    lefts = [(quad[0] + quad[6]) / 2 for quad in quads]
    words = []
    for word, quad, left in zip(line.words, quads, lefts, strict=True):
        following = min((other for other in lefts if other > left), default=math.inf)
        right = max(left + 0.1 * size, min((quad[2] + quad[4]) / 2, following - _GAP * size))
        words.append(_word(word.text, left, right))
    middles = _steps([fmean(quad[1::2]) for quad in quads], size)
    for middle, run in groupby(zip(middles, words, strict=True), key=itemgetter(0)):
        yield _run([word for _, word in run], middle + (0.5 - text_font.DESCENT) * size, size)


def _word(text: str, left: float, right: float) -> OcrElement:
    return OcrElement(OcrClass.WORD, bbox=BoundingBox(left, 0, right, 0), text=text)


def _run(words: list[OcrElement], baseline: float, size: float) -> OcrElement:
    # The renderer takes the font size from the top of a line's box to its baseline.
    box = BoundingBox(0, baseline - size, 0, baseline)
    return OcrElement(OcrClass.LINE, bbox=box, baseline=Baseline(0, 0), children=words)


def _box(element: OcrElement) -> BoundingBox:
    return cast(BoundingBox, element.bbox)


def _steps(middles: list[float], size: float) -> list[float]:
    """The height for each word: one for the line, or three within poppler's slack, or else its own."""
    centre, reach = (min(middles) + max(middles)) / 2, (max(middles) - min(middles)) / 2
    step = _SLACK * size / 2
    if reach <= step:
        return [centre] * len(middles)
    if reach <= step + _LEEWAY * size:
        return [centre + step * max(-1, min(1, round((middle - centre) / step))) for middle in middles]
    return middles


class _Canvas:
    """As much of fpdf2's document, and of OCRmyPDF's font manager, as the renderer uses."""

    text_shaping = None
    page = 1
    current_font = SimpleNamespace(i=text_font.NAME.removeprefix("/F"))
    _resource_catalog = SimpleNamespace(add=lambda *_: None)

    def __init__(self) -> None:
        self.operators: list[str] = []
        self.font_size_pt = 0.0
        self._out = self.operators.append

    def select_font_for_word(self, text: str, language: str | None) -> None:
        """There is only one."""

    def set_font(self, family: str, size: float) -> None:
        self.font_size_pt = size

    def get_string_width(self, text: str) -> float:
        return len(_codes(text)) / 2 * text_font.ADVANCE * self.font_size_pt


class _Renderer(Fpdf2PdfRenderer):
    def __init__(self, lines: list[OcrElement]) -> None:
        self._canvas = _Canvas()
        page = OcrElement(OcrClass.PAGE, bbox=BoundingBox(0, 0, 0, 0), children=lines)
        super().__init__(page, dpi=72, multi_font_manager=cast(Any, self._canvas))

    def operators(self) -> list[str]:
        for line in self.page.children:
            self._render_line(cast(Any, self._canvas), line)
        return self._canvas.operators

    def _register_font(self, pdf: Any, font_manager: Any) -> str:
        return text_font.NAME

    def _check_aspect_ratio_plausible(self, *_: Any, **__: Any) -> bool:
        return True  # it guards against a habit of Tesseract's by dropping lines

    def _encode_shaped_text(self, pdf: Any, text: str, is_rtl: bool = False, shaped: bool = True) -> str:
        # Extractors expect right-to-left letters in the order that they are seen.
        return f"<{_codes(text[::-1] if is_rtl else text).hex()}> Tj"


def _codes(text: str) -> bytes:
    return text.encode("utf-16-be", "replace")
