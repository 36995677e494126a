"""Seeded lines of made-up print, which show what each layer of a recogniser does on Latin text."""

import ctypes
import io
import random
import string
from collections.abc import Iterator
from importlib.metadata import distribution

import cv2
import numpy as np
import pikepdf
import pypdfium2 as pdfium
from PIL import Image, ImageDraw, ImageFont

_LETTERS = "eeeeeetttaaaaoooiiiinnnsssrrrhhlllddccuummffppgwybvkxjqz"
_ACCENTS = "éééèèêëààâäãåáąçćčďęěğíîïıłńñňóôöõøőœřśşšßťùúûüůűýźżž"
_SIGNS = "..,,::--//()*#%&@$€£'\"!?;=+[]<>_«»“”’—°"  # noqa: RUF001
_FACES = (
    *("Times-Roman", "Times-Roman", "Times-Roman", "Times-Bold", "Times-Italic"),
    *(
        "Courier",
        "Courier",
        "Courier-Bold",
        "Helvetica",
        "Helvetica-Bold",
        "Helvetica-Oblique",
        "Noto",
        "Noto",
    ),
)
_SIZE = 40


def strips(height: int, width: int, count: int) -> Iterator[np.ndarray]:
    _forget_system_fonts()
    rng = random.Random(0)
    for _ in range(count):
        strip = np.empty((height, 0), np.uint8)
        while strip.shape[1] < width:
            text, face = _text(rng), rng.choice(_FACES)
            line = _noto(text) if face == "Noto" else _standard(text, face)
            strip = np.hstack([strip, _worn(line, rng, round(len(text) * rng.uniform(13, 20)), height)])
        yield np.ascontiguousarray(strip[:, :width])


def _forget_system_fonts() -> None:
    """PDFium then draws the standard faces with its own fonts, which are the same on every machine."""
    nowhere = (ctypes.POINTER(ctypes.c_char) * 1)()
    pdfium.raw.FPDF_DestroyLibrary()
    pdfium.raw.FPDF_InitLibraryWithConfig(pdfium.raw.FPDF_LIBRARY_CONFIG(version=2, m_pUserFontPaths=nowhere))


def _text(rng: random.Random) -> str:
    text = " ".join(_word(rng) for _ in range(rng.randint(2, 5)))
    return rng.choice([text, text, text, text.title(), text.upper()])


def _word(rng: random.Random) -> str:
    pool = rng.choice(
        [_LETTERS, _LETTERS, _LETTERS, _LETTERS * 2 + _ACCENTS, string.digits * 4 + "0000.,-/:"]
    )
    return "".join(rng.choices(pool, k=rng.randint(1, 8))) + rng.choice(_SIGNS) * (rng.random() < 0.4)


def _noto(text: str) -> np.ndarray:
    font = ImageFont.truetype(
        str(distribution("ocrmypdf").locate_file("ocrmypdf/data/NotoSans-Regular.ttf")), _SIZE
    )
    image = Image.new("L", (_SIZE * (len(text) + 1), 2 * _SIZE), 255)
    ImageDraw.Draw(image).text((_SIZE // 2, _SIZE // 4), text, 0, font)
    return np.asarray(image)


def _standard(text: str, face: str) -> np.ndarray:
    name = pikepdf.Name
    font = pikepdf.Dictionary(Subtype=name.Type1, BaseFont=name(f"/{face}"), Encoding=name.WinAnsiEncoding)
    pdf, saved = pikepdf.new(), io.BytesIO()
    page = pdf.add_blank_page(page_size=(_SIZE * (len(text) + 1), 2 * _SIZE))
    page.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font))
    shown = text.encode("cp1252", "replace").hex()
    page.Contents = pdf.make_stream(f"BT /F {_SIZE} Tf 20 25 Td <{shown}> Tj ET".encode())
    pdf.save(saved)
    with pdfium.PdfDocument(saved.getvalue()) as document:
        return np.array(document[0].render(grayscale=True).to_numpy()).reshape(2 * _SIZE, -1)


def _worn(line: np.ndarray, rng: random.Random, width: int, height: int) -> np.ndarray:
    """As a scanner, a fax or a till would leave it, and cut out as the engine cuts it."""
    left, top, wide, tall = cv2.boundingRect(255 - line)
    above, below = (round(tall * rng.uniform(0.02, 0.2)) for _ in range(2))
    line = line[max(0, top - above) : top + tall + below, max(0, left - 14) : left + wide + 14]
    noise = np.random.default_rng(rng.getrandbits(32))
    if rng.random() < 0.3:
        coarse = rng.uniform(0.35, 0.6)
        line = cv2.resize(line, None, fx=coarse, fy=coarse, interpolation=cv2.INTER_AREA)
    worn = cv2.GaussianBlur(line, (0, 0), len(line) * rng.uniform(0.01, 0.035)).astype(float)
    worn += noise.normal(0, rng.choice([0, 8, 25]), line.shape)
    if rng.random() < 0.5:
        worn = (worn > (worn.min() + 255) / 2 + rng.uniform(-10, 60)) * 255.0
    faded = np.interp(worn, (max(worn.min(), 0), 255), (rng.choice([0, 0, 0, 60]), 255)).astype(np.uint8)
    return np.asarray(cv2.resize(faded, (width + 16, height), interpolation=cv2.INTER_AREA))
