import cv2
import numpy as np
import pytest
from ocr.sheets import Sheet, corners, prose, words
from PIL import Image

RUSSIAN = ["Настоящим подтверждаем получение груза", "Оплата будет произведена в течение недели"]
GREEK = ["Επιβεβαιώνουμε την παραλαβή των εμπορευμάτων", "Πληρωμή θα γίνει μέσα σε δέκα ημέρες"]
CHINESE = "中山市王田工业园三十日"
STROKES = {  # No installed package has a Chinese font, so: x and y of each point of each stroke, from 0 to 8.
    "中": "0602828606 4048",
    "山": "0208888882 4048",
    "市": "4041 0181 17137377 4148",
    "王": "0080 1474 0888 4048",
    "田": "0800808808 0484 4048",
    "工": "1171 0888 4148",
    "业": "3038 5058 0215 8275 0888",
    "园": "0800808808 2262 1474 343526 545676",
    "三": "1171 2464 0888",
    "十": "0383 4048",
    "日": "1810707818 1474",
}


@pytest.fixture
def letter():
    return Sheet().write(prose(8, 6))


def grainy(pixels, grain, blur=0):
    noise = np.random.default_rng(0).normal(0, 1, pixels.shape)
    noise = cv2.GaussianBlur(noise, (0, 0), blur) if blur else noise
    return (pixels + noise * grain / noise.std()).clip(0, 255).astype(np.uint8)


def chinese():
    sheet = Sheet(900, 300)
    for y in (60, 170):
        for place, letter in enumerate(CHINESE):
            for stroke in STROKES[letter].split():
                points = np.reshape([int(digit) for digit in stroke], (-1, 2)) * 5 + (40 + 54 * place, y)
                sheet.draw.line(points.ravel().tolist(), 0, 4)
    return sheet.pixels


def test_words_come_in_order_and_lie_on_their_ink(read, letter):
    reading = read(letter.pixels)
    assert (words(reading), reading.rotation, reading.unread) == (letter.words, 0, ())
    found = [word for line in reading.lines for word in line.words]
    for word, (left, top, right, bottom) in zip(found, letter.boxes, strict=True):
        (x0, y0), _, (x1, y1), _ = corners(word.quad)
        assert (x0, x1) == pytest.approx((left, right), abs=5)
        assert top - 12 < y0 < top + 3
        assert bottom - 8 < y1 < bottom + 12
        assert word.confidence > 0.8


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_page_reads_as_the_upright_one(read, letter, quarters):
    upright, turned = read(letter.pixels), read(np.rot90(letter.pixels, quarters))
    assert (turned.rotation, turned.width, turned.height) == (90 * quarters, 1000, 700)
    assert turned.lines == upright.lines


@pytest.mark.parametrize("degrees", [7, -12])
def test_skew_stays_in_the_quads(read, letter, degrees):
    reading = read(np.array(letter.image.rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor=255)))
    assert (words(reading), reading.rotation) == (letter.words, 0)
    across, down = np.diff(corners(reading.lines[0].quad)[:2], axis=0)[0]
    assert np.degrees(np.arctan2(-down, across)) == pytest.approx(degrees, abs=0.5)


WEAR = {
    "faint": lambda pixels: grainy(200 + pixels / 255 * 35, 2),
    "white on dark": lambda pixels: 255 - pixels,
    "grainy": lambda pixels: grainy(30 + pixels * 0.7, 15, 1.5),
    "shadowed": lambda pixels: (pixels * np.interp(range(1000), (350, 450), (1, 0.4))).astype(np.uint8),
    "coarse": lambda pixels: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "twelve megapixels": lambda pixels: cv2.resize(pixels, (4140, 2900), interpolation=cv2.INTER_CUBIC),
    "colour": lambda pixels: np.dstack([pixels, pixels, np.full_like(pixels, 200)]),
}


@pytest.mark.parametrize("wear", WEAR)
def test_a_poor_copy_gives_the_same_words(read, letter, wear):
    assert words(read(WEAR[wear](letter.pixels))) == letter.words


LAYOUTS = {
    "label": lambda: Sheet(115, 48).write(["TEST"], 20, 6),
    "till roll": lambda: Sheet(500, 5000).write(prose(60, 3), 20, size=24, leading=3.3),
    "long lines": lambda: Sheet(3200, 300).write(prose(4, 22)),
    "tight lines": lambda: Sheet().write(prose(14, 8), size=24, leading=1.1),
    "small print": lambda: Sheet(1500, 1500).write(prose(9, 3), size=76).write(prose(3, 14), y=1380, size=16),
    "poster": lambda: Sheet(5000, 7000).write(prose(1, 3), size=200).write(prose(4, 6), 3800, 6600, size=24),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_scale_follows_the_print_and_not_the_page(read, layout):
    sheet = LAYOUTS[layout]()
    assert words(read(sheet.pixels)) == sheet.words


def test_a_dark_banner_is_read_with_the_page_below_it(read):
    sheet = Sheet()
    sheet.draw.rectangle((0, 30, 1000, 130), 30)
    sheet.write(["Notice of cargo claim"], y=45, size=48, fill=255).write(prose(5, 6), y=180)
    assert words(read(sheet.pixels)) == sheet.words


def test_print_up_the_margin_is_read_and_does_not_turn_the_page(read, letter):
    note = Sheet(500, 50).write(["Customer copy 7731"], 10, 5)
    letter.image.paste(note.image.rotate(90, expand=True), (930, 100))
    reading = read(letter.pixels)
    assert (sorted(words(reading)), reading.rotation) == (sorted(letter.words + note.words), 0)


def test_accents_are_kept(read):
    names = ["Bérénice", "Größmühle", "Żółwiałąka", "Élodie", "François", "Wałęsa", "Österreich", "Muñoz"]
    sheet = Sheet().write([f"the order for {name} is late" for name in names], size=34)
    assert words(read(sheet.pixels)) == sheet.words


def test_runs_of_equal_digits_keep_their_length(read):
    amounts = ["$1100000.00", "99999.00", "CLM-1110022", "5588", "666666888.11", "000181747712"]
    sheet = Sheet().write([f"balance {amount} paid" for amount in amounts])
    assert words(read(sheet.pixels)) == sheet.words


@pytest.mark.parametrize("gutter", [22, 80])
def test_columns_are_read_one_after_the_other(read, gutter):
    sheet = Sheet(1200, 800).write(["Report on the shipment that arrived in the harbour"], size=36)
    column = ["carrier found the broken seal", "the broken seal carrier found"] * 4
    sheet.write(column, y=160, size=26, leading=1.3)
    right = max(box[2] for box in sheet.boxes[-5:]) + gutter
    sheet.write(prose(8, 4), right, 160, size=26, leading=1.3).write(prose(1, 9), y=500, size=26)
    assert words(read(sheet.pixels)) == sheet.words


def test_a_receipt_is_read_row_by_row(read):
    sheet = Sheet(900, 600)
    for row, item in enumerate(prose(8, 3)):
        for x, text in ((40, item), (560, "1"), (720, f"{row + 2}.50")):
            sheet.write([text], x, 40 + 48 * row)
    assert words(read(sheet.pixels)) == sheet.words


def specked():
    sheet = Sheet(1700, 2200)
    for x, y in np.random.default_rng(1).integers(100, 1600, (8, 2)).tolist():
        sheet.draw.ellipse((x, y, x + 7, y + 7), 0)
    return sheet.pixels


def container():
    sheet = Sheet(1200, 900)
    sheet.draw.rectangle((150, 200, 1050, 700), 90)
    for x in range(190, 1050, 60):
        sheet.draw.line((x, 210, x, 690), 40, 8)
    return grainy(sheet.pixels * 0.8, 8, 2)


def showing_through():
    return cv2.GaussianBlur(230 + Sheet().write(prose(8, 6)).pixels[:, ::-1] // 10, (0, 0), 1)


WORDLESS = {
    "specks": specked,
    "container": container,
    "show-through": showing_through,
    "texture": lambda: grainy(np.full((1200, 1600), 128), 40, 3),
    "one pixel": lambda: np.zeros((1, 1), np.uint8),
    "one row": lambda: grainy(np.full((1, 3000), 128), 60),
}


@pytest.mark.parametrize("picture", WORDLESS)
def test_a_page_without_print_has_no_words_no_turn_and_no_alarm(read, picture):
    reading = read(WORDLESS[picture]())
    assert (reading.lines, reading.rotation, reading.unread) == ((), 0, ())


def test_one_sideways_word_does_not_turn_a_picture(read):
    assert read(np.rot90(Sheet().write(["FRAGILE"], 300, 300, size=60).pixels)).rotation == 0


@pytest.mark.parametrize("lines", [RUSSIAN, GREEK], ids=["Cyrillic", "Greek"])
def test_another_script_is_unread_and_gives_no_latin_words(read, lines):
    sheet = Sheet().write(["Delivery note 4521"])
    latin = list(sheet.words)
    reading = read(sheet.write(lines, y=200).pixels)
    assert (words(reading), reading.rotation) == (latin, 0)
    unread = sum(np.ptp(corners(quad)[:, 0]) for quad in reading.unread)
    assert unread > 0.8 * sum(right - left for left, _, right, _ in sheet.boxes[len(latin) :])
    assert all(corners(quad)[:, 1].min() > 190 for quad in reading.unread)


@pytest.mark.parametrize("before", range(4))
def test_a_line_loses_no_letters_to_the_script_below_it(read, before):
    sheet = Sheet().write([*prose(before, 3), "Photographs were taken before unloading.", "at the dock."])
    latin = list(sheet.words)
    assert words(read(sheet.write(RUSSIAN * 2, y=400).pixels)) == latin


def test_chinese_is_read_only_when_the_profile_has_it(read):
    english = read(chinese())
    assert (words(english), len(english.unread)) == ([], 2)
    assert words(read(chinese(), "chi_sim", "eng")) == [CHINESE, CHINESE]


def test_a_signature_a_rule_and_a_barcode_raise_no_alarm(read):
    sheet = Sheet().write(["Signed for the carrier"])
    turn = np.linspace(0, 45, 400)
    loops = np.column_stack([80 + 7 * turn + 14 * np.cos(turn), 200 + 30 * np.sin(turn) * np.cos(turn / 7)])
    sheet.draw.line(loops.ravel().tolist(), 0, 3)
    for x in range(60, 900, 16):
        sheet.draw.line((x, 300, x + 9, 300), 0, 2)
    for x, width in zip(range(60, 600, 9), np.random.default_rng(0).integers(1, 6, 60).tolist(), strict=True):
        sheet.draw.rectangle((x, 400, x + width, 450), 0)
    reading = read(sheet.pixels)
    assert (words(reading)[:4], reading.unread) == (sheet.words, ())
