"""Spoilt files that once ended in an error, and not in a result or a reason code."""

import io
import struct

import pytest
from documents.making import WORDS, annotate, appearance, copy_of, edited, refusal, saved, typed_pdf
from documents.spoiling import AS_STORED, slip
from gate.tools import failed, gate
from pikepdf import Dictionary, Name

from scanledger.processors.documents.frames import PART_MAGIC
from scanledger.processors.documents.ocr_output import FORMAT, Header, PageRecord, encode, read_pages
from scanledger.schemas.limits import Limits
from scanledger.schemas.reasons import Reason

SIGNED_LONG = 9
HUGE_INLINE = b"9 0 0 9 9 9 cm BI /W 1200 /H 1000 /BPC 1 /CS /G ID %b EI " % bytes(150_000)


def with_entry(tiff, tag, kind, value):
    """In the first page's directory."""
    (start,) = struct.unpack_from("<I", tiff, 4)
    entries = range(start + 2, start + 2 + 12 * struct.unpack_from("<H", tiff, start)[0], 12)
    (at,) = (at for at in entries if struct.unpack_from("<H", tiff, at) == (tag,))
    return tiff[:at] + struct.pack("<HHIi", tag, kind, 1, value) + tiff[at + 12 :]


@pytest.mark.parametrize("tag", [273, 279], ids=["offset", "length"])
def test_a_tiff_with_a_negative_strip_is_damaged(tag):
    assert refusal(with_entry(saved(slip(), "TIFF"), tag, SIGNED_LONG, -1)).reason == Reason.DAMAGED


def test_a_tiff_with_a_negative_palette_is_damaged():
    unsigned, signed = (struct.pack("<HHI", 320, kind, 768) for kind in (3, 8))
    assert refusal(saved(slip("P"), "TIFF").replace(unsigned, signed)).reason == Reason.DAMAGED


def test_a_complaint_that_is_no_text_is_a_complaint_like_any_other():
    def broken(pdf):
        return pdf.make_stream(b"\x80" * 2000, Filter=[Name.ASCIIHexDecode, Name.FlateDecode])

    limits = Limits(decompressed_megabytes=1)
    unused = edited(typed_pdf(), lambda pdf: setattr(pdf.Root, "Spare", broken(pdf)), **AS_STORED)
    drawn = edited(typed_pdf(), lambda pdf: pdf.pages[0].contents_add(broken(pdf)), **AS_STORED)
    assert copy_of(unused, limits).words() == WORDS
    assert refusal(drawn, limits).reason == Reason.DAMAGED


def test_a_pdf_that_begins_like_a_part_of_images_is_read_as_the_pdf_that_it_is():
    assert copy_of(PART_MAGIC + b"\xff" * 8 + typed_pdf()).words() == WORDS


def test_a_colour_profile_that_is_a_number_is_ignored():
    source = with_entry(saved(slip(), "TIFF", icc_profile=b"none"), 34675, SIGNED_LONG, 7)
    assert failed(gate(source, renditions=("original",))) == {}


@pytest.mark.parametrize("rendition", ["ocr", "original"])
@pytest.mark.parametrize(
    "draw",
    [
        lambda pdf: pdf.pages[0].contents_add(HUGE_INLINE),
        lambda pdf: annotate(pdf, Subtype=Name.Stamp, AP=appearance(pdf, HUGE_INLINE)),
    ],
    ids=["on the page", "in an annotation"],
)
def test_an_inline_image_is_held_to_the_pixel_limit(draw, rendition):
    refused = refusal(edited(typed_pdf(), draw), Limits(megapixels=1), renditions=(rendition,))
    assert refused.reason == Reason.TOO_MANY_PIXELS


def test_a_form_that_multiplies_by_drawing_itself_is_refused_and_one_that_only_lists_itself_is_not():
    def stamped(content):
        def stamp(pdf):
            form = annotate(pdf, Subtype=Name.Stamp, AP=appearance(pdf, content)).AP.N
            form.Resources.XObject = Dictionary(Self=form)

        return edited(typed_pdf(), stamp)

    assert refusal(stamped(b"/Self Do /Self Do")).reason == Reason.DECOMPRESSION_LIMIT
    assert copy_of(stamped(b"/Self Do")).words() == copy_of(stamped(b"/Other Do")).words() == WORDS


@pytest.mark.parametrize("spoilt", [(b'"width":288.0', b'"width":0'), (b'"rotation":0', b'"rotation":45')])
def test_ocr_output_for_an_impossible_page_cannot_be_read(spoilt):
    record = PageRecord(1, "ocr", 288.0, 192.0, unread=((0.0,) * 8,))
    whole = b"".join(map(encode, [Header(FORMAT, "engine", "test@1", 1), record]))
    assert list(read_pages(io.BytesIO(whole))) == [record]
    with pytest.raises(ValueError, match="A page"):
        list(read_pages(io.BytesIO(whole.replace(*spoilt))))


@pytest.mark.parametrize(
    "kind",
    [lambda pdf: pdf.make_indirect(Name.JavaScript), lambda pdf: pdf.make_stream(b""), lambda _: [Name.URI]],
    ids=["indirect name", "stream", "array"],
)
def test_a_script_is_left_out_however_its_type_is_written(kind):
    def script(pdf):
        pdf.Root.OpenAction = Dictionary(S=kind(pdf), JS="app.alert(1)")

    copy = copy_of(edited(typed_pdf(), script))
    with copy.open() as pdf:
        assert "/JS" not in pdf.Root.get("/OpenAction", Dictionary())
    assert "javascript-left-out" in copy.notes


def test_leaving_a_script_out_spares_a_tick_whose_state_is_named_as_a_type_is():
    def ticked(pdf):
        pdf.Root.OpenAction = Dictionary(S=Name.JavaScript, JS="app.alert(1)")
        tick = pdf.make_stream(b"0 0 20 20 re f", Subtype=Name.Form, BBox=[0, 0, 20, 20])
        box = Dictionary(Subtype=Name.Widget, FT=Name.Btn, T="single", Rect=[9, 9, 29, 29], F=4, AS=Name.S)
        box.AP = Dictionary(N=Dictionary(S=tick))
        pdf.pages[0].Annots = fields = [pdf.make_indirect(box)]
        pdf.Root.AcroForm = Dictionary(Fields=fields)

    with copy_of(edited(typed_pdf(), ticked)).open() as pdf:
        assert pdf.pages[0].Annots[0].AP.N.S.read_bytes() == b"0 0 20 20 re f"
