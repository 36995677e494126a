import io
from tempfile import TemporaryFile

import pikepdf
import pytest
from documents.making import WORDS, copy_of, edited, paper, saved, scanned_pdf, typed_pdf, validated
from pikepdf import Dictionary
from PIL import Image

from scanledger.processors.contract import Preview
from scanledger.processors.documents import annotation_text, ocr_output, pdf_parts, resources
from scanledger.processors.documents.previews import THUMBNAIL_SIDE, preview
from scanledger.schemas.results import Pages

SHEETS = [paper([f"Sheet 10{number}"]) for number in range(9)]


def share_resources(pdf):
    shared = pdf.make_indirect(Dictionary(XObject=Dictionary()))
    for number, page in enumerate(pdf.pages):
        shared.XObject[f"/Im{number}"] = page.Resources.XObject.Im0
        page.Contents = pdf.make_stream(page.Contents.read_bytes().replace(b"/Im0", b"/Im%d" % number))
        page.Resources = shared


def ranges(validation):
    return [(part.pages.first, part.pages.last) for part in validation.parts]


@pytest.mark.parametrize(
    "make",
    [
        lambda: scanned_pdf(*SHEETS),
        lambda: edited(scanned_pdf(*SHEETS), share_resources),
        lambda: saved(SHEETS, "TIFF", compression="tiff_lzw"),
    ],
    ids=["pdf", "pdf with shared resources", "tiff"],
)
def test_parts_hold_four_scans_and_only_their_own(make):
    source = make()
    validation, parts = validated(source)
    assert ranges(validation) == [(1, 4), (5, 8), (9, 9)]
    assert sum(map(len, parts)) < 1.1 * len(source)
    copy = copy_of(source)
    assert [copy.words(page) for page in range(1, 10)] == [["Sheet", f"10{number}"] for number in range(9)]


def test_a_dictionary_that_all_pages_share_is_walked_once_at_most(monkeypatch):
    walks = []
    for method in ("items", "keys"):
        real = getattr(pikepdf.Object, method)
        counted = lambda self, real=real: walks.append("/Im0" in self and "/Im8" in self) or real(self)  # noqa: E731
        monkeypatch.setattr(pikepdf.Object, method, counted)
    with pikepdf.open(io.BytesIO(edited(scanned_pdf(*SHEETS), share_resources))) as pdf:
        for step in (annotation_text.clear, pdf_parts.plan):
            walks.clear()
            step(pdf)
            assert sum(walks) <= 1


def test_a_form_that_all_pages_draw_is_read_once(monkeypatch):
    read, real = [], resources._tokens
    monkeypatch.setattr(resources, "_tokens", lambda drawn: read.append(drawn.objgen) or real(drawn))
    with pikepdf.open(io.BytesIO(typed_pdf(5))) as pdf:
        letterhead = pdf.make_stream(b"0 0 9 9 re f", Subtype=pikepdf.Name.Form, BBox=[0, 0, 9, 9])
        for page in pdf.pages:
            page.Resources, page.Contents = (
                Dictionary(XObject={"/Head": letterhead}),
                pdf.make_stream(b"/Head Do"),
            )
        pdf_parts.plan(pdf)
        assert read.count(letterhead.objgen) == 1


def test_born_digital_parts_hold_many_pages():
    assert ranges(validated(typed_pdf(90))[0]) == [(1, 40), (41, 80), (81, 90)]


def test_an_encrypted_pdf_is_read_in_parts():
    copy = copy_of(edited(typed_pdf(41), id, encryption=pikepdf.Encryption(owner="b")))
    assert copy.words(41) == WORDS


@pytest.mark.parametrize(
    "make", [scanned_pdf, lambda: saved(SHEETS[:4], "TIFF"), lambda: saved(paper(), "PNG")]
)
def test_a_document_of_one_part_is_not_copied(make):
    assert validated(make())[1] == [b""]


def test_a_scanned_pdf_grows_by_little():
    source = scanned_pdf(*[paper().convert("1")] * 5, kind="TIFF")
    assert len(copy_of(source).data) < 1.1 * len(source) + 5 * 2000 + 8000


def test_a_range_of_the_ocr_output_is_read_alone():
    header = ocr_output.Header(ocr_output.FORMAT, "engine", "default@1", 5)
    records = [ocr_output.PageRecord(page, "own", 612, 792) for page in range(1, 6)]
    file = io.BytesIO(b"".join(map(ocr_output.encode, [header, *records])))
    assert ocr_output.read_header(file) == header
    assert list(ocr_output.read_pages(file, Pages(2, 3))) == records[1:3]


def previewed(data, request):
    with TemporaryFile() as pdf, TemporaryFile() as out:
        pdf.write(data)
        preview(pdf, out, request)
        return Image.open(out, formats=["PNG"]).copy()


def test_a_page_image_has_the_scans_own_pixels_and_a_thumbnail_is_small():
    data = copy_of(saved([SHEETS[0], paper()], "TIFF")).data
    assert previewed(data, Preview(2, "page-image")).convert("L").tobytes() == paper().tobytes()
    assert max(previewed(data, Preview(2, "thumbnail")).size) == THUMBNAIL_SIDE
