import io
import struct
import subprocess
import sys
import zlib

import pikepdf
import pytest
from documents.making import (
    WORDS,
    copy_of,
    edited,
    paper,
    refusal,
    saved,
    scanned_pdf,
    typed_pdf,
    validated,
)
from pikepdf import Name
from PIL import Image

from scanledger.schemas import media
from scanledger.schemas.limits import Limits
from scanledger.schemas.reasons import Reason

UNREAD = {"renditions": ("original",)}
PAGES = [paper([f"Page number {number}"]) for number in range(6)]
WHOLE = {
    "pdf": (media.PDF, lambda: scanned_pdf(*PAGES)),
    "linearized pdf": (media.PDF, lambda: edited(scanned_pdf(*PAGES), id, linearize=True)),
    "plain pdf": (media.PDF, lambda: typed_pdf(6)),
    "jpeg": (media.JPEG, lambda: saved(paper(), "JPEG")),
    "progressive jpeg": (media.JPEG, lambda: saved(paper(), "JPEG", progressive=True)),
    "png": (media.PNG, lambda: saved(paper(), "PNG")),
    "tiff": (media.TIFF, lambda: saved(PAGES, "TIFF", compression="tiff_lzw")),
    "raw tiff": (media.TIFF, lambda: saved(PAGES, "TIFF")),
    "gif": (media.GIF, lambda: saved(PAGES, "GIF")),
    "webp": (media.WEBP, lambda: saved(paper(), "WEBP")),
    "bmp": (media.BMP, lambda: saved(paper(), "BMP")),
    "heic": (media.HEIC, lambda: saved(paper(), "HEIF")),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_file_cut_anywhere_is_truncated(kind):
    media_type, make = WHOLE[kind]
    data = make()
    assert validated(data)[0].media_type == media_type
    reasons = {refusal(data[: len(data) * cut // 20], **UNREAD).reason for cut in range(2, 20)}
    assert reasons == {Reason.TRUNCATED}


def test_a_pdf_cut_inside_an_update_is_not_taken_for_its_earlier_revision():
    assert refusal(typed_pdf() + b"3 0 obj\n<< /Type /Page").reason == Reason.TRUNCATED


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(20_000)], ids=["end marker", "zeros"])
def test_a_cut_jpeg_is_truncated_whatever_follows_the_cut(ending):
    data = saved(paper(), "JPEG")
    assert refusal(data[: len(data) // 2] + ending).reason == Reason.TRUNCATED


def test_a_jpeg_whose_last_rows_are_really_grey_is_whole():
    assert copy_of(saved(Image.new("L", (64, 64), 128), "JPEG"), **UNREAD).size() == (31, 31)


@pytest.mark.parametrize(("lost", "said"), [("page", "lists a page"), ("image", "page 3")])
def test_a_pdf_with_a_hole_in_it_is_damaged(lost, said):
    data = edited(scanned_pdf(*PAGES), id, object_stream_mode=pikepdf.ObjectStreamMode.disable)
    with pikepdf.open(io.BytesIO(data)) as pdf:
        page = pdf.pages[2].obj
        number = (page if lost == "page" else page.Resources.XObject.Im0).objgen[0]
    start = data.index(b"\n%d 0 obj" % number)
    refused = refusal(data[:start] + data[data.index(b"endobj", start) + 6 :])
    assert refused.reason == Reason.DAMAGED
    assert said in refused.detail


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"Content-Type: application/pdf\r\n" * 90 + data,
        lambda data: data + bytes(5000) + b"<html></html>",
        lambda data: data[: data.rindex(b"%%EOF")],
        lambda data: data[: data.rindex(b"startxref")] + b"startxref\n12\n%%EOF",
        lambda data: data.replace(b"/Count 2", b"/Count 9"),
    ],
    ids=["bom", "mail headers", "padding", "no end marker", "wrong offset", "wrong count"],
)
def test_a_slightly_malformed_pdf_is_archived(spoil):
    data = typed_pdf(2)
    assert spoil(data) != data
    assert copy_of(spoil(data)).words(2) == WORDS


@pytest.mark.parametrize(
    "data",
    [lambda: saved(paper(), "JPEG")[:-2], lambda: saved(paper(), "PNG") + b"something after the end"],
    ids=["jpeg without its end marker", "png with a tail"],
)
def test_a_slightly_malformed_image_is_archived(data):
    assert copy_of(data()).words() == WORDS


def test_an_empty_file_and_a_text_file_are_refused():
    assert refusal(b"").reason == Reason.EMPTY
    assert refusal(b"BMW claims, third quarter\n" * 9).reason == Reason.NOT_A_DOCUMENT


def test_only_a_password_to_open_is_a_reason_to_refuse():
    locked = edited(typed_pdf(), id, encryption=pikepdf.Encryption(user="a", owner="b"))
    restricted = copy_of(edited(typed_pdf(), id, encryption=pikepdf.Encryption(owner="b")))
    assert refusal(locked).reason == Reason.PASSWORD_PROTECTED
    assert restricted.words() == WORDS
    assert "encryption-left-out" in restricted.notes


@pytest.mark.parametrize("kind", ["pdf", "tiff", "gif"])
def test_the_page_limit_is_named(kind):
    refused = refusal(WHOLE[kind][1](), Limits(pages=5))
    assert refused.reason == Reason.TOO_MANY_PAGES
    assert "limit is 5" in refused.detail


def test_the_size_limit_is_named():
    refused = refusal(typed_pdf().ljust(1_000_001), Limits(megabytes=1))
    assert (refused.reason, refused.detail[-4:]) == (Reason.TOO_LARGE, "1 MB")


def test_too_many_pixels_are_refused_from_the_header_alone():
    png = bytearray(saved(paper(), "PNG"))
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))

    def enlarge(pdf):
        image = pdf.pages[0].Resources.XObject.Im0
        image.Width = image.Height = 60_000

    for data in (png, edited(scanned_pdf(), enlarge)):
        assert refusal(data).detail == "an image of 3600.0 megapixels; the limit is 250"


def test_a_later_page_of_a_tiff_is_held_to_the_pixel_limit():
    data = saved([paper(), paper(size=(1100, 1000))], "TIFF")
    assert refusal(data, Limits(megapixels=1)).reason == Reason.TOO_MANY_PIXELS


@pytest.mark.parametrize(
    ("filters", "squeeze"),
    [
        ([Name.FlateDecode], zlib.compress),
        ([Name.FlateDecode] * 2, lambda data: zlib.compress(zlib.compress(data))),
        ([Name.ASCIIHexDecode, Name.FlateDecode], lambda data: zlib.compress(data).hex().encode()),
        ([Name.RunLengthDecode], lambda data: b"\x81 " * (len(data) // 128)),
    ],
    ids=["flate", "twice", "hex", "run length"],
)
def test_a_stream_may_inflate_to_the_limit_and_no_further(filters, squeeze):
    def inflating(pdf):
        pdf.pages[0].contents_add(pdf.make_stream(squeeze(b" " * (3 << 20)), Filter=filters))

    raw = {"compress_streams": False, "stream_decode_level": pikepdf.StreamDecodeLevel.none}
    data = edited(typed_pdf(), inflating, **raw)
    assert refusal(data, Limits(decompressed_megabytes=2)).reason == Reason.DECOMPRESSION_LIMIT
    assert copy_of(data, Limits(decompressed_megabytes=4)).words() == WORDS


def test_an_unknown_codec_is_unusual_not_damaged():
    tiff = saved(paper(), "TIFF").replace(
        struct.pack("<HHIH", 259, 3, 1, 1), struct.pack("<HHIH", 259, 3, 1, 34712)
    )
    twelve_bits = saved(paper(), "JPEG").replace(b"\xff\xc0\x00\x0b\x08", b"\xff\xc1\x00\x0b\x0c")
    seven_bits = saved(paper(), "TIFF").replace(
        struct.pack("<HHIH", 258, 3, 1, 8), struct.pack("<HHIH", 258, 3, 1, 7)
    )
    for data in (tiff, seven_bits, twelve_bits, scanned_pdf().replace(b"/DCTDecode", b"/JXLDecode")):
        assert refusal(data).reason == Reason.UNUSUAL_CODEC


def test_an_image_that_cannot_be_decoded_does_not_pass_for_a_blank_page():
    data = edited(
        scanned_pdf(), lambda pdf: pdf.pages[0].Resources.XObject.Im0.write(b"x" * 99, filter=Name.JPXDecode)
    )
    assert refusal(data).reason == Reason.UNUSUAL_CODEC


def test_validation_loads_no_ocr():
    heavy = "{'cv2', 'openvino', 'ocrmypdf'}"
    script = f"import sys, scanledger.processors.documents.validate; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
