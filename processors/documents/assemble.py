"""The assemble step: the source, or its bound images, with each page's text layer laid on."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from pikepdf import Array, Name, ObjectStreamMode, Page, Pdf, Stream

from scanledger.processors.contract import Assemble, Context
from scanledger.processors.documents import (
    active_content,
    annotation_text,
    binder,
    ocr_output,
    old_layer,
    pdf_source,
    pdfa,
    signatures,
    text_font,
)
from scanledger.processors.documents import rendered as rendered_pages
from scanledger.processors.documents.bounds import MEGABYTE
from scanledger.processors.documents.objects import instructions, listed, own_resources
from scanledger.schemas import media
from scanledger.schemas.results import Finding, Rendering


def assemble(
    source: BinaryIO, rendered: BinaryIO, pdf_out: BinaryIO, ocr_out: BinaryIO, request: Assemble
) -> Rendering:
    context = request.context
    engine, count, page_notes, obstacles = _summarise(rendered)
    header = ocr_output.Header(ocr_output.FORMAT, engine, context.profile_version, count)
    ocr_out.write(ocr_output.encode(header))
    ocr_out.writelines(page.ocr_line for page in rendered_pages.read(rendered))
    with _base(source, rendered) as base:
        obstacles = obstacles or document_obstacles(base, context)
        with pdf_source.opened(base, context.limits) as pdf:
            notes = clean(pdf, context)
            _lay_text(pdf, rendered, context)
            save(pdf, pdf_out, as_pdfa=not obstacles)
    findings: dict[str, list[int]] = {**page_notes, **{code: [] for code in [*notes, *obstacles]}}
    return Rendering(
        engine=engine,
        conformance="pdf" if obstacles else "pdf/a-2b",
        notes=tuple(Finding(code, tuple(pages)) for code, pages in findings.items()),
    )


def _summarise(rendered: BinaryIO) -> tuple[str, int, dict[str, list[int]], list[str]]:
    engines, count, notes, obstacles = set(), 0, defaultdict(list), set[str]()
    for count, page in enumerate(rendered_pages.read(rendered), 1):
        engines.add(page.engine)
        obstacles.update(page.obstacles)
        for code in page.notes:
            notes[code].append(count)
    engine = ", ".join(sorted(engines - {""})) or "none"
    return engine, count, notes, sorted(obstacles)


@contextmanager
def _base(source: BinaryIO, rendered: BinaryIO) -> Iterator[BinaryIO]:
    source.seek(0)
    if media.sniff(source.read(media.HEAD_BYTES)) == media.PDF:
        yield source
        return
    with SpooledTemporaryFile(4 * MEGABYTE) as spool:  # past that size, an unlinked file
        bound = cast(BinaryIO, spool)
        binder.bind((list(page.objects) for page in rendered_pages.read(rendered)), bound)
        yield bound


def document_obstacles(base: BinaryIO, context: Context) -> list[str]:
    with pdf_source.opened(base, context.limits) as pdf:
        if any(note.endswith("-kept") for note in clean(pdf, context)):
            return ["pdfa-active-content"]
        return sorted(pdfa.document_obstacles(pdf))


def clean(pdf: Pdf, context: Context) -> list[str]:
    notes = active_content.apply(pdf, context.profile.active_content)
    if signatures.remove(pdf):
        notes.append("signatures-left-out")
    if pdf.is_encrypted:
        notes.append("encryption-left-out")
    return notes


def _lay_text(pdf: Pdf, rendered: BinaryIO, context: Context) -> None:
    if "ocr" not in context.profile.renditions:
        return
    annotation_text.clear(pdf)
    font = text_font.Typeface(pdf)
    for page, result in zip(pdf.pages, rendered_pages.read(rendered), strict=True):
        if result.rotate is not None:
            page.obj.Rotate = result.rotate
        old_layer.apply(pdf, page, result.rewrites)
        if result.layer:
            for name, variant in font.fonts_for(zlib.decompress(result.layer)).items():
                own_resources(page, "/Font")[name] = variant
        layer = [_deflated(pdf, result.layer)] if result.layer else []
        said = annotation_text.shadows(pdf, page, font)
        extra = [_deflated(pdf, zlib.compress(said))] if said else []
        _surround(pdf, page, *((layer, extra) if result.layer_first else ([], layer + extra)))


def _deflated(pdf: Pdf, data: bytes) -> Stream:
    return pdf.make_stream(data, Filter=Name.FlateDecode)


def _surround(pdf: Pdf, page: Page, before: list[Stream], after: list[Stream]) -> None:
    """The page's own streams stay as they are. What follows them must not inherit their state."""
    own = [stream for stream in listed(page.obj, "/Contents") if isinstance(stream, Stream)]
    if after and not _is_balanced(page):  # then nothing can restore the state
        before, after = before + after, []
    if after:
        own = [pdf.make_stream(b"q\n"), *own, pdf.make_stream(b"\nQ\n")]
    if before or after:
        page.obj.Contents = Array([*before, *own, *after])


def _is_balanced(page: Page) -> bool:
    try:
        steps = instructions(page, "q Q")
    except pdf_source.COMPLAINTS:
        return False
    depths = [0, *accumulate(1 if str(step.operator) == "q" else -1 for step in steps)]
    return min(depths) == depths[-1] == 0


def save(pdf: Pdf, out: BinaryIO, as_pdfa: bool) -> None:
    """The same document always gives the same bytes."""
    options: dict[str, Any] = {"object_stream_mode": ObjectStreamMode.generate, "fix_metadata_version": False}
    if as_pdfa:
        pdfa.prepare(pdf)
        options = pdfa.save_options()
    else:
        pdfa.withdraw_claim(pdf)
    options["deterministic_id"] = True
    pdf.save(out, **options)
