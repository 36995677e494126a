import cv2
import numpy as np
import pytest
from ocr.sheets import Sheet, corners, prose, words
from PIL import Image

SPEECH = ["“The seal is broken,” said the carrier.", "“It’s the surveyor’s turn,” I replied."]  # noqa: RUF001


@pytest.mark.parametrize(("paper", "size"), [(186, 50), (190, 64)])
def test_dithered_paper_is_not_unread_print(read, paper, size):
    sheet = Sheet(1800, 1200).write(prose(4, 4), 100, 100, size=size)
    dithered = Image.fromarray((sheet.pixels * (paper / 255)).astype(np.uint8)).convert("1")
    reading = read(np.array(dithered.convert("L")))
    assert (words(reading), reading.unread) == (sheet.words, ())


@pytest.mark.parametrize("left", [195, 360], ids=["in the line", "in a column"])
@pytest.mark.parametrize("blur", [5, 6])
def test_a_smudged_amount_is_marked(read, left, blur):
    sheet = Sheet().write(prose(4, 6)).write(["Total EUR"], y=300).write(["8,903.00"], left + 10, 300)
    pixels, smudge = sheet.pixels, np.s_[290:350, left : left + 140]
    pixels[smudge] = cv2.GaussianBlur(pixels[smudge], (0, 0), blur)
    reading = read(pixels)
    assert words(reading) == sheet.words[:-1]
    (unread,) = reading.unread
    assert corners(unread).mean(0) == pytest.approx((left + 65, 320), abs=20)


def test_lone_colons_and_quantities_are_read(read):
    sheet = Sheet(900, 700)
    for row, item in enumerate(prose(10, 2)):
        for x, text in ((40, item), (380, ":"), (520, "1"), (720, f"{row + 2}.50")):
            sheet.write([text], x, 40 + 56 * row)
    assert words(read(sheet.pixels)) == sheet.words


@pytest.mark.parametrize("curled", [True, False])
def test_quotation_marks_keep_their_shape(read, curled):
    straight = str.maketrans("“”’", '""\'')  # noqa: RUF001
    sheet = Sheet().write([line if curled else line.translate(straight) for line in SPEECH], size=40)
    assert words(read(sheet.pixels)) == sheet.words


def test_a_zero_as_low_as_an_o_ends_a_year(read):
    sheet = Sheet().write(["born in April 178o in the harbour"], size=40)
    assert words(read(sheet.pixels))[3] == "1780"


def test_a_chart_with_slanted_labels_is_read_and_raises_no_alarm(read):
    sheet = Sheet(1000, 480).write(["Support", "Oppose", "Percentage"], 860, 140, size=16, leading=1.8)
    for row in range(6):
        sheet.write([str(600 - 100 * row)], 10, 10 + 56 * row, size=16)
        sheet.draw.line((50, 22 + 56 * row, 830, 22 + 56 * row), 130)
    for heights in np.random.default_rng(0).integers(30, 300, (3, 19)).tolist():
        sheet.draw.line(list(zip(range(70, 830, 40), heights, strict=True)), 100, 3)
    for x, name in zip(range(0, 760, 40), prose(19, 2), strict=True):
        label = Sheet(150, 24).write([name], 0, 0, size=15).image.point(lambda grey: 255 - grey)
        sheet.image.paste(0, (x, 330), label.rotate(45, Image.Resampling.BICUBIC, expand=True))
    reading = read(sheet.pixels)
    assert set(sheet.words) <= set(words(reading))
    assert (reading.rotation, reading.unread) == (0, ())
