"""Words as invisible text, laid out by OCRmyPDF's renderer from its own page model.

As it comes, the renderer loads, subsets and embeds a font for each page, which is most of its time. Here it
draws on a canvas that only collects operators, in the fixed font of `text_font`.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from types import SimpleNamespace
from typing import Any, cast

from ocrmypdf.fpdf_renderer import Fpdf2PdfRenderer
from ocrmypdf.models.ocr_element import Baseline, BoundingBox, OcrClass, OcrElement
from pikepdf import Matrix

from scanledger.processors.documents import geometry, text_font
from scanledger.processors.ocr.reading import Line, Quad

_SKEW = 12  # degrees within which a line counts as lying along an axis
_DRIFT = 0.25  # of a line's height: how far a word may be from the baseline that it shares
_GAP = 0.25  # of a line's height: poppler joins words that are closer


def content(lines: Iterable[Line], from_display: Matrix) -> bytes:
    """Operators that put each word on its quad."""
    operators = []
    for angle, group in groupby((line for line in lines if line.words), key=lambda line: _angle(line.quad)):
        level = Matrix().rotated(-angle)
        runs = [run for line in group for run in _runs(line, level)]
        # The renderer flips y about the page's height, which is 0 here.
        placement = Matrix(1, 0, 0, -1, 0, 0) @ level.inverse() @ from_display
        operators += [f"q {geometry.operands(placement)} cm", *_Renderer(runs).operators(), "Q\n"]
    return "\n".join(operators).encode()


def _angle(quad: Quad) -> int:
    angle = math.degrees(math.atan2(quad[3] - quad[1], quad[2] - quad[0]))
    axis = round(angle / 90) * 90
    return round(axis if abs(angle - axis) <= _SKEW else angle) % 360


def _runs(line: Line, level: Matrix) -> Iterator[OcrElement]:
    """A skewed line goes down in level steps, because poppler breaks a word whose baseline slopes."""
    quads = [geometry.move(word.quad, level) for word in line.words]
    height = max(1.0, sum(math.dist(quad[:2], quad[6:]) for quad in quads) / len(quads))
    starts = [(quad[0] + quad[6]) / 2 for quad in quads]
    words: list[OcrElement] = []
    middles: list[float] = []
    for word, quad, left in zip(line.words, quads, starts, strict=True):
        middle = sum(quad[1::2]) / 4
        if middles and abs(middle - middles[0]) > 2 * _DRIFT * height:
            yield _run(words, middles, height)
            words, middles = [], []
        following = min((start for start in starts if start > left), default=math.inf)
        right = min((quad[2] + quad[4]) / 2, following - _GAP * height)
        box = BoundingBox(left, middle - height / 2, max(right, left + 0.1 * height), middle + height / 2)
        words.append(OcrElement(OcrClass.WORD, bbox=box, text=word.text))
        middles.append(middle)
    yield _run(words, middles, height)


def _run(words: list[OcrElement], middles: list[float], height: float) -> OcrElement:
    boxes = [cast(BoundingBox, word.bbox) for word in words]
    left, right = min(box.left for box in boxes), max(box.right for box in boxes)
    # The font size is taken from the box's top to the baseline, and the glyphs reach a little below that.
    baseline = (min(middles) + max(middles)) / 2 + (0.5 - text_font.DESCENT) * height
    box = BoundingBox(left, baseline - height, right, baseline)
    return OcrElement(OcrClass.LINE, bbox=box, baseline=Baseline(0, 0), children=words)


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
        self._canvas: Any = _Canvas()
        page = OcrElement(OcrClass.PAGE, bbox=BoundingBox(0, 0, 0, 0), children=lines)
        super().__init__(page, dpi=72, multi_font_manager=self._canvas)

    def operators(self) -> list[str]:
        for line in self.page.children:
            self._render_line(self._canvas, line)
        return cast(list[str], self._canvas.operators)

    def _register_font(self, pdf: Any, font_manager: Any) -> str:
        return text_font.NAME

    def _check_aspect_ratio_plausible(self, *_: Any, **__: Any) -> bool:
        return True  # it guards against a habit of Tesseract's by dropping lines

    def _encode_shaped_text(self, pdf: Any, text: str, is_rtl: bool = False, shaped: bool = True) -> str:
        # Extractors expect right-to-left letters in the order that they are seen.
        return f"<{_codes(text[::-1] if is_rtl else text).hex()}> Tj"


def _codes(text: str) -> bytes:
    return text.encode("utf-16-be", "replace")
