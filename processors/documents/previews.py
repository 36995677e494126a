"""The preview step: one page of the promoted copy as a PNG."""

import math
from contextlib import closing
from typing import BinaryIO

import pypdfium2 as pdfium

from scanledger.processors.contract import Preview
from scanledger.processors.documents import pdf_raster, survey

THUMBNAIL_SIDE = 320
_LEAST_SCALE = 150 / 72
_MOST_PIXELS = 40_000_000
_LONGEST_SIDE = 32_000


def preview(pdf: BinaryIO, image_out: BinaryIO, request: Preview) -> None:
    pdf.seek(0)
    with closing(pdfium.PdfDocument(pdf)) as document:
        document.init_forms()
        page = document[request.page - 1]
        scale = THUMBNAIL_SIDE / max(page.get_size()) if request.kind == "thumbnail" else _full_scale(page)
        # A hair less, since sizes are rounded up, and one pixel more would resample the whole scan.
        image = page.render(scale * (1 - 1e-5), rev_byteorder=True).to_pil()
        image.save(image_out, "PNG", compress_level=3, dpi=(72 * scale, 72 * scale))


def _full_scale(page: pdfium.PdfPage) -> float:
    """A scan keeps its own resolution."""
    found = survey.survey(page)
    scale = pdf_raster.scan_scale(found, found.whole) or 0
    if not scale or found.visible_text or found.curves:
        scale = max(scale, _LEAST_SCALE)
    width, height = found.sheet.size
    return min(scale, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
