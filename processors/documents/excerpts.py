"""The steps of a bundle: binding pages of promoted copies into a new source, and finishing that as a copy."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace
from pikepdf import ObjectStreamMode, Pdf

from scanledger.processors.contract import Bind, Bound, Finish
from scanledger.processors.documents import left_out, ocr_output, pdf_source, pdfa
from scanledger.processors.documents.assemble import clean, document_obstacles, save
from scanledger.processors.documents.bounds import MEGABYTE
from scanledger.processors.documents.objects import child, dictionaries
from scanledger.processors.documents.resources import Narrower
from scanledger.schemas.results import Finding, Pages, Rendering

# qpdf keeps every stream that it has copied in memory until the source is closed.
_BATCH_BYTES = 16 * MEGABYTE


class _Source(NamedTuple):
    pdf: Pdf
    narrower: Narrower
    engine: str
    records: Callable[[Pages], Iterator[ocr_output.PageRecord]]


def bind(pdf_out: BinaryIO, ocr_out: BinaryIO, sizes_out: BinaryIO, *inputs: BinaryIO, request: Bind) -> None:
    """The same excerpts always give the same bytes, whatever else is bound with them."""
    context, sizes = request.context, []
    with ExitStack() as stack:
        sources = []
        for file, ocr in zip(inputs[::2], inputs[1::2], strict=True):
            pdf = stack.enter_context(pdf_source.opened(file, context.limits))
            left_out.narrow_defaults(child(pdf.Root, "/AcroForm"))
            engine = ocr_output.read_header(ocr).engine
            sources.append(_Source(pdf, Narrower(pdf), engine, ocr_output.indexed(ocr)))
        for bundle in request.bundles:
            excerpts = [(sources[index], pages) for index, pages in bundle]
            pdf_start, ocr_start = pdf_out.tell(), ocr_out.tell()
            _bind_pages(excerpts, pdf_out)
            ocr_out.writelines(map(ocr_output.encode, _reused(excerpts, context.profile_version)))
            sizes.append(Bound(pdf_out.tell() - pdf_start, ocr_out.tell() - ocr_start))
            if pdf_out.tell() + ocr_out.tell() > _BATCH_BYTES:
                break
    sizes_out.write(msgspec.json.encode(sizes))


def _bind_pages(excerpts: list[tuple[_Source, Pages]], out: BinaryIO) -> None:
    chosen = []
    for source, pages in excerpts:  # before any is copied: one page can lead to a later one's annotations
        for page in source.pdf.pages[pages.first - 1 : pages.last]:
            source.narrower.keep_own(page)
            chosen.append(page)
    with Pdf.new() as bundle:
        for source, pages in excerpts:
            bundle.add_pages_from(source.pdf, range(pages.first - 1, pages.last))
        # With a form, a page gets a second copy of each annotation, while replies lead to the first.
        annotations = (one for page in chosen for one in dictionaries(page.obj, "/Annots"))
        left_out.cut(bundle, [bundle.copy_foreign(one) for one in annotations if one.is_indirect])
        # Object streams are filled in the order of copying, which what was cut would have a say in.
        bundle.save(
            out, min_version="1.5", deterministic_id=True, object_stream_mode=ObjectStreamMode.disable
        )


def _reused(
    excerpts: list[tuple[_Source, Pages]], profile_version: str
) -> Iterator[ocr_output.Header | ocr_output.PageRecord]:
    engines = sorted({source.engine for source, _ in excerpts} - {"none"}) or ["none"]
    total = sum(pages.last - pages.first + 1 for _, pages in excerpts)
    yield ocr_output.Header(ocr_output.FORMAT, ", ".join(engines), profile_version, total)
    records = (record for source, pages in excerpts for record in source.records(pages))
    for number, record in enumerate(records, 1):
        # These pages are upright already, and their invisible text is the one that was read.
        yield replace(record, page=number, rotation=0, replaced_layer=record.text in ("ocr", "mixed"))


def finish(source: BinaryIO, ocr: BinaryIO, pdf_out: BinaryIO, request: Finish) -> Rendering:
    context, limits = request.context, request.context.limits
    obstacles = document_obstacles(source, context)
    with pdf_source.opened(source, limits) as pdf:
        obstacles = obstacles or list(pdfa.content_obstacles(pdf, smoothing_shows=True))
    with pdf_source.opened(source, limits) as pdf:
        cleaned = clean(pdf, context)
        save(pdf, pdf_out, as_pdfa=not obstacles)
    notes = tuple(map(Finding, ["ocr-reused", *cleaned, *obstacles]))
    return Rendering(ocr_output.read_header(ocr).engine, "pdf" if obstacles else "pdf/a-2b", notes)
