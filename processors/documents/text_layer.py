"""Words as invisible text, drawn by OCRmyPDF's renderer from its own page model.

As it comes, the renderer loads, subsets and embeds a font for each page, which is most of its time. Here it
draws on a canvas that only collects operators, in the fixed font of `text_font`.
"""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from types import SimpleNamespace
from typing import Any, cast

from ocrmypdf.fpdf_renderer import Fpdf2PdfRenderer
from ocrmypdf.models.ocr_element import Baseline, BoundingBox, OcrClass, OcrElement
from pikepdf import Matrix

from scanledger.processors.documents import geometry, text_font, text_layout
from scanledger.processors.documents.text_layout import Place, Placed
from scanledger.processors.ocr.reading import Line, Quad

_SKEW = 20  # degrees within which a line counts as lying along an axis
_BLANK = "  "  # poppler takes one space for the end of a word, but two for a word


def deflated(lines: Sequence[Line], from_display: Matrix, room: float) -> bytes:
    """Dense print that is askew gives up poppler's reading order rather than take more than `room` bytes."""
    layer = zlib.compress(content(lines, from_display))
    return layer if len(layer) <= room else zlib.compress(content(lines, from_display, spans=False))


def content(lines: Iterable[Line], from_display: Matrix, spans: bool = True) -> bytes:
    """Operators that put each word on its quad."""
    operators = []
    for angle, group in groupby((line for line in lines if line.words), key=lambda line: _angle(line.quad)):
        level = Matrix().rotated(-angle)
        # The renderer flips y about the page's height, which is 0 here.
        placement = Matrix(1, 0, 0, -1, 0, 0) @ level.inverse() @ from_display
        levelled = list(geometry.move_lines(group, level))
        operators += [f"q {geometry.operands(placement)} cm 3 Tr", *_operators(levelled, spans), "Q\n"]
    return "\n".join(operators).encode()


def _angle(quad: Quad) -> int:
    angle = math.degrees(math.atan2(quad[3] - quad[1], quad[2] - quad[0]))
    axis = round(angle / 90) * 90
    return round(axis if abs(angle - axis) <= _SKEW else angle) % 360


def _operators(lines: list[Line], spans: bool) -> Iterator[str]:
    renderer, last = _Renderer(), None
    for words, blanks in text_layout.arrange(lines):
        first = words[0].drawn
        if last and first.left < last.left and abs(last.middle - first.middle) < 0.7 * first.size:
            # pdfium sorts neighbours of one height from left to right, and a skewed line may end level
            # with the start of the next. A space at another height parts them.
            space = first._replace(right=first.left + 0.1 * first.size, middle=first.middle - 2 * first.size)
            yield renderer.draw([Placed(" ", space)])
        for (told, *_), alike in groupby(words, key=lambda w: (w.told, w.drawn.middle, w.drawn.size)):
            run = list(alike)
            text, drawn = " ".join(word.text for word in run), renderer.draw(run)
            yield _span(text, told, run[0].drawn, drawn) if told and spans else drawn
        yield from (_span(_BLANK, blank, blank) for blank in blanks if spans)
        last = words[-1].drawn


def _span(text: str, told: Place, ink: Place, drawn: str = "") -> str:
    """Tells poppler that `text` is at another place than where it is drawn.

    Poppler puts a span's /ActualText between the span's first and last characters, in its last font, which
    here is tall enough to reach the ink. pdfium skips those two for being tiny, and takes the drawn word as
    it is because the inner /ActualText is empty. Poppler only heeds that key in a /Span.
    """
    start, end = (f"{x:.2f} {-_baseline(told):.2f} Td <0020> Tj" for x in (told.left, told.right))
    font = text_font.reaching((told.middle - ink.middle) / told.size)
    return "\n".join(
        [
            f"/Span <</ActualText <feff{_codes(text).hex()}>>> BDC BT {text_font.NAME} .001 Tf {start} ET",
            f"/P <</ActualText ()>> BDC {drawn} EMC" if drawn else "",
            f"BT {text_font.NAME} .001 Tf {end} {font} {told.size:.2f} Tf <> Tj ET EMC",
        ]
    )


def _baseline(place: Place) -> float:
    return place.middle + (0.5 - text_font.DESCENT) * place.size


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
    def __init__(self) -> None:
        self._canvas = _Canvas()
        page = OcrElement(OcrClass.PAGE, bbox=BoundingBox(0, 0, 0, 0))
        super().__init__(page, dpi=72, multi_font_manager=cast(Any, self._canvas))

    def draw(self, words: list[Placed]) -> str:
        """The words are of one height and size."""
        children = [
            OcrElement(OcrClass.WORD, bbox=BoundingBox(place.left, 0, place.right, 0), text=text)
            for text, place, _ in words
        ]
        # The renderer takes the font size from the top of a line's box to its baseline.
        baseline = _baseline(words[0].drawn)
        box = BoundingBox(0, baseline - words[0].drawn.size, 0, baseline)
        line = OcrElement(OcrClass.LINE, bbox=box, baseline=Baseline(0, 0), children=children)
        self._render_line(cast(Any, self._canvas), line)
        return self._canvas.operators.pop() if self._canvas.operators else ""

    def _register_font(self, pdf: Any, font_manager: Any) -> str:
        return text_font.NAME

    def _check_aspect_ratio_plausible(self, *_: Any, **__: Any) -> bool:
        return True  # it guards against a habit of Tesseract's by dropping lines

    def _encode_shaped_text(self, pdf: Any, text: str, is_rtl: bool = False, shaped: bool = True) -> str:
        # Extractors expect right-to-left letters in the order that they are seen.
        return f"<{_codes(text[::-1] if is_rtl else text).hex()}> Tj"


def _codes(text: str) -> bytes:
    return text.encode("utf-16-be", "replace")
