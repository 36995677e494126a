"""What is asked of the document as a whole, and what the evidence holds."""

import hashlib

import pikepdf
import pytest
from gate.tools import born_digital, copy_of, edited, failed, gate, verified
from msgspec.structs import replace

from scanledger.corpus import marks, pipeline, texts
from scanledger.corpus.drawing import encode, scan, scanned, sheet
from scanledger.processors.contract import gate_ranges
from scanledger.processors.gate.evidence import FORMAT
from scanledger.processors.steps import CHECK
from scanledger.schemas.checks import Check
from scanledger.schemas.profile import RequiredField
from scanledger.schemas.reasons import Reason, Refusal

INVOICE = born_digital(["Invoice INV-10423", "Müller Logistik", "Total 112.50 EUR"], ["Paid on 2026-03-01"])


def field_of(source, field, **metadata):
    result = gate(source, required_fields=(field,), metadata=metadata)
    (evidence,) = result.evidence.fields
    assert failed(result) == ({} if evidence.found_in else {Check.FIELD_MISSING: ()})
    return evidence


@pytest.mark.parametrize("value", ["INV-10423", "inv - 10423", "MÜLLER  logistik", "112.50", 112.5, 10423])
def test_a_submitted_value_is_found_whatever_its_case_and_spacing(value):
    assert field_of(INVOICE, RequiredField("n", metadata="n"), n=value).page == 1


@pytest.mark.parametrize(
    "value", ["INV-1042", "12.50", "112", "50", "11250", "Muller", ".*", "", None, ["EUR"]]
)
def test_a_submitted_value_is_not_found_inside_a_longer_one_nor_as_a_pattern(value):
    assert field_of(INVOICE, RequiredField("n", metadata="n"), n=value).found_in is None


@pytest.mark.parametrize(("page", "found"), [(None, 2), (2, 2), (-1, 2), (1, None), (3, None)])
def test_a_pattern_must_be_on_the_page_that_the_profile_names(page, found):
    assert field_of(INVOICE, RequiredField("date", pattern=r"\d{4}-\d\d-\d\d", page=page)).page == found


@pytest.mark.parametrize(
    ("symbology", "module"), [("Code128", 2), ("Code39", 4), ("QRCode", 5), ("DataMatrix", 9)]
)
def test_a_barcode_satisfies_a_field_and_is_located(symbology, module):
    paper = sheet(["Delivery note"], size=(5, 3))
    marks.print_barcode(paper, "BOL-7781", (60, 300), symbology=symbology, module=module)
    source = encode([scanned(paper, skew=2)], "JPEG")
    assert field_of(source, RequiredField("n", metadata="n"), n="BOL-7781").found_in == "barcode"
    (code,) = gate(source).evidence.pages[0].barcodes
    assert 0.45 < code.box[1] < code.box[3] < 0.95


@pytest.mark.parametrize(
    ("declared", "passes"), [(2, True), ("2", True), (None, True), (3, False), ("two", False)]
)
def test_the_declared_page_count_must_match(declared, passes):
    result = gate(INVOICE, metadata={"sheets": declared}, page_count_field="sheets")
    assert failed(result) == ({} if passes else {Check.UNEXPECTED_PAGE_COUNT: ()})


def test_dynamic_xfa_goes_to_review():
    def make_dynamic(pdf):
        pdf.Root.AcroForm = pikepdf.Dictionary(Fields=[], XFA=pdf.make_stream(b"<xdp:xdp/>"))
        pdf.Root.NeedsRendering = True

    assert failed(gate(edited(INVOICE, make_dynamic))) == {Check.DYNAMIC_FORM: ()}


def test_the_evidence_is_tied_to_both_digests_and_the_rendering():
    evidence, (pdf, _, _, rendering) = gate(INVOICE).evidence, copy_of(INVOICE, ("ocr",))
    assert (evidence.format, evidence.rendering) == (FORMAT, rendering)
    assert evidence.source_sha256 == hashlib.sha256(INVOICE).hexdigest()
    assert evidence.output_sha256 == hashlib.sha256(pdf).hexdigest()
    assert [page.text.words for page in evidence.pages] == [7, 3]
    assert evidence.verdict.words == 10


def test_doubtful_words_are_marked_on_the_page_as_it_is_displayed():
    def doubt_the_first_word(records):
        first, *others = records[0].lines
        first = replace(first, words=(replace(first.words[0], confidence=0.5), *first.words[1:]))
        return [replace(records[0], lines=(first, *others))]

    source = encode([scan(texts.claim(1, items=2), size=(6, 4)).rotate(90, expand=True)], "JPEG")
    (page,) = gate(source, misread=doubt_the_first_word).evidence.pages
    (word,) = page.text.doubtful
    assert (page.rotation, word.text) == (90, "Damage")
    assert word.box == pytest.approx((0.055, 0.09, 0.16, 0.135), abs=0.02)


def test_ranges_join_into_one_text_with_a_form_feed_between_pages():
    count = 22
    assert len(gate_ranges(count)) > 1
    result = gate(born_digital(*([f"Sheet {number}"] for number in range(count))))
    assert failed(result) == {}
    assert result.text.split("\f") == [f"Sheet {number}" for number in range(count)]


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_a_range_is_checked_alike_however_often_its_files_are_opened_again(kind, monkeypatch):
    source = encode([sheet([f"Sheet {number}"], size=(2, 1)) for number in range(3)], kind)
    at_once = gate(source, renditions=("original",))
    monkeypatch.setattr("scanledger.processors.gate.pages.PAGES_PER_OPENING", 1)
    assert gate(source, renditions=("original",)) == at_once
    assert (failed(at_once), len(at_once.evidence.pages)) == ({}, 3)


def test_there_is_no_verdict_on_pages_that_were_not_checked():
    class Unchecking(pipeline.InProcess):
        async def run(self, step, files, request):
            return None if step is CHECK else await super().run(step, files, request)

    with pytest.raises(ValueError, match="each of 2 pages"):
        verified(INVOICE, copy_of(INVOICE, ("ocr",)), runner=Unchecking())


def test_a_pdf_that_asks_to_be_rendered_from_xfa_goes_to_review_even_without_a_form():
    source = edited(INVOICE, lambda pdf: setattr(pdf.Root, "NeedsRendering", True))
    assert failed(gate(source)) == {Check.DYNAMIC_FORM: ()}


def test_a_source_that_the_gate_cannot_decode_goes_to_review():
    source = encode([scan(["Sheet"], size=(2, 1))], "PNG")
    copy = copy_of(source, ("original",))
    with pytest.raises(Refusal, match=Reason.UNUSUAL_CODEC):
        verified(source[:200], copy)
