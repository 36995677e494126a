"""The gate's second step: joins the ranges, checks the document as a whole, and writes the evidence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import msgspec

from scanledger.processors.contract import Judge
from scanledger.processors.gate import fields, forms, order, pdfs
from scanledger.processors.gate.evidence import (
    FORMAT,
    VERSION,
    CheckedPage,
    Evidence,
    PageEvidence,
    Signature,
)
from scanledger.processors.gate.sources import PdfSource, open_source
from scanledger.schemas.checks import Check, Note
from scanledger.schemas.results import Finding, GateSummary

Code = Check | Note


def judge(
    source: BinaryIO,
    pdf: BinaryIO,
    checked: BinaryIO,
    evidence_out: BinaryIO,
    text_out: BinaryIO,
    request: Judge,
) -> GateSummary:
    profile = request.context.profile
    with open_source(source) as original, pdfs.open_output(pdf) as output:
        source_pages, output_pages, is_pdf = original.pages, len(output), isinstance(original, PdfSource)
    sequence = order.Sequence(_read(checked))
    _require_every_page(sequence.numbers, min(source_pages, output_pages))
    form = forms.inspect(source) if is_pdf else forms.Form()
    signatures = _signatures(source, profile.trust_roots) if form.signed else ()
    found = fields.find(profile.required_fields, request.metadata, _read(checked), source_pages)
    declared = request.metadata.get(profile.page_count_field)
    expected = _count(declared)
    is_copy = request.output_sha256 != request.source_sha256
    whole: dict[Code, bool] = {
        Check.MISSING_PAGES: output_pages < source_pages,
        Check.EXTRA_PAGES: output_pages > source_pages,
        Check.DYNAMIC_FORM: form.dynamic,
        Check.COPY_LOOKS_SIGNED: form.signed and is_copy and forms.inspect(pdf).signed,
        Check.UNEXPECTED_PAGE_COUNT: declared is not None and expected != source_pages,
        Check.FIELD_MISSING: any(field.found_in is None for field in found),
        Check.SIGNATURE_BROKEN: any(signature.integrity == "broken" for signature in signatures),
        Check.SIGNATURE_REQUIRED: profile.require_signature and not any(map(_vouches, signatures)),
        Note.SIGNED: form.signed,
        Note.CHANGED_AFTER_SIGNING: any(signature.later_changes == "other" for signature in signatures),
    }
    summary = _summarise([code for code, holds in whole.items() if holds], _pages(checked, sequence))
    identity = (FORMAT, request.source_sha256, request.output_sha256, request.context.profile_version)
    counts = (source_pages, output_pages, expected)
    evidence = Evidence(*identity, profile.thresholds, summary, request.rendering, *counts, found, signatures)
    _write_evidence(evidence_out, evidence, _pages(checked, sequence))
    _write_joined(text_out, b"\f", (page.text.encode() for page in _read(checked)))
    text_out.flush()
    return summary


def _read(checked: BinaryIO) -> Iterator[CheckedPage]:
    checked.seek(0)
    return map(msgspec.json.Decoder(CheckedPage).decode, checked)


def _pages(checked: BinaryIO, sequence: order.Sequence) -> Iterator[PageEvidence]:
    return (sequence.annotate(page.evidence) for page in _read(checked))


def _require_every_page(numbers: list[int], pages: int) -> None:
    if len(numbers) < pages or numbers != list(range(1, len(numbers) + 1)):
        raise ValueError(f"The checked ranges do not hold each of {pages} pages once and in order")


def _signatures(source: BinaryIO, trust_roots: tuple[str, ...]) -> tuple[Signature, ...]:
    from scanledger.processors.gate.signatures import verify

    return verify(source, trust_roots)


def _vouches(signature: Signature) -> bool:
    sound = (signature.kind, signature.integrity, signature.trust) == ("signature", "intact", "trusted")
    return sound and signature.coverage != "partial" and signature.later_changes in ("none", "permitted")


def _count(declared: object) -> int | None:
    try:
        return msgspec.convert(declared, int, strict=False)
    except msgspec.ValidationError:
        return None


def _summarise(whole: list[Code], pages: Iterable[PageEvidence]) -> GateSummary:
    where: defaultdict[str, list[int]] = defaultdict(list, {code: [] for code in whole})
    words = 0
    for page in pages:
        words += page.text.words if page.text else 0
        for code in {*page.notes, *(fault.code for fault in page.failed)}:
            where[code].append(page.page)
    failed, notes = (
        tuple(Finding(code.value, tuple(where[code])) for code in codes if code in where)
        for codes in (list(Check), list(Note))
    )
    return GateSummary(VERSION, failed, notes, words)


def _write_evidence(out: BinaryIO, evidence: Evidence, pages: Iterable[PageEvidence]) -> None:
    """The pages go one at a time into the empty list that ends the JSON."""
    out.write(msgspec.json.encode(evidence).removesuffix(b"]}"))
    _write_joined(out, b",\n", map(msgspec.json.encode, pages))
    out.write(b"]}\n")
    out.flush()


def _write_joined(out: BinaryIO, separator: bytes, items: Iterable[bytes]) -> None:
    for index, item in enumerate(items):
        out.write(separator + item if index else item)
