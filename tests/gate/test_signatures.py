"""Integrity, coverage and trust are recorded apart, and the copy never looks signed."""

import io
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from asn1crypto import keys
from asn1crypto import x509 as asn1_x509
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from gate.tools import born_digital, edited, failed, gate, notes
from pyhanko.pdf_utils import generic
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign import signers
from pyhanko_certvalidator.registry import SimpleCertificateStore

from scanledger.schemas.checks import Check, Note

LETTER = born_digital(["We accept the claim of 412.50 EUR."])


class Seal:
    def __init__(self, name):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        valid = now - timedelta(days=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, *valid)
        builder = builder.add_extension(x509.KeyUsage(True, *[False] * 8), critical=True)
        certificate = builder.sign(key, hashes.SHA256())
        self.pem = certificate.public_bytes(Encoding.PEM).decode()
        self._signer = signers.SimpleSigner(
            asn1_x509.Certificate.load(certificate.public_bytes(Encoding.DER)),
            keys.PrivateKeyInfo.load(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())),
            SimpleCertificateStore(),
        )

    def sign(self, content, field="Approval"):
        writer = IncrementalPdfFileWriter(io.BytesIO(content))
        details = signers.PdfSignatureMetadata(field_name=field, reason="Approved")
        return signers.sign_pdf(writer, details, self._signer).getvalue()


CARRIER, STRANGER = Seal("Carrier seal"), Seal("Other seal")
SIGNED = CARRIER.sign(LETTER)


def facts(result):
    return [(one.integrity, one.coverage, one.trust) for one in result.evidence.signatures]


@pytest.mark.parametrize(
    ("roots", "trust"), [([], "no-roots"), ([STRANGER], "untrusted"), ([CARRIER], "trusted")]
)
def test_trust_comes_only_from_the_profiles_roots_and_fails_nothing(roots, trust):
    result = gate(SIGNED, trust_roots=tuple(root.pem for root in roots))
    assert facts(result) == [("intact", "whole-file", trust)]
    assert (failed(result), notes(result)) == ({}, {Note.SIGNED: ()})
    assert "Carrier seal" in result.evidence.signatures[0].signer


def test_a_changed_byte_breaks_integrity():
    result = gate(SIGNED.replace(b"(Approved)", b"(Declined)"))
    assert facts(result) == [("broken", "whole-file", "no-roots")]
    assert failed(result) == {Check.SIGNATURE_BROKEN: ()}


def test_a_second_signature_is_a_permitted_change():
    result = gate(STRANGER.sign(SIGNED, "Witness"), trust_roots=(CARRIER.pem,), require_signature=True)
    assert facts(result) == [("intact", "earlier-revision", "trusted"), ("intact", "whole-file", "untrusted")]
    assert (failed(result), notes(result)) == ({}, {Note.SIGNED: ()})


def test_a_page_changed_after_signing_is_noted_and_no_longer_vouched_for():
    writer, out = IncrementalPdfFileWriter(io.BytesIO(SIGNED)), io.BytesIO()
    writer.add_stream_to_page(0, writer.add_object(generic.StreamObject(stream_data=b"50 50 20 20 re f")))
    writer.write(out)
    result = gate(out.getvalue(), trust_roots=(CARRIER.pem,), require_signature=True)
    assert facts(result) == [("intact", "earlier-revision", "trusted")]
    assert Note.CHANGED_AFTER_SIGNING in notes(result)
    assert failed(result) == {Check.SIGNATURE_REQUIRED: ()}


@pytest.mark.parametrize("source", [LETTER, STRANGER.sign(LETTER)], ids=["unsigned", "stranger"])
def test_a_profile_may_require_a_trusted_signature(source):
    result = gate(source, trust_roots=(CARRIER.pem,), require_signature=True)
    assert failed(result) == {Check.SIGNATURE_REQUIRED: ()}


def test_a_copy_that_keeps_the_signature_is_held_back():
    assert failed(gate(SIGNED, output=edited(SIGNED, lambda pdf: None))) == {Check.COPY_LOOKS_SIGNED: ()}


def test_signers_are_never_logged(caplog):
    caplog.set_level("DEBUG")
    gate(SIGNED, trust_roots=(STRANGER.pem,))
    assert "Carrier" not in caplog.text


def test_the_gate_loads_neither_pyhanko_nor_the_code_that_makes_copies():
    script = "import sys; from scanledger.processors.gate import pages, verdict; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    makers = ("pyhanko", "scanledger.processors.documents.", "scanledger.processors.ocr.")
    shared = {"scanledger.processors.documents.ocr_output", "scanledger.processors.ocr.reading"}
    assert {name for name in loaded if name.startswith(makers)} == shared
