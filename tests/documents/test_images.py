import io

import cv2
import numpy as np
import pikepdf
import pytest
from documents.image_kinds import coloured
from documents.making import WORDS, copy_of, paper, saved
from PIL import ExifTags, Image

Transpose = Image.Transpose
UNREAD = {"renditions": ("original",)}
STORED_AS = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_90,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_270,
}


def image_in(pdf):
    return pdf.pages[0].Resources.XObject.Im0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_orientation_is_obeyed(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    copy = copy_of(saved(paper().transpose(STORED_AS[orientation]), kind, exif=exif.tobytes()), **UNREAD)
    assert copy.size() == (288, 192)
    assert copy.difference(paper()) < 2


@pytest.mark.parametrize("orientation", STORED_AS)
def test_words_lie_on_their_ink_in_any_exif_orientation(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    copy = copy_of(saved(paper().transpose(STORED_AS[orientation]), "JPEG", exif=exif))
    assert (copy.words(), copy.records[0].rotation) == (WORDS, 0)
    assert copy.ink_outside_words() < 0.03


def test_a_jpeg_goes_in_byte_for_byte():
    data = saved(coloured(), "JPEG")
    with copy_of(data).open() as pdf:
        assert image_in(pdf).read_raw_bytes() == data


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "WEBP"])
def test_no_pixel_changes(kind):
    noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (40, 60, 3), np.uint8))
    with copy_of(saved(noise, kind, lossless=True), **UNREAD).open() as pdf:
        assert pikepdf.PdfImage(image_in(pdf)).as_pil_image().tobytes() == noise.tobytes()


@pytest.mark.parametrize("kind", [".png", ".tiff"])
def test_sixteen_bit_colour_keeps_every_bit(kind):
    samples = np.random.default_rng(1).integers(0, 65536, (40, 60, 3), np.uint16)
    with copy_of(cv2.imencode(kind, samples)[1].tobytes(), **UNREAD).open() as pdf:
        assert image_in(pdf).read_bytes() == samples[..., ::-1].astype(">u2").tobytes()


def test_what_a_phone_appends_to_a_photo_is_no_page():
    data = saved([coloured(), Image.new("RGB", (160, 120))], "MPO")
    assert Image.open(io.BytesIO(data)).n_frames == 2
    copy = copy_of(data)
    assert (len(copy.records), copy.words()) == (1, WORDS)


def test_a_tiff_thumbnail_is_no_page():
    thumbnail = paper().reduce(8)
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert len(copy_of(saved([paper(), thumbnail, paper()], "TIFF"), **UNREAD).records) == 2


@pytest.mark.parametrize("kind", ["TIFF", "GIF"])
def test_every_frame_is_a_page_in_its_place(kind):
    modes = ["L", "1", "RGB"] * 2 if kind == "TIFF" else ["L"] * 6
    frames = [paper([f"Sheet 10{n}"]).convert(mode, dither=Image.Dither.NONE) for n, mode in enumerate(modes)]
    copy = copy_of(saved(frames, kind))
    assert ["".join(copy.words(r.page)) for r in copy.records] == [f"Sheet10{n}" for n in range(6)]


def test_a_fax_with_unequal_resolutions_has_its_true_shape():
    squashed = paper().resize((600, 200)).convert("1", dither=Image.Dither.NONE)
    copy = copy_of(saved(squashed, "TIFF", compression="group4", dpi=(200, 100)))
    assert (copy.size(), copy.words()) == ((216, 144), WORDS)
    assert copy.ink_outside_words() < 0.03


@pytest.mark.parametrize("dpi", [(0, 0), (1, 1), (72, 72), (4800, 4800), (60_000, 60_000), (300, 1)])
def test_an_absurd_resolution_gives_a_page_of_a_usual_size(dpi):
    assert copy_of(saved(Image.new("L", (3000, 4000)), "JPEG", dpi=dpi), **UNREAD).size() == (612, 816)


@pytest.mark.parametrize("size", [(1, 1), (2, 40_000)])
def test_a_page_is_never_smaller_or_larger_than_pdf_allows(size):
    copy = copy_of(saved(Image.new("L", size), "PNG"))
    assert all(3 <= side <= 14_400 for side in copy.size())
