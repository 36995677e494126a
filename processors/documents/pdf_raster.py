"""The pixels of a PDF page, by the cheapest road."""

import math

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from pikepdf import Matrix, Name, Page

from scanledger.processors.documents import frames, geometry, raster
from scanledger.processors.documents.geometry import Box
from scanledger.processors.documents.objects import is_image, xobjects
from scanledger.processors.documents.raster import Raster
from scanledger.processors.documents.survey import Picture, Survey
from scanledger.schemas.reasons import Reason, Refusal

_PRINT_SCALE = 200 / 72
_MARGIN = 6  # points; the engine needs paper around a line
_CHANGES_THE_LOOK = {"/Decode", "/OC", "/DecodeParms"}


def scan_scale(found: Survey, region: Box) -> float | None:
    """Pixels to the point of the sharpest picture that fills much of the region. A logo has no say."""
    large = (p for p in found.pictures if geometry.area(p.box) >= 0.2 * geometry.area(region))
    return max((picture.pixels_per_point for picture in large), default=None)


def of_figures(page: pdfium.PdfPage, source: Page, found: Survey, region: Box, with_text: bool) -> Raster:
    masked = any(xobject.keys() & {"/SMask", "/Mask"} for _, xobject in xobjects(source))
    alone = len(found.pictures) == 1 and not (with_text or masked or found.curves or found.other_shapes)
    if alone and (decoded := _decode_jpeg(found.pictures[0], source)):
        return decoded
    scale = scan_scale(found, region) or _PRINT_SCALE
    drawn = _draw(page, found, region, scale if alone else max(scale, _PRINT_SCALE))
    if drawn.pixels.min() == drawn.pixels.max():
        _check_decodable(found.pictures)
    return drawn


def _decode_jpeg(picture: Picture, source: Page) -> Raster | None:
    """pdfium would decode all three channels at full size, and then scale them."""
    m = picture.placement
    if (m.b or m.c) and (m.a or m.d):
        return None
    if geometry.area(picture.box) < 0.98 * abs(m.a * m.d - m.b * m.c):  # cropped
        return None
    if raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(picture.handle)) > 0:
        return None
    found = [xobject for _, xobject in xobjects(source)]
    if len(found) != 1 or not is_image(found[0]) or found[0].keys() & _CHANGES_THE_LOOK:
        return None
    if found[0].get("/Filter") not in (Name.DCTDecode, [Name.DCTDecode]):
        return None
    try:
        with frames.decoding():
            jpeg = frames.open_frame(picture.stored())
            usual = jpeg.mode in ("L", "RGB") and jpeg.size == picture.size
            return raster.as_displayed(raster.decode_grey(jpeg), m) if usual else None
    except Refusal as refusal:
        if refusal.reason == Reason.TRUNCATED:
            raise Refusal(Reason.DAMAGED, "an image in the PDF stops before its last row") from None
        return None


def _draw(page: pdfium.PdfPage, found: Survey, region: Box, scale: float) -> Raster:
    padded = (region[0] - _MARGIN, region[1] - _MARGIN, region[2] + _MARGIN, region[3] + _MARGIN)
    left, top, right, bottom = geometry.overlap(padded, found.whole) or found.whole
    scale /= raster.reduction((right - left) * scale, (bottom - top) * scale)
    width, height = found.sheet.size
    page_width, page_height = max(1, round(width * scale)), max(1, round(height * scale))
    x, y = math.floor(left * scale), math.floor(top * scale)
    size = max(1, round(right * scale) - x), max(1, round(bottom * scale) - y)
    bitmap = pdfium.PdfBitmap.new_native(*size, raw.FPDFBitmap_Gray)
    bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
    flags = raw.FPDF_RENDER_LIMITEDIMAGECACHE
    raw.FPDF_RenderPageBitmap(bitmap, page, -x, -y, page_width, page_height, 0, flags)
    to_display = Matrix(1, 0, 0, 1, x, y) @ Matrix(width / page_width, 0, 0, height / page_height, 0, 0)
    return Raster(np.array(bitmap.to_numpy()).reshape(size[::-1]), to_display)


def _check_decodable(pictures: list[Picture]) -> None:
    """pdfium draws nothing for an image that it cannot decode, which would pass for a blank page."""
    for picture in pictures:
        bitmap = raw.FPDFImageObj_GetBitmap(picture.handle)
        if not bitmap:
            raise Refusal(Reason.UNUSUAL_CODEC, "an image in the PDF cannot be decoded")
        raw.FPDFBitmap_Destroy(bitmap)
