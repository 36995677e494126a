"""Checks a source's digital signatures, with no network. Slow to import, so only signed sources load it."""

import logging
from collections.abc import Sequence
from typing import BinaryIO

from pyhanko.keys import load_certs_from_pemder_data
from pyhanko.pdf_utils import generic
from pyhanko.pdf_utils.reader import PdfFileReader
from pyhanko.sign.diff_analysis import ModificationLevel
from pyhanko.sign.fields import enumerate_sig_fields
from pyhanko.sign.validation import (
    EmbeddedPdfSignature,
    SignatureCoverageLevel,
    validate_pdf_signature,
    validate_pdf_timestamp,
)
from pyhanko.sign.validation.settings import KeyUsageConstraints
from pyhanko.sign.validation.status import DocumentTimestampStatus, PdfSignatureStatus
from pyhanko_certvalidator import ValidationContext

from scanledger.processors.gate.evidence import Coverage, LaterChanges, Signature

for _library in ("pyhanko", "pyhanko_certvalidator"):  # Their warnings name the signers.
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)

Status = PdfSignatureStatus | DocumentTimestampStatus
COVERAGE: dict[SignatureCoverageLevel | None, Coverage] = {
    SignatureCoverageLevel.ENTIRE_FILE: "whole-file",
    SignatureCoverageLevel.ENTIRE_REVISION: "earlier-revision",
}
CHANGES: dict[ModificationLevel | None, LaterChanges] = {
    ModificationLevel.NONE: "none",
    ModificationLevel.OTHER: "other",
    None: "unknown",
}
SIGNING = KeyUsageConstraints(key_usage={"digital_signature", "non_repudiation"})


def verify(source: BinaryIO, trust_roots: Sequence[str]) -> tuple[Signature, ...]:
    roots = [root for pem in trust_roots for root in load_certs_from_pemder_data(pem.strip().encode())]
    # An empty list trusts nobody, where None would trust the machine's own roots.
    context = ValidationContext(trust_roots=roots, allow_fetching=False)
    source.seek(0)
    try:
        reader = PdfFileReader(source, strict=False)
        if reader.encrypted:
            reader.decrypt("")
        fields = list(enumerate_sig_fields(reader, filled_status=True))
    except Exception:  # pyHanko raises errors of many types at a malformed file.
        fields = []
    checked = tuple(_verify(reader, name, field, context, bool(roots)) for name, _, field in fields)
    return checked or (Signature("", "unverifiable"),)


def _verify(
    reader: PdfFileReader,
    name: str,
    field: generic.DictionaryObject,
    context: ValidationContext,
    has_roots: bool,
) -> Signature:
    try:
        signature = EmbeddedPdfSignature(reader, field, name)
        status = _validate(signature, context)
    except Exception:
        return Signature(str(name), "unverifiable")
    permitted = isinstance(status, DocumentTimestampStatus) or status.docmdp_ok is not False
    trusted = status.trust_problem_indic is None and status.validation_path is not None
    return Signature(
        field=str(name),
        integrity="intact" if status.intact and status.valid else "broken",
        coverage=COVERAGE.get(status.coverage, "partial"),
        trust="no-roots" if not has_roots else "trusted" if trusted else "untrusted",
        later_changes=CHANGES.get(status.modification_level, "permitted") if permitted else "other",
        kind="timestamp" if isinstance(status, DocumentTimestampStatus) else "signature",
        signer=status.signing_cert.subject.human_friendly,
        certificate_sha256=status.signing_cert.sha256.hex(),
        claimed_time=signature.self_reported_timestamp,
    )


def _validate(signature: EmbeddedPdfSignature, context: ValidationContext) -> Status:
    if signature.sig_object_type == "/DocTimeStamp":
        return validate_pdf_timestamp(signature, context)
    return validate_pdf_signature(signature, context, context, key_usage_settings=SIGNING)
