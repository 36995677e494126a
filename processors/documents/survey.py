"""What a PDF page is drawn from, and so which of it has to be read."""

import ctypes
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from pikepdf import Matrix, Name, Page

from scanledger.processors.documents import geometry
from scanledger.processors.documents.geometry import Box, Sheet
from scanledger.processors.documents.objects import child, fonts, lacks_unicode, xobjects

_SMALLEST_PICTURE = 3  # points; anything lower or narrower beside text is a rule
_LETTER_SEGMENTS = 9  # a filled path with fewer is a rule or a box
_WORD_SEGMENTS = 100  # fewer on a page are bullets and rounded corners
_STRIPS = 100  # so many thin pictures are a scan that a printer driver has sliced
_SAMPLES = 200
_SHORT_WORD = 4
_NO_CHARACTER = re.compile(r"[\x00\x01\x03-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")


class Picture(NamedTuple):
    handle: Any
    box: Box
    """On the display, like `placement`."""
    placement: Matrix
    size: tuple[int, int]

    @property
    def pixels_per_point(self) -> float:
        matrix = self.placement
        across, down = math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)
        return max(self.size[0] / across, self.size[1] / down)

    def stored(self) -> bytes:
        buffer = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(self.handle, None, 0))
        raw.FPDFImageObj_GetImageDataRaw(self.handle, buffer, len(buffer))
        return buffer.raw


@dataclass
class Survey:
    sheet: Sheet
    visible_text: list[Any] = field(default_factory=list)
    invisible_text: list[Any] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    curves: list[Box] = field(default_factory=list)
    """Shapes that may be letters."""
    curve_segments: int = 0
    other_shapes: int = 0

    @property
    def whole(self) -> Box:
        return (0, 0, *self.sheet.size)

    def figures(self) -> list[Box]:
        """Where there may be print that is not text."""
        boxes = [picture.box for picture in self.pictures]
        if not self.visible_text:
            return [self.whole] if self.curves or self.other_shapes else boxes
        if self.curve_segments >= _WORD_SEGMENTS:
            boxes += self.curves
        if len(boxes) > _STRIPS:
            return boxes
        return [box for box in boxes if min(box[2] - box[0], box[3] - box[1]) >= _SMALLEST_PICTURE]

    def fingerprint(self, source: Page) -> object:
        """Equal for pages that have the same letterhead or background behind their text."""
        pictures = tuple((p.placement.shorthand, p.size, zlib.crc32(p.stored())) for p in self.pictures)
        masks = tuple(
            child(x, key).objgen for _, x in xobjects(source) for key in ("/SMask", "/Mask") if key in x
        )
        return self.sheet, pictures, masks, tuple(self.curves), self.curve_segments, self.other_shapes


def survey(page: pdfium.PdfPage) -> Survey:
    found = Survey(Sheet(page.get_bbox(), page.get_rotation()))
    handles = (raw.FPDFPage_GetObject(page.raw, i) for i in range(raw.FPDFPage_CountObjects(page.raw)))
    _walk(handles, found.sheet.to_display, found)
    return found


def _walk(handles: Iterator[Any], to_display: Matrix, found: Survey) -> None:
    for handle in handles:
        match raw.FPDFPageObj_GetType(handle):
            case raw.FPDF_PAGEOBJ_TEXT:
                invisible = raw.FPDFTextObj_GetTextRenderMode(handle) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
                (found.invisible_text if invisible else found.visible_text).append(handle)
            case raw.FPDF_PAGEOBJ_IMAGE:
                _add_picture(handle, to_display, found)
            case raw.FPDF_PAGEOBJ_FORM:
                count = raw.FPDFFormObj_CountObjects(handle)
                inner = [raw.FPDFFormObj_GetObject(handle, i) for i in range(count)]
                _walk(iter(inner), _matrix(handle) @ to_display, found)
            case _:
                _add_shape(handle, to_display, found)


def _add_picture(handle: Any, to_display: Matrix, found: Survey) -> None:
    width, height = ctypes.c_uint(), ctypes.c_uint()
    raw.FPDFImageObj_GetImagePixelSize(handle, width, height)
    placement = _matrix(handle) @ to_display
    box = _on_page((0, 0, 1, 1), placement, found)
    if box and width.value and height.value and placement.a * placement.d != placement.b * placement.c:
        found.pictures.append(Picture(handle, box, placement, (width.value, height.value)))
    else:
        found.other_shapes += 1


def _add_shape(handle: Any, to_display: Matrix, found: Survey) -> None:
    segments = raw.FPDFPath_CountSegments(handle)
    if segments >= _LETTER_SEGMENTS and _is_filled(handle):
        left, bottom, right, top = (ctypes.c_float() for _ in range(4))
        raw.FPDFPageObj_GetBounds(handle, left, bottom, right, top)
        if box := _on_page((left.value, bottom.value, right.value, top.value), to_display, found):
            found.curves.append(box)
            # Discs and rounded boxes have up to 18 segments, and a page may have any number of them.
            found.curve_segments += segments if segments > 18 else 0
    else:
        found.other_shapes += 1


def _is_filled(path: Any) -> bool:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    return bool(raw.FPDFPath_GetDrawMode(path, fill, stroke) and fill.value)


def _on_page(box: Box, matrix: Matrix, found: Survey) -> Box | None:
    return geometry.overlap(geometry.around(geometry.move(geometry.corners(box), matrix)), found.whole)


def _matrix(handle: Any) -> Matrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return Matrix(matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f)


def hide(handles: list[Any]) -> None:
    """From drawing and from text extraction, for as long as the page stays open."""
    for handle in handles:
        raw.FPDFPageObj_SetIsActive(handle, False)


class OwnText:
    """The text of a page's objects that are not hidden."""

    def __init__(self, page: pdfium.PdfPage, source: Page, sheet: Sheet) -> None:
        names = (font.get("/BaseFont") for font in fonts(source) if lacks_unicode(font))
        self._unmapped_fonts = {bytes(n)[1:].rpartition(b"+")[2] for n in names if isinstance(n, Name)}
        self._page = page.get_textpage()
        self._sheet = sheet
        self._from_display = sheet.to_display.inverse()
        self._count = count = self._page.count_chars()
        places = range(0, count, max(1, count // _SAMPLES))
        self._samples = [
            at for at in places if raw.FPDFText_GetUnicode(self._page.raw, at) not in (10, 13, 32)
        ]
        self.length = round(len(self._samples) * places.step)
        """Characters, roughly, not counting spaces."""

    @cached_property
    def is_garbled(self) -> bool:
        """Whether whole words are in fonts that do not say which characters they draw. Bullets often are."""
        return any(all(map(self._is_unknown, range(at, at + _SHORT_WORD))) for at in self._samples)

    def _is_unknown(self, at: int) -> bool:
        if at >= self._count:
            return False
        if raw.FPDFText_HasUnicodeMapError(self._page.raw, at) == 1:
            return True
        if self._unmapped_fonts:
            name = ctypes.create_string_buffer(256)
            raw.FPDFText_GetFontInfo(self._page.raw, at, name, len(name), None)
            if name.value.rpartition(b"+")[2] in self._unmapped_fonts:
                return True
        return bool(_NO_CHARACTER.match(chr(min(raw.FPDFText_GetUnicode(self._page.raw, at), 0xFFFF))))

    def rotation(self) -> int:
        """The clockwise turn that makes it upright, when nearly all of it lies one way."""
        angles = (math.degrees(raw.FPDFText_GetCharAngle(self._page.raw, at)) for at in self._samples[::4])
        turns = Counter(-(round(angle / 90) * 90 + self._sheet.rotation) % 360 for angle in angles)
        return next((turn for turn, count in turns.items() if count >= 0.95 * turns.total()), 0)

    def within(self, box: Box) -> str:
        if not self._samples:
            return ""
        left, bottom, right, top = geometry.around(geometry.move(geometry.corners(box), self._from_display))
        return str(self._page.get_text_bounded(left, bottom, right, top))

    def top(self) -> float:
        """How far down the display its first character is."""
        if not self._samples:
            return math.inf
        box = self._page.get_charbox(self._samples[0])
        return geometry.around(geometry.move(geometry.corners(box), self._sheet.to_display))[1]
