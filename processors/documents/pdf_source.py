"""Opening a PDF source, and telling a slightly malformed file from one that has lost something."""

import io
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pikepdf
from pikepdf import Name, Page, Pdf, Stream

from scanledger.processors.documents import bounds
from scanledger.processors.documents.objects import child, instructions, listed
from scanledger.schemas.limits import Limits
from scanledger.schemas.reasons import Reason, Refusal

COMPLAINTS = (pikepdf.PikepdfError, UnicodeDecodeError)
"""The second is how a complaint arrives that quotes bytes which are not UTF-8."""

_OBJECT = re.compile(rb"\d[ \r\n]+\d+[ \r\n]+obj\b")
_PAGE_LOST = re.compile(r"non-dictionary object; ignoring|ignoring page|null page", re.IGNORECASE)


@contextmanager
def opened(file: BinaryIO, limits: Limits) -> Iterator[Pdf]:
    """qpdf's complaints, on opening or later, become refusals. They may quote the file, so none is kept."""
    ceiling = min(limits.decompressed_megabytes * bounds.MEGABYTE, 2**32 - 1)
    pikepdf.settings.set_qpdf_limits(flate_max_memory=ceiling, run_length_max_memory=ceiling)
    file.seek(0)
    try:
        with pikepdf.explicit_conversion(), pikepdf.open(file) as pdf:
            yield pdf
    except pikepdf.PasswordError:
        raise Refusal(Reason.PASSWORD_PROTECTED, "the PDF needs a password to open") from None
    except COMPLAINTS as error:
        raise _refusal(str(error), limits) from None


def _refusal(complaint: str, limits: Limits) -> Refusal:
    if "unsupported encryption" in complaint.lower():
        return Refusal(Reason.PASSWORD_PROTECTED, "the PDF needs a certificate or a plug-in to open")
    if "memory limit" in complaint:
        return bounds.inflation_refusal(limits)
    return Refusal(Reason.DAMAGED, "the structure of the PDF cannot be read")


def check_ending(file: BinaryIO) -> None:
    """A reader would rebuild a cut file from what is left, or fall back to an earlier revision."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"startxref")
        end = max(end, data.rfind(b"%%EOF", max(end, 0)))
        if end < 0 or _OBJECT.search(data, end):
            raise Refusal(Reason.TRUNCATED, "the PDF stops before its end marker")


def check_pages(pdf: Pdf, limits: Limits) -> None:
    warnings = "\n".join(map(str, pdf.get_warnings()))
    if "memory limit" in warnings:
        raise bounds.inflation_refusal(limits)
    if _PAGE_LOST.search(warnings):
        raise Refusal(Reason.DAMAGED, "the PDF lists a page that it does not hold")
    if not pdf.pages:
        raise Refusal(Reason.EMPTY, "the PDF has no pages")
    if "reconstruct" in warnings:
        for number, page in enumerate(pdf.pages, 1):
            if not _is_whole(page):
                raise Refusal(Reason.DAMAGED, f"page {number} refers to content that the PDF does not hold")


def _is_whole(page: Page) -> bool:
    contents = listed(page.obj, "/Contents")
    if not contents or not all(isinstance(stream, Stream) for stream in contents):
        return "/Contents" not in page.obj
    drawn = (step.operands for step in instructions(page, "Do"))
    held = child(page.obj, "/Resources", "/XObject")
    return all(
        isinstance(held.get(name), Stream) for names in drawn for name in names if isinstance(name, Name)
    )


def check_content(page: Page, number: int) -> None:
    """A viewer draws a broken content stream as far as it goes, and says nothing."""
    try:
        for stream in listed(page.obj, "/Contents"):
            if isinstance(stream, Stream):
                stream.get_stream_buffer(pikepdf.StreamDecodeLevel.specialized)
    except COMPLAINTS:
        raise Refusal(Reason.DAMAGED, f"the content of page {number} cannot be decoded") from None


def repaired(pdf: Pdf) -> bytes:
    out = io.BytesIO()
    pdf.save(out, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
    return out.getvalue()
