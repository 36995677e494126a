"""The step that draws a source's page for a reviewer, with the gate's reader and not the copy's maker."""

import io
import math
from contextlib import closing
from typing import BinaryIO

from PIL import Image

from scanledger.processors.contract import Preview
from scanledger.processors.documents import ocr_output
from scanledger.processors.gate.sources import open_source
from scanledger.schemas.results import Pages

_PIXELS = 3_000_000
_LONGEST_SIDE = 16_000


def source_image(source: BinaryIO, ocr: BinaryIO, image_out: BinaryIO, request: Preview) -> None:
    """Turned as the copy is, if there is one: `ocr` is otherwise empty."""
    records = (
        ocr_output.read_pages(ocr, Pages(request.page, request.page)) if ocr.seek(0, io.SEEK_END) else ()
    )
    rotation = next((record.rotation for record in records), 0)
    with open_source(source, request.page) as opened, closing(opened.page(request.page, rotation)) as page:
        width, height = page.shape()
        scale = min(
            math.sqrt(min(_PIXELS, page.pixels) / (width * height)), _LONGEST_SIDE / max(width, height)
        )
        pixels = page.draw((max(1, round(width * scale)), max(1, round(height * scale))))
    Image.fromarray(pixels[..., :3]).save(image_out, "PNG", compress_level=3)
