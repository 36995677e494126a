"""The validate step: refuse what cannot be archived whole, and cut the rest into parts."""

import io
from typing import BinaryIO

from scanledger.processors.contract import Context, Part, Validate, Validation
from scanledger.processors.documents import (
    active_content,
    bounds,
    frames,
    metadata,
    pdf_forms,
    pdf_parts,
    pdf_source,
    pdf_streams,
)
from scanledger.schemas import media
from scanledger.schemas.reasons import Reason, Refusal


def validate(source: BinaryIO, parts_out: BinaryIO, request: Validate) -> Validation:
    context = request.context
    bounds.check_size(source.seek(0, io.SEEK_END), context.limits)
    source.seek(0)
    media_type = media.sniff(source.read(media.HEAD_BYTES))
    if media_type is None:
        raise Refusal(Reason.NOT_A_DOCUMENT, "the first bytes are those of no supported type")
    metadata.check(request.metadata, context.profile)
    if media_type == media.PDF:
        parts = _pdf_parts(source, parts_out, context)
    else:
        parts = frames.write_parts(source, media_type, parts_out, context.limits)
    public = metadata.public_fields(request.metadata, context.profile)
    return Validation(media_type, parts[-1].pages.last, tuple(parts), public)


def _pdf_parts(source: BinaryIO, parts_out: BinaryIO, context: Context) -> list[Part]:
    pdf_source.check_ending(source)
    with pdf_source.opened(source, context.limits) as pdf:
        bounds.check_pages(len(pdf.pages), context.limits)
        pdf_streams.check(pdf, context.limits)
        pdf_source.check_pages(pdf, context.limits)
        pdf_forms.check(pdf, context.limits)
        active_content.check(pdf, context.profile.active_content)
        ranges = pdf_parts.plan(pdf)
    source.seek(0)
    # Anything may precede a PDF's header, and render would take this for a row of unchecked images.
    if len(ranges) == 1 and source.read(len(frames.PART_MAGIC)) != frames.PART_MAGIC:
        return [Part(ranges[0], 0)]
    return pdf_parts.write(source, ranges, parts_out, context.limits)
