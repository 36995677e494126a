"""The gate can fail: each test damages a real copy that passes when whole."""

import random

import pikepdf
import pytest
from gate import damage
from gate.tools import born_digital, edited, failed, gate, with_field
from msgspec.structs import replace

from scanledger.corpus import examination, texts
from scanledger.corpus.drawing import encode, scan, scanned, sheet
from scanledger.schemas.checks import ADVICE, UNWAIVABLE, Check

SIZE = (4.5, 3.0)
CLAIMS = [texts.claim(seed) for seed in range(3)]


@pytest.fixture(scope="module", params=["PDF", "TIFF"])
def scans(request):
    return encode([scan(lines, size=SIZE) for lines in CLAIMS], request.param)


@pytest.fixture(scope="module")
def letters():
    return born_digital(*CLAIMS, signed=True)


def test_whole_copies_pass(scans, letters):
    assert failed(gate(scans)) == failed(gate(letters)) == {}


@pytest.mark.parametrize("index", [0, 1, 2])
def test_a_dropped_page_is_named_and_cannot_be_waived(scans, index):
    worst = gate(scans, lambda pdf: damage.drop(pdf, index)).evidence.verdict.failed[0]
    assert (worst.code, worst.pages) == (Check.MISSING_PAGES, (index + 1,))
    assert worst.code in UNWAIVABLE


def test_a_page_replaced_by_another_is_missing_though_the_count_is_right(scans):
    assert failed(gate(scans, lambda pdf: damage.repeat(pdf, 0, in_place_of=1)))[Check.MISSING_PAGES] == (2,)


def test_a_copy_that_does_not_open_misses_every_page(scans):
    assert failed(gate(scans, output=b"%PDF-1.7 and no more")) == {Check.MISSING_PAGES: (1, 2, 3)}


def test_an_added_page_is_caught(scans):
    assert failed(gate(scans, lambda pdf: pdf.add_blank_page())) == {Check.EXTRA_PAGES: ()}


def test_swapped_pages_say_which_source_page_they_show(scans):
    result = gate(scans, lambda pdf: damage.swap(pdf, 0, 2))
    assert failed(result) == {Check.PAGES_OUT_OF_ORDER: (1, 3)}
    assert [page.shows_source_page for page in result.evidence.pages] == [3, None, 1]


@pytest.mark.parametrize("kind", ["PDF", "TIFF", "born-digital"])
def test_swapped_pages_are_caught_when_they_differ_by_one_digit(kind):
    twins = [[*CLAIMS[0], f"Crate {digit} of 9"] for digit in (3, 8)]
    pages = [scan(lines, size=(8.27, 11.69), points=9) for lines in twins]
    source = born_digital(*twins) if kind == "born-digital" else encode(pages, kind)
    # With no text layer, the pictures alone must tell them apart.
    assert failed(gate(source, renditions=("original",))) == {}
    result = gate(source, lambda pdf: damage.swap(pdf, 0, 1), renditions=("original",))
    assert list(failed(result).values()) == [(1, 2)]


@pytest.mark.parametrize(
    ("harm", "check"),
    [
        (lambda pdf: damage.blank(pdf, 1), Check.PAGE_BLANKED),
        (lambda pdf: damage.crop(pdf, 1), Check.PAGE_RESIZED),
        (lambda pdf: damage.draw_through(pdf, 1, b"0 0 180 900 re W n\n"), Check.PAGE_DIFFERS),
        (lambda pdf: damage.draw_through(pdf, 1, b"1 0 0 1 3 0 cm\n"), Check.PAGE_DIFFERS),
        (lambda pdf: damage.turn(pdf, 1, 90), Check.PAGE_ROTATED),
        (lambda pdf: damage.turn(pdf, 1, 180), Check.PAGE_ROTATED),
    ],
    ids=["blank", "cropped", "clipped", "shifted", "sideways", "upside-down"],
)
def test_a_page_that_looks_different_fails_alone(scans, letters, harm, check):
    for source in (scans, letters):
        result = failed(gate(source, harm))
        assert next(iter(result)) == check
        assert set(result.values()) == {(2,)}


def test_a_missing_signature_picture_is_caught_and_marked(letters):
    result = gate(letters, lambda pdf: damage.lose_pictures(pdf, 2))
    assert failed(result)[Check.PAGE_DIFFERS] == (3,)
    areas = result.evidence.pages[2].failed[0].areas
    assert areas
    assert all(
        left > 0.1 and top > 0.7 and right < 0.42 and bottom < 0.81 for left, top, right, bottom in areas
    )


def test_a_signature_wiped_from_a_scan_is_caught():
    source = examination.signature_on_last_page().content
    result = gate(source, lambda pdf: damage.paint_over(pdf, 1, (0.1, 0.25, 0.4, 0.33)))
    assert failed(result)[Check.PAGE_DIFFERS] == (2,)


def test_a_line_wiped_from_faint_thermal_print_is_caught():
    source = examination.faint_thermal().content
    result = gate(source, lambda pdf: damage.paint_over(pdf, 0, (0.07, 0.56, 0.7, 0.62), grey=0.925))
    assert Check.PAGE_DIFFERS in failed(result)


def test_lost_colour_is_caught():
    def paint(colour):
        return lambda pdf: pdf.pages[0].contents_add(colour + b" 40 40 60 20 re f")

    source = edited(born_digital(CLAIMS[0]), paint(b"1 0 0 rg"))
    assert failed(gate(source, paint(b"0.3 g"))) == {Check.PAGE_DIFFERS: (1,)}


def test_a_lost_form_value_is_caught():
    def lose_value(pdf):
        (field,) = pdf.pages[0].Annots
        field.V = ""
        field.AP.N.write(b"")

    form = with_field(born_digital(CLAIMS[0]), "412.50")
    assert failed(gate(form)) == {}
    assert "412.50" in gate(form).text
    assert failed(gate(form, lose_value)) == {Check.PAGE_DIFFERS: (1,)}


@pytest.mark.parametrize(
    ("harm", "check"),
    [
        (lambda pdf: damage.respell(pdf, 1, lambda word: word[::-1]), Check.TEXT_ALTERED),
        (lambda pdf: damage.respell(pdf, 1, lambda word: word.replace("EUR", "FUR")), Check.TEXT_ALTERED),
        (lambda pdf: damage.shuffle_words(pdf, 1), Check.TEXT_ALTERED),
        (lambda pdf: damage.shift_text(pdf, 1, 40), Check.TEXT_ALTERED),
        (lambda pdf: damage.lose_text(pdf, 1), Check.TEXT_MISSING),
        (lambda pdf: damage.double_text(pdf, 1), Check.TEXT_DOUBLED),
    ],
    ids=["scrambled", "one-letter", "shuffled", "shifted", "missing", "doubled"],
)
def test_a_damaged_text_layer_fails_its_page_alone(scans, harm, check):
    result = failed(gate(scans, harm))
    assert check in result
    assert set(result.values()) == {(2,)}


def test_text_on_the_wrong_page_fails_both_pages(scans):
    assert failed(gate(scans, lambda pdf: damage.swap_text(pdf, 0, 1)))[Check.TEXT_ALTERED] == (1, 2)


def test_born_digital_text_must_still_copy_as_it_did(letters):
    def remap(pdf):
        cmap = (
            b"begincmap 1 begincodespacerange <00> <ff> endcodespacerange 1 beginbfchar <65> <0078> endbfchar"
        )
        for font in pdf.pages[0].Resources.Font.values():
            font.ToUnicode = pikepdf.Stream(pdf, cmap + b" endcmap")

    assert failed(gate(letters, remap)) == {Check.TEXT_ALTERED: (1, 2, 3)}


def test_print_is_found_though_the_engine_claims_there_is_none(scans):
    def nothing_read(records):
        return [replace(record, lines=()) if record.page == 2 else record for record in records]

    result = gate(scans, lambda pdf: damage.lose_text(pdf, 1), misread=nothing_read)
    assert failed(result) == {Check.TEXT_MISSING: (2,)}
    assert result.evidence.pages[1].text.coverage == 0


def test_another_pages_words_are_caught_though_the_engine_agrees_and_the_lines_match():
    def prose(seed):
        rng = random.Random(seed)
        return [
            " ".join(rng.choices(texts.GOODS + texts.FAULTS + ("at", "the"), k=9))[:50].strip()
            for _ in range(10)
        ]

    def exchanged(records):
        return [replace(record, page=page) for page, record in enumerate(reversed(records), 1)]

    source = encode([scanned(sheet(prose(seed), size=SIZE), skew=0) for seed in (1, 2)], "PDF")
    assert failed(gate(source)) == {}
    result = gate(source, lambda pdf: damage.swap_text(pdf, 0, 1), misread=exchanged)
    assert failed(result) == {Check.TEXT_MISPLACED: (1, 2)}


def test_readings_joined_in_the_wrong_order_are_caught_on_pages_that_look_alike():
    source = encode([scan([*CLAIMS[0][:3], f"Crate {digit}"], size=SIZE) for digit in (3, 8)], "PDF")
    result = gate(source, lambda pdf: damage.swap_text(pdf, 0, 1), misread=reversed)
    assert failed(result) == {Check.TEXT_MISPLACED: (1, 2)}


def test_a_page_left_sideways_is_caught_though_the_engine_agrees():
    def unturned(records):
        def back(quad, width):
            return tuple(n for x, y in zip(quad[::2], quad[1::2], strict=True) for n in (y, width - x))

        (record,) = records
        lines = [
            replace(line, words=[replace(word, quad=back(word.quad, record.width)) for word in line.words])
            for line in record.lines
        ]
        return [replace(record, rotation=0, width=record.height, height=record.width, lines=lines)]

    source = encode([scan(CLAIMS[0], size=SIZE).rotate(90, expand=True)], "PDF")
    assert failed(gate(source)) == {}
    assert failed(gate(source, lambda pdf: damage.turn(pdf, 0, -90), misread=unturned)) == {
        Check.PAGE_ROTATED: (1,)
    }


def test_every_check_tells_the_reviewer_what_to_do():
    assert set(ADVICE) == set(Check)
