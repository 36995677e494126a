"""Opens and draws PDFs as a viewer would."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from scanledger.processors.gate.geometry import Pixels, Size

INSET = 0.02
"""pdfium rounds an image's edges outwards, so a hair of float error would stretch it by a whole pixel."""


def open_pdf(file: BinaryIO) -> pdfium.PdfDocument:
    file.seek(0)
    document = pdfium.PdfDocument(file)
    document.init_forms()
    if document.formenv:
        raw.FPDF_SetFormFieldHighlightAlpha(document.formenv, 0)
    return document


@contextmanager
def open_output(file: BinaryIO) -> Iterator[pdfium.PdfDocument]:
    """An output that no viewer could open has no pages."""
    try:
        document = open_pdf(file)
    except pdfium.PdfiumError:
        document = pdfium.PdfDocument.new()
    with closing(document):
        yield document


def grid(page: pdfium.PdfPage, most_pixels: float = math.inf) -> Size:
    """The size at which a page is examined: 110 dpi, within bounds, as a page's stated size can be absurd."""
    width, height = page.get_size()
    pixels = min(max(width * height * (110 / 72) ** 2, 1e6), 4e6, most_pixels)
    scale = min(math.sqrt(pixels / width / height), 20_000 / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def finest_scale(page: pdfium.PdfPage) -> float:
    """Pixels to the point past which the page shows no more. Only a plain scan has such a limit."""
    scales = [math.inf] if raw.FPDFPage_GetAnnotCount(page) else [0.0]
    for index in range(raw.FPDFPage_CountObjects(page)):
        handle = raw.FPDFPage_GetObject(page.raw, index)
        if raw.FPDFTextObj_GetTextRenderMode(handle) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            continue
        if not isinstance(image := pdfium.PdfObject(handle, page), pdfium.PdfImage):
            return math.inf
        if raw.FPDFPageObj_HasTransparency(handle):  # Its mask may be finer.
            return math.inf
        (across, down), at = image.get_px_size(), image.get_matrix()
        scales += [across / (math.hypot(at.a, at.b) or 1), down / (math.hypot(at.c, at.d) or 1)]
    return max(scales)


def draw(page: pdfium.PdfPage, size: Size, window: tuple[int, int, int, int] | None = None) -> Pixels:
    """RGBX pixels of the page at `size`, or of a window on that, with annotations and form values."""
    left, top, right, bottom = window or (0, 0, *size)
    pixels = np.full((bottom - top, right - left, 4), 255, np.uint8)
    width, height = page.get_size()
    across, down = (size[0] - 2 * INSET) / width, (size[1] - 2 * INSET) / height
    matrix = raw.FS_MATRIX(across, 0, 0, down, INSET - left, INSET - top)
    clip = raw.FS_RECTF(0, 0, right - left, bottom - top)
    flags = raw.FPDF_ANNOT | raw.FPDF_REVERSE_BYTE_ORDER
    bitmap = raw.FPDFBitmap_CreateEx(
        right - left, bottom - top, raw.FPDFBitmap_BGRx, pixels.ctypes.data, pixels.strides[0]
    )
    try:
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, clip, flags)
        if page.formenv:
            raw.FPDF_FFLDraw(page.formenv, bitmap, page, -left, -top, *size, 0, flags)
    finally:
        raw.FPDFBitmap_Destroy(bitmap)
    return pixels
