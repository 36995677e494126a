"""Seeded lines of made-up print, which show the quantiser what range each layer works in."""

import random
import string
from collections.abc import Iterator
from importlib.metadata import distribution

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

_WORDS = """the of and to in that was for with invoice total amount delivery received Thank you Street
account number quantity payment between government following Müller français être déjà Łódź año
reference signature weight shipping judge quickly vexing (copy) "note" e-mail: No. 12% $4.50 &"""
_SIZE = 40


def strips(height: int, width: int, count: int) -> Iterator[np.ndarray]:
    rng = random.Random(0)
    noto = distribution("ocrmypdf").locate_file("ocrmypdf/data/NotoSans-Regular.ttf")
    fonts = [ImageFont.truetype(str(noto), _SIZE), ImageFont.load_default(_SIZE)]
    for _ in range(count):
        lines = [_worn(_printed(rng, rng.choice(fonts)), rng, height) for _ in range(width // 100)]
        yield np.hstack(lines)[:, :width]


def _word(rng: random.Random) -> str:
    code = "".join(rng.choices(string.digits * 4 + string.ascii_uppercase + ".,:/-*#", k=rng.randint(2, 9)))
    word = rng.choice(_WORDS.split())
    return rng.choice([code, word, word, word.upper()])


def _printed(rng: random.Random, font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> np.ndarray:
    text = " ".join(_word(rng) for _ in range(6))
    margin = rng.randint(2, 9)
    _, top, right, bottom = map(int, font.getbbox(text))
    image = Image.new("L", (right + 40, bottom - top + 2 * margin), 255)
    ImageDraw.Draw(image).text((20, margin - top), text, 0, font, stroke_width=rng.choice([0, 0, 1]))
    return np.asarray(image)


def _worn(line: np.ndarray, rng: random.Random, height: int) -> np.ndarray:
    blurred = cv2.GaussianBlur(line, (0, 0), rng.uniform(0.3, 1.6))
    noisy = blurred + np.random.default_rng(rng.getrandbits(32)).normal(0, rng.choice([0, 8, 40]), line.shape)
    if rng.random() < 0.4:
        noisy = (noisy > rng.uniform(90, 170)) * 255.0
    ink, paper = rng.choice([0, 0, 40, 110]), rng.choice([255, 255, 220])
    faded = (ink + noisy.clip(0, 255) * (paper - ink) / 255).astype(np.uint8)
    width = round(line.shape[1] * height / line.shape[0] * rng.uniform(0.6, 1.1))
    return cv2.resize(faded, (width, height), interpolation=cv2.INTER_AREA)
