"""The steps of a bundle: binding pages of promoted copies into a new source, and finishing that as a copy."""

from contextlib import ExitStack
from itertools import count
from typing import BinaryIO

from msgspec.structs import replace
from pikepdf import ObjectStreamMode, Pdf

from scanledger.processors.contract import Bind, Finish
from scanledger.processors.documents import ocr_output, pdf_source, pdfa
from scanledger.processors.documents.assemble import save
from scanledger.schemas.results import Finding, Rendering


def bind(pdf_out: BinaryIO, ocr_out: BinaryIO, *inputs: BinaryIO, request: Bind) -> None:
    """The same excerpts always give the same bytes."""
    context, pdfs, ocrs, numbers = request.context, inputs[::2], inputs[1::2], count(1)
    engines = sorted({ocr_output.read_header(ocr).engine for ocr in ocrs} - {"none"}) or ["none"]
    total = sum(pages.last - pages.first + 1 for _, pages in request.excerpts)
    header = ocr_output.Header(ocr_output.FORMAT, ", ".join(engines), context.profile_version, total)
    ocr_out.write(ocr_output.encode(header))
    with Pdf.new() as bundle, ExitStack() as stack:
        sources = [stack.enter_context(pdf_source.opened(pdf, context.limits)) for pdf in pdfs]
        for index, pages in request.excerpts:
            bundle.add_pages_from(sources[index], range(pages.first - 1, pages.last))
            for record in ocr_output.read_pages(ocrs[index], pages):
                # These pages are upright already, and their invisible text is the one that was read.
                reused = replace(
                    record, page=next(numbers), rotation=0, replaced_layer=record.text in ("ocr", "mixed")
                )
                ocr_out.write(ocr_output.encode(reused))
        bundle.save(pdf_out, deterministic_id=True, object_stream_mode=ObjectStreamMode.generate)


def finish(source: BinaryIO, ocr: BinaryIO, pdf_out: BinaryIO, request: Finish) -> Rendering:
    limits = request.context.limits
    with pdf_source.opened(source, limits) as pdf:
        obstacles = sorted(pdfa.document_obstacles(pdf))
    with pdf_source.opened(source, limits) as pdf:
        obstacles = obstacles or list(pdfa.content_obstacles(pdf, smoothing_shows=True))
    with pdf_source.opened(source, limits) as pdf:
        save(pdf, pdf_out, as_pdfa=not obstacles)
    notes = tuple(map(Finding, ["ocr-reused", *obstacles]))
    return Rendering(ocr_output.read_header(ocr).engine, "pdf" if obstacles else "pdf/a-2b", notes)
