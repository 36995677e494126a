"""Page images with known words."""

import random
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

NOTO = str(distribution("ocrmypdf").locate_file("ocrmypdf/data/NotoSans-Regular.ttf"))
WORDS = """carrier shipment arrived broken water floor crushed pallets written reply within thirty days
notice received 48213 invoice Harbour goods door seal surveyor found""".split()  # noqa: SIM905


def prose(lines, words, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.sample(WORDS, words)) for _ in range(lines)]


class Sheet:
    def __init__(self, width=1000, height=700):
        self.image = Image.new("L", (width, height), 255)
        self.draw = ImageDraw.Draw(self.image)
        self.words = []
        self.boxes = []

    def write(self, lines, x=60, y=60, size=28, leading=1.5, fill=0):
        font = ImageFont.truetype(NOTO, size)
        for number, line in enumerate(lines):
            at = [x, y + round(number * size * leading)]
            for word in line.split():
                self.draw.text(at, word, fill, font)
                self.words.append(word)
                self.boxes.append(self.draw.textbbox(at, word, font))
                at[0] += round(font.getlength(word + " "))
        return self

    @property
    def pixels(self):
        return np.array(self.image)


def words(reading):
    return [word.text for line in reading.lines for word in line.words]


def corners(quad):
    return np.reshape(quad, (4, 2))
