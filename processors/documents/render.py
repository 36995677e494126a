"""The render step: everything that can be done for a page apart from the others."""

import io
import math
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

import pypdfium2 as pdfium
from msgspec.structs import replace
from pikepdf import Pdf, explicit_conversion

from scanledger.processors.contract import Render
from scanledger.processors.documents import (
    binder,
    bounds,
    frames,
    geometry,
    image_page,
    ocr_output,
    old_layer,
    pdf_source,
    pdfa,
    rendered,
    survey,
    text_layer,
)
from scanledger.processors.documents.geometry import Sheet
from scanledger.processors.documents.page_reader import Print, Reader
from scanledger.processors.documents.rendered import RenderedPage
from scanledger.schemas import media
from scanledger.schemas.reasons import Reason, Refusal

_COARSE = 100 / 72  # pixels to the point below which smoothing shows
_LAYER_BYTES = 19_400  # a page may grow by a tenth and 20 KB, of which its resources take a little
_DOCUMENT_BYTES = 6_400  # and the font and PDF/A take this, once


def render(part: BinaryIO, rendered_out: BinaryIO, request: Render) -> None:
    part.seek(0)
    head = part.read(media.HEAD_BYTES)
    media_type = None if head.startswith(frames.PART_MAGIC) else media.sniff(head)
    pages = _pdf_pages(part, request) if media_type == media.PDF else _image_pages(part, media_type, request)
    with explicit_conversion():
        for page in pages:
            rendered.write(page, rendered_out)


def _wants_text(request: Render) -> bool:
    return "ocr" in request.context.profile.renditions


def _image_pages(part: BinaryIO, media_type: str | None, request: Render) -> Iterator[RenderedPage]:
    reader = Reader(request.context)
    for number, frame in enumerate(
        frames.read_part(part, media_type, request.context.limits), request.pages.first
    ):
        page = image_page.build(frame)
        read = reader.image(page.raster) if _wants_text(request) else Print("none")
        with page.pdf as pdf:
            objects = tuple(binder.unbind(pdf.pages[0], number))
            obstacles = pdfa.content_obstacles(pdf, smoothing_shows=False)
        yield replace(_page(number, page.sheet, read), objects=objects, obstacles=obstacles)


def _pdf_pages(part: BinaryIO, request: Render) -> list[RenderedPage]:
    reader, pages, coarse = Reader(request.context), [], False
    tenth = 0.1 * part.seek(0, io.SEEK_END) / (request.pages.last - request.pages.first + 1)
    room = tenth + _LAYER_BYTES - _DOCUMENT_BYTES / request.pages.last
    with pdf_source.opened(part, request.context.limits) as pdf, closing(_drawable(part, pdf)) as document:
        for index, source in enumerate(pdf.pages):
            number = request.pages.first + index
            pdf_source.check_content(source, number)
            with closing(_load(document, index, number)) as drawn:
                found = survey.survey(drawn)
                for picture in found.pictures:  # validation does not look inside a page's own content
                    bounds.check_pixels(math.prod(picture.size), request.context.limits)
                coarse |= any(picture.pixels_per_point < _COARSE for picture in found.pictures)
                read = reader.pdf_page(drawn, source, found) if _wants_text(request) else Print("none")
            page = _page(number, found.sheet, read, room)
            if read.replaces_old_layer:
                rewrites = tuple(old_layer.rewrites(source))
                old_layer.apply(pdf, source, rewrites)
                page = replace(page, rewrites=rewrites, notes=(*page.notes, "old-ocr-replaced"))
            pages.append(page)
        obstacles = pdfa.content_obstacles(pdf, smoothing_shows=coarse)
    return [replace(page, obstacles=obstacles) for page in pages]


def _drawable(part: BinaryIO, pdf: Pdf) -> pdfium.PdfDocument:
    """pdfium's view of the part, or of qpdf's repair of it where the two disagree."""
    try:
        document = pdfium.PdfDocument(part)
        if len(document) == len(pdf.pages):
            return document
        document.close()
    except pdfium.PdfiumError:
        pass
    return pdfium.PdfDocument(pdf_source.repaired(pdf))


def _load(document: pdfium.PdfDocument, index: int, number: int) -> pdfium.PdfPage:
    try:
        return document[index]
    except pdfium.PdfiumError:
        raise Refusal(Reason.DAMAGED, f"page {number} cannot be read") from None


def _page(number: int, sheet: Sheet, read: Print, room: float = math.inf) -> RenderedPage:
    upright = sheet.turned(read.rotation)
    if read.rotation:
        read = read.moved(geometry.turn(read.rotation, *sheet.size))
    width, height = (round(side, 3) for side in upright.size)
    record = ocr_output.PageRecord(
        number, read.origin, width, height, read.rotation, read.lines, read.unread, read.replaces_old_layer
    )
    return RenderedPage(
        ocr_line=ocr_output.encode(record),
        engine=read.engine,
        rotate=upright.rotation if read.rotation else None,
        layer=text_layer.deflated(read.lines, upright.to_display.inverse(), room) if read.lines else b"",
        layer_first=read.before_own_text,
        notes=("turned-upright",) if read.rotation else (),
    )
