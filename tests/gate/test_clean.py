"""No false alarms: the gate's own decoding agrees with the copy, and only print is asked to have text."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from documents.making import add_field, write_on
from gate.tools import born_digital, context, copy_of, edited, failed, gate, notes, saved, verified
from PIL import Image, ImageCms, ImageDraw, ImageOps

from scanledger.corpus import marks, pipeline, texts
from scanledger.corpus.drawing import encode, scan, scanned, sheet
from scanledger.schemas.checks import Check, Note
from scanledger.schemas.reasons import Refusal

LINES = texts.claim(5, items=2)
PAGE = scan(LINES, size=(4, 2))
TINTED = ImageOps.colorize(PAGE, "navy", "lightyellow")


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def on_clear_black():
    return Image.merge("RGBA", (*Image.new("RGB", PAGE.size).split(), ImageOps.invert(PAGE)))


IMAGES = {
    **{f"exif-{n}": lambda n=n: saved(TINTED, "JPEG", exif=exif(n)) for n in range(1, 9)},
    "tiff-orientation": lambda: saved(PAGE, "TIFF", exif=exif(6), dpi=(200, 100)),
    "alpha": lambda: saved(on_clear_black(), "PNG"),
    "cmyk": lambda: saved(TINTED.convert("CMYK"), "JPEG"),
    "16-bit": lambda: saved(Image.fromarray(np.asarray(PAGE).astype(np.uint16) * 257), "PNG"),
    "float": lambda: saved(Image.fromarray(np.asarray(PAGE).astype(np.float32) / 255), "TIFF"),
    "icc": lambda: saved(
        TINTED, "JPEG", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    ),
    "fax": lambda: saved(PAGE.convert("1"), "TIFF", compression="group4", dpi=(204, 98)),
    "whole-fax": lambda: saved(
        scan(LINES, size=(8.5, 11)).resize((1728, 1143)).convert("1", dither=Image.Dither.NONE),
        "TIFF",
        dpi=(204, 98),
    ),
    "absurd-dpi": lambda: saved(PAGE, "PNG", dpi=(9000, 2)),
    "heic": lambda: saved(TINTED, "HEIF"),
    "webp": lambda: saved(TINTED, "WEBP"),
    "bmp": lambda: saved(TINTED.quantize(16), "BMP"),
    "no-end-marker": lambda: saved(TINTED, "JPEG")[:-2],
    "dithered": lambda: saved(Image.linear_gradient("L").resize((2100, 2700)).convert("1"), "PNG"),
    "one-pixel": lambda: saved(Image.new("L", (1, 1)), "PNG"),
    "large-jpeg": lambda: saved(TINTED.resize((4803, 2405)), "JPEG"),
}


@pytest.mark.parametrize("name", IMAGES)
def test_the_gate_sees_an_image_as_the_copy_shows_it(name):
    assert failed(gate(IMAGES[name](), renditions=("original",))) == {}


@pytest.mark.parametrize(("kind", "pages"), [("GIF", 2), ("TIFF", 2), ("MPO", 1)])
def test_frames_are_pages_but_a_cameras_previews_are_not(kind, pages):
    source = saved(TINTED, kind, save_all=True, append_images=[ImageOps.flip(TINTED)])
    result = gate(source, renditions=("original",))
    assert (failed(result), result.evidence.source_pages) == ({}, pages)


def test_a_photo_passes_with_a_note():
    grain = np.random.default_rng(1).standard_normal((900, 1200, 3)).astype(np.float32)
    gravel = sum(cv2.GaussianBlur(grain, (0, 0), size) * size * 90 for size in (1.5, 5, 20))
    result = gate(saved(Image.fromarray((gravel + 120).clip(0, 255).astype(np.uint8)), "JPEG"))
    assert (failed(result), notes(result)) == ({}, {Note.NO_TEXT: (1,)})


def test_a_blank_page_with_specks_passes_with_a_note():
    paper = sheet([])
    for x, y in ((200, 300), (700, 900), (520, 1400)):
        ImageDraw.Draw(paper).circle((x, y), 3, 0)
    result = gate(encode([scanned(paper)], "JPEG"))
    assert (failed(result), notes(result)) == ({}, {Note.BLANK_PAGE: (1,)})


def test_rules_stars_scribbles_and_broken_barcodes_are_not_print():
    paper = sheet([LINES[0], "*" * 44, "=" * 40, "- " * 34, LINES[-1]], size=(5, 4))
    marks.sign(paper, (600, 450))
    rng, pen = np.random.default_rng(2), ImageDraw.Draw(paper)
    for x in range(80, 600, 10):
        pen.rectangle((x, 620, x + rng.integers(1, 7), 690), 0)
    assert failed(gate(encode([scanned(paper)], "JPEG"))) == {}


def test_light_print_on_a_dark_page_passes():
    negative = ImageOps.invert(scan(texts.claim(6, items=12), size=(4.5, 4.5)))
    result = gate(saved(negative, "PNG"))
    assert failed(result) == {}
    assert "Damage claim" in result.text


def test_a_script_that_the_profile_lacks_goes_to_review():
    lines = [
        "Повреждение груза при перевозке",
        "Ящики прибыли мокрыми и без пломб",
        "Прошу возместить убытки полностью",
    ]
    result = gate(encode([scan(lines, size=(4.5, 2))], "JPEG"))
    assert failed(result)[Check.PRINT_UNREAD] == (1,)
    assert result.evidence.pages[0].text.unread_areas


def test_two_words_that_nothing_reads_fail_a_page_that_has_no_others():
    assert Check.TEXT_MISSING in failed(gate(encode([scan(["Ящики целы"], size=(4.5, 2))], "JPEG")))


def stamped_over_old_layer(pdf):
    write_on(pdf, "Darnage c1aim", 12, 120, mode=3)
    write_on(pdf, "Received 7", 200, 6)


def test_a_replaced_ocr_layer_is_not_looked_for_but_a_stamp_beside_it_is():
    def lose_the_stamp(pdf):
        for stream in pdf.pages[0].Contents:
            stream.write(stream.read_bytes().replace(b"Received 7", b""))

    source = edited(encode([PAGE], "PDF"), stamped_over_old_layer)
    assert failed(gate(source)) == {}
    assert Check.TEXT_ALTERED in failed(gate(source, lose_the_stamp))


def test_a_copy_passes_as_its_own_source_when_its_layer_is_reused():
    stamped = edited(encode([PAGE], "PDF"), stamped_over_old_layer)
    copy = copy_of(stamped, ("ocr",))
    assert failed(verified(copy[0], copy)) == {}


@pytest.mark.parametrize("count", [b"1", b"9"])
def test_pages_are_counted_whatever_count_a_pdf_states(count):
    source = edited(born_digital(["One"], ["Two"]), id)
    assert b"/Count 2" in source
    result = gate(source.replace(b"/Count 2", b"/Count " + count))
    assert (failed(result), result.evidence.source_pages) == ({}, 2)


def test_a_value_that_the_viewer_lays_out_is_not_missing_text():
    def fill(pdf):
        add_field(pdf, V="\r".join(LINES), Ff=1 << 12, DA="/Helv 16 Tf 0 g", Rect=[20, 200, 400, 400])
        pdf.Root.AcroForm.NeedAppearances = True

    assert failed(gate(edited(born_digital([]), fill))) == {}


def test_a_profile_without_ocr_is_not_asked_for_text():
    result = gate(encode([PAGE], "JPEG"), renditions=("original",))
    assert (failed(result), notes(result), result.text) == ({}, {}, "")


def test_pages_that_share_all_but_a_number_are_not_duplicates():
    first, second = ([*LINES, f"Crate {number}"] for number in (1, 2))
    result = gate(born_digital(first, second, first, [], []))
    assert notes(result) == {Note.BLANK_PAGE: (4, 5), Note.DUPLICATED_PAGE: (3,)}
    assert result.evidence.pages[2].duplicate_of == 1


@pytest.mark.skipif(
    "SCANLEDGER_DATA" not in os.environ, reason="SCANLEDGER_DATA names no folder of real scans"
)
def test_real_scans_raise_no_alarm():
    data = Path(os.environ["SCANLEDGER_DATA"])
    awkward = json.loads((data / "awkward/expected.json").read_text())
    paths = [data / "awkward" / name for name, case in awkward.items() if "archived" in case["outcome"]]
    paths += [path for path in data.glob("[rp][ea]*/*") if path.suffix in (".jpg", ".png", ".tif")]
    alarms = {}
    for path in paths:
        with path.open("rb") as source:
            try:
                alarms[path.name] = failed(pipeline.process(source, context(), {}))
            except Refusal as refusal:
                alarms[path.name] = refusal.reason
    assert {name: alarm for name, alarm in alarms.items() if alarm} == {}
