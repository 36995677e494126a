import subprocess
import tempfile
from unittest.mock import Mock

import numpy as np
import pytest
from ocr.sheets import Sheet, corners, words
from PIL import Image

from scanledger.processors.contract import Tools
from scanledger.processors.ocr import engine, languages, tesseract
from scanledger.stack import programs

LINES = [
    "Настоящим подтверждаем получение груза",
    "Оплата будет произведена после проверки",
    "Документы переданы водителю лично",
]


@pytest.fixture(scope="module")
def both(tools):
    return Tools(tools.models, str(programs.ensure("tesseract")))


@pytest.fixture
def sheet():
    return Sheet(1000, 300).write(LINES, size=34)


@pytest.mark.parametrize("quarters", range(4))
def test_cyrillic_is_read_upright_with_words_on_their_ink(both, sheet, quarters):
    reading = engine.read(np.rot90(sheet.pixels, quarters), ["rus"], both)
    assert (words(reading), reading.rotation, reading.unread) == (sheet.words, 90 * quarters, ())
    assert reading.engine.startswith("Tesseract 5")
    found = [corners(word.quad)[::2].ravel() for line in reading.lines for word in line.words]
    assert np.median(np.abs(np.array(found) - sheet.boxes)) < 3


def test_the_lines_of_an_upright_page_are_found_once(both, sheet, monkeypatch):
    monkeypatch.setattr(tesseract, "find_lines", finder := Mock(wraps=tesseract.find_lines))
    engine.read(sheet.pixels, ["rus"], both)
    assert finder.call_count == 1


def test_a_skewed_page_is_levelled_for_tesseract(both, sheet):
    skewed = np.array(sheet.image.rotate(7, Image.Resampling.BICUBIC, True, fillcolor=255))
    assert words(engine.read(skewed, ["rus", "eng"], both)) == sheet.words


def test_reading_needs_no_temp_folder_and_leaves_no_file(both, sheet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert words(engine.read(sheet.pixels, ["rus"], both)) == sheet.words
    assert list(tmp_path.iterdir()) == []


def test_a_timeout_is_an_error_and_not_an_empty_page(both, sheet, monkeypatch):
    monkeypatch.setattr(tesseract, "TIMEOUT", 0.001)
    with pytest.raises(subprocess.TimeoutExpired):
        engine.read(sheet.pixels, ["rus"], both)


def test_a_worker_without_tesseract_says_so(tools, sheet):
    with pytest.raises(RuntimeError, match="rus needs Tesseract"):
        engine.read(sheet.pixels, ["rus"], tools)


def test_every_known_language_is_installed(both):
    installed = {path.stem for path in programs.ensure("tesseract").glob("share/tessdata/*.traineddata")}
    assert installed >= languages.LATIN | languages.HAN | languages.TESSERACT


def test_only_scripts_outside_the_default_model_need_tesseract():
    assert not languages.needs_tesseract(["eng", "pol", "jpn"])
    assert languages.needs_tesseract(["eng", "ara"])


@pytest.mark.parametrize("codes", [["en"], ["eng", "../rus"], []])
def test_an_unknown_language_is_refused_with_an_example(codes):
    with pytest.raises(ValueError, match="'eng'"):
        languages.check(codes)
