import io
import math

import pikepdf
import pytest
from documents.making import (
    LINES,
    WORDS,
    Copy,
    add_field,
    annotate,
    appearance,
    copy_of,
    edited,
    font_path,
    helvetica,
    look,
    paper,
    saved,
    scanned_pdf,
    typed_pdf,
    write_on,
)
from fontTools.pens.basePen import BasePen
from fontTools.ttLib import TTFont
from pikepdf import Matrix, Name
from PIL import Image

from scanledger.processors.documents import geometry, text_font, text_layer
from scanledger.processors.ocr import engine
from scanledger.processors.ocr.reading import Line, Word


@pytest.fixture
def readings(monkeypatch):
    """The shape of every image that reaches the engine."""
    shapes, read = [], engine.read
    monkeypatch.setattr(engine, "read", lambda image, *rest: shapes.append(image.shape) or read(image, *rest))
    return shapes


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(("lying", "rotate"), [(0, 0), (90, 0), (180, 0), (270, 0), (90, 90), (0, 270)])
def test_a_page_displays_upright_with_its_words_on_their_ink(kind, lying, rotate):
    source = scanned_pdf(paper().rotate(lying, expand=True), kind=kind)
    copy = copy_of(edited(source, lambda pdf: pdf.pages[0].rotate(rotate, relative=False)))
    assert copy.difference(paper()) < 2
    assert copy.words() == copy.poppler_words() == WORDS
    assert copy.ink_outside_words() < 0.03
    record = copy.records[0]
    assert (record.text, record.rotation) == ("ocr", (lying - rotate) % 360)
    assert record.lines[0].words[0].quad[:2] == pytest.approx((20, 28), abs=4)


def test_a_cropped_page_gets_only_the_words_that_show():
    def crop(pdf):
        pdf.pages[0].CropBox = [10, 78, 280, 140]

    copy = copy_of(edited(scanned_pdf(), crop))
    assert copy.words() == " ".join(LINES[1:]).split()
    assert copy.ink_outside_words() < 0.03


@pytest.mark.parametrize("degrees", [-7, -2, 2, 7])
def test_skew_stays_in_the_image_and_the_words_follow_it(degrees):
    skewed = paper().rotate(degrees, Image.Resampling.BICUBIC, fillcolor=255)
    copy = copy_of(saved(skewed, "PNG"))
    assert copy.difference(skewed) < 2
    assert copy.ink_outside_words() < 0.05
    assert copy.words() == copy.poppler_words() == WORDS


def layer_of(rows, degrees=0):
    """A page with nothing but a text layer. Each row is its left edge, its top and its words."""
    skew, lines = Matrix().rotated(degrees), []
    for left, top, texts in rows:
        boxes = [(left + 40 * n, top, left + 40 * n + 36, top + 9) for n in range(len(texts))]
        words = (
            Word(t, geometry.move(geometry.corners(b), skew), 1) for t, b in zip(texts, boxes, strict=True)
        )
        lines.append(Line(geometry.move(geometry.corners(geometry.union(boxes)), skew), tuple(words)))
    pdf, out = pikepdf.new(), io.BytesIO()
    page = pdf.add_blank_page()
    content = text_layer.content(lines, Matrix(1, 0, 0, -1, 100, 692))
    page.MediaBox = [0, 0, 812, 792]
    page.Resources = pikepdf.Dictionary(Font=text_font.Typeface(pdf).fonts_for(content))
    page.Contents = pdf.make_stream(content)
    pdf.save(out)
    return Copy(out.getvalue(), "", {}, None, [])


@pytest.mark.parametrize("pitch", [13, 24])
@pytest.mark.parametrize("degrees", [-7, -2, 0, 0.5, 4])
def test_columns_extract_one_after_the_other(degrees, pitch):
    rows = [(x, 60 + pitch * y, [f"w{x}r{y}n{n}" for n in range(6)]) for x in (40, 300) for y in range(20)]
    rows = [(220, 20, ["Title", "above", "both"]), *rows, (40, 90 + 20 * pitch, ["Footer"])]
    copy = layer_of(rows, degrees)
    assert copy.words() == copy.poppler_words() == [word for *_, words in rows for word in words]


@pytest.mark.parametrize("degrees", [0, 5])
def test_a_label_and_its_amount_extract_side_by_side(degrees):
    rows = [(x, 60 + 13 * y, [f"x{x}r{y}"]) for y in range(9) for x in (40, 200)]
    rows = [(200, 20, ["Date"]), *rows]
    copy = layer_of(rows, degrees)
    assert copy.words() == copy.poppler_words() == [word for *_, (word,) in rows]


def test_poppler_finds_skewed_words_on_their_ink():
    rows = [(40, 60 + 13 * y, [f"r{y}n{n}" for n in range(10)]) for y in range(9)]
    boxes = layer_of(rows, 7).poppler_boxes()
    for left, top, words in rows:
        for n, word in enumerate(words):
            x, y = Matrix().rotated(7).transform((left + 40 * n + 18, top + 4.5))
            assert boxes[word][0] < x + 100 < boxes[word][2]
            assert boxes[word][1] < y + 100 < boxes[word][3]


def test_dense_skewed_print_stays_within_the_room_that_a_page_has():
    skew = Matrix().rotated(5)
    quads = [
        [geometry.move(geometry.corners((40 * n, 13 * y, 40 * n + 36, 13 * y + 9)), skew) for n in range(12)]
        for y in range(50)
    ]
    lines = [
        Line((*row[0][:2], *row[-1][2:6], *row[0][6:]), tuple(Word("word", quad, 1) for quad in row))
        for row in quads
    ]
    room = len(text_layer.deflated(lines, Matrix(), math.inf)) * 0.7
    assert len(text_layer.deflated(lines, Matrix(), room)) <= room


def test_the_font_maps_only_the_blocks_of_characters_in_use():
    with layer_of([(40, 60, ["plain", "Привет"])]).open() as pdf:
        assert pdf.pages[0].Resources.Font[text_font.NAME].ToUnicode.read_bytes().count(b"beginbfrange") == 2


def test_a_skewed_line_that_ends_level_with_the_next_is_not_mixed_with_it():
    rows = [(40, 60 + 13 * y, [f"r{y}n{n}" for n in range(10)]) for y in range(9)]
    assert layer_of(rows, 2.1).words() == [word for *_, words in rows for word in words]


def test_any_script_extracts_as_it_was_read():
    words = ["Żółć", "(a\\b)", "Привет", "λόγος", "請求書", "नमस्ते", "שלום"]
    copy = layer_of([(40, 60 + 30 * row, [word]) for row, word in enumerate(words)])
    assert [word.strip("\u202a\u202b\u202c") for word in copy.poppler_words()] == words
    assert copy.words()[:-1] == words[:-1]


def test_born_digital_pages_are_not_read(readings):
    source = typed_pdf(3)
    copy = copy_of(source)
    assert (readings, copy.header.engine) == ([], "none")
    assert [record.text for record in copy.records] == ["own"] * 3
    assert copy.words(3) == WORDS
    assert look(copy.data) == look(source)


def test_born_digital_text_that_lies_sideways_is_turned_upright():
    copy = copy_of(edited(typed_pdf(), lambda pdf: pdf.pages[0].rotate(90, relative=False)))
    assert look(copy.data) == look(typed_pdf())
    assert copy.notes["turned-upright"] == (1,)


def test_a_letterhead_is_read_once_for_all_its_pages(readings):
    def add_letterhead(pdf):
        with pikepdf.open(io.BytesIO(scanned_pdf(paper(["Harbour Freight"], (600, 120))))) as head:
            form = pdf.copy_foreign(head.pages[0].as_form_xobject())
        for page in pdf.pages:
            page.add_underlay(form, pikepdf.Rectangle(0, 0, 288, 58))

    copy = copy_of(edited(typed_pdf(3), add_letterhead))
    assert len(readings) == 1
    assert (copy.records[2].text, copy.words(3)) == ("mixed", [*WORDS, "Harbour", "Freight"])


def test_a_scan_with_a_stamp_of_real_text_gets_every_word_once():
    copy = copy_of(edited(scanned_pdf(), lambda pdf: write_on(pdf, "Received 7", 150, 10)))
    assert copy.words() == copy.poppler_words() == [*WORDS, "Received", "7"]


def test_a_watermark_does_not_hide_the_words_under_it():
    copy = copy_of(edited(scanned_pdf(), lambda pdf: write_on(pdf, "COPY COPY COPY", 20, 124)))
    assert [word for word in copy.words() if "COPY" not in word] == WORDS


def test_real_text_hidden_under_a_scan_is_not_doubled():
    def cover(pdf):
        with pikepdf.open(io.BytesIO(scanned_pdf())) as scan:
            pdf.pages[0].add_overlay(pdf.copy_foreign(scan.pages[0].as_form_xobject()))

    assert copy_of(edited(typed_pdf(), cover)).words() == WORDS


def test_an_earlier_ocr_layer_is_replaced():
    def misread(pdf):
        for row, line in enumerate(LINES):
            write_on(pdf, line.replace("e", "c"), 20, 152 - 29 * row, mode=3)
        write_on(pdf, "Filed", 200, 10)

    copy = copy_of(edited(scanned_pdf(), misread))
    assert copy.words() == copy.poppler_words() == [*WORDS, "Filed"]
    assert (copy.notes["old-ocr-replaced"], copy.records[0].replaced_layer) == ((1,), True)


def test_an_earlier_ocr_layer_inside_a_form_is_replaced():
    def nest(pdf):
        form = pdf.pages[0].as_form_xobject()
        form.write(form.read_bytes())
        pdf.pages[0].Resources = pikepdf.Dictionary(XObject={"/Old": form})
        pdf.pages[0].Contents = pdf.make_stream(b"/Old Do")

    assert copy_of(edited(copy_of(scanned_pdf()).data, nest)).words() == WORDS


def test_an_earlier_layer_leaves_no_replacement_text_behind():
    def marked(pdf):
        pdf.pages[0].contents_add(b"/Span <</ActualText (Stale)>> BDC")
        write_on(pdf, "Notice", 20, 152, mode=3)
        pdf.pages[0].contents_add(b"EMC")

    with copy_of(edited(scanned_pdf(), marked)).open() as pdf:
        assert not any(b"Stale" in stream.read_bytes() for stream in pdf.pages[0].Contents)


@pytest.mark.parametrize("slip", [b"Q Q 0.5 0 0 0.5 0 0 cm", b"0.5 0 0 0.5 0 0 cm q"])
def test_words_lie_on_their_ink_whatever_state_the_page_leaves_behind(slip):
    def stamp(pdf):
        write_on(pdf, "7", 270, 178)
        pdf.pages[0].contents_add(slip)

    assert copy_of(edited(scanned_pdf(), stamp)).ink_outside_words() < 0.03


def test_an_earlier_layer_that_holds_far_more_than_can_be_read_is_kept():
    source = scanned_pdf(paper(["Sheet"]))
    copy = copy_of(edited(source, lambda pdf: write_on(pdf, "Sheet with a faded note", 20, 152, mode=3)))
    assert (copy.records[0].text, " ".join(copy.words())) == ("own", "Sheet with a faded note")


class Outline(BasePen):
    def __init__(self, glyphs):
        super().__init__(glyphs)
        self.operators = []

    def _moveTo(self, point):
        self.operators.append(f"{point[0]} {point[1]} m")

    def _lineTo(self, point):
        self.operators.append(f"{point[0]} {point[1]} l")

    def _curveToOne(self, *points):
        self.operators.append(" ".join(f"{x:.1f} {y:.1f}" for x, y in points) + " c")


def test_text_drawn_as_curves_is_read():
    font = TTFont(font_path())
    glyphs, names, drawn = font.getGlyphSet(), font.getBestCmap(), ["q 0.014 0 0 0.014 20 30 cm"]
    for glyph in (glyphs[names[ord(letter)]] for letter in "Outlined address"):
        glyph.draw(pen := Outline(glyphs))
        drawn += [*pen.operators, f"f 1 0 0 1 {glyph.width} 0 cm"]
    source = edited(typed_pdf(), lambda pdf: pdf.pages[0].contents_add("\n".join([*drawn, "Q"]).encode()))
    assert copy_of(source).words() == [*WORDS, "Outlined", "address"]


def test_text_in_a_font_without_a_unicode_map_is_read():
    def unmap(pdf):
        for font in pdf.pages[0].Resources.Font.values():
            del font.ToUnicode

    source = edited(typed_pdf(), unmap)
    assert "Albatross" not in Copy(source, "", {}, None, []).words()
    text = " ".join(copy_of(source).words())
    assert [text.count(word) for word in ("Notice", "Albatross", "48213")] == [1, 1, 1]


def filled(pdf):
    content = b"BT /Helv 10 Tf 2 6 Td (Fernhollow pistons) Tj ET"
    return add_field(pdf, V="Fernhollow pistons", AP=appearance(pdf, content, Font={"/Helv": helvetica()}))


@pytest.mark.parametrize("make", [typed_pdf, scanned_pdf])
def test_a_form_value_survives_and_is_found_once(make):
    source = edited(make(), filled)
    copy = copy_of(source)
    assert copy.words() == copy.poppler_words() == [*WORDS, "Fernhollow", "pistons"]
    assert look(copy.data) == look(source)
    assert copy_of(copy.data).words() == copy.words()
    with copy.open() as pdf:
        assert pdf.Root.AcroForm.Fields[0].V == "Fernhollow pistons"


def test_a_value_without_an_appearance_is_searchable():
    copy = copy_of(edited(typed_pdf(), lambda pdf: add_field(pdf, V="Żaneta Quay")))
    assert copy.words() == [*WORDS, "Żaneta", "Quay"]


def test_a_value_that_viewers_draw_for_themselves_is_found_once():
    copy = copy_of(edited(typed_pdf(), lambda pdf: add_field(pdf, V="Fernhollow pistons")))
    assert copy.words() == copy.poppler_words() == [*WORDS, "Fernhollow", "pistons"]


@pytest.mark.parametrize("unseen", [{"Ff": 1 << 13}, {"F": 2}], ids=["password", "hidden"])
def test_a_value_that_is_not_shown_is_not_made_searchable(unseen):
    assert copy_of(edited(typed_pdf(), lambda pdf: add_field(pdf, V="Quay", **unseen))).words() == WORDS


def test_a_value_that_is_no_text_is_passed_over():
    source = edited(typed_pdf(), lambda pdf: add_field(pdf, V=pikepdf.String(b"\xef\xbb\xbf\xff")))
    assert copy_of(source).words() == WORDS


def test_a_typed_comment_is_searchable():
    source = edited(typed_pdf(), lambda pdf: annotate(pdf, Subtype=Name.FreeText, Contents="Approved"))
    assert copy_of(source).words() == [*WORDS, "Approved"]


def test_without_the_ocr_rendition_nothing_is_read_or_turned(readings):
    source = edited(scanned_pdf(paper().rotate(90, expand=True)), filled)
    copy = copy_of(source, renditions=("original",))
    assert (readings, copy.words(), copy.records[0].text) == ([], [], "none")
    assert look(copy.data) == look(source)
