"""What people and the post do to a sheet before it is scanned. Each function draws in place."""

import random

import numpy as np
import zxingcpp
from PIL import Image, ImageChops, ImageDraw

from scanledger.corpus.drawing import font

Point = tuple[int, int]


def sign(sheet: Image.Image, at: Point, *, seed: int = 0) -> None:
    """A looping signature, about 40 mm wide at 200 dpi."""
    rng, along = np.random.default_rng(seed), np.linspace(0, 1, 500)
    loops = 2 * np.pi * (7 * along + 0.4 * np.sin(5 * along + rng.uniform(0, 6)))
    height = np.interp(along, np.linspace(0, 1, 8), rng.uniform(8, 45, 8))
    xs, ys = at[0] + 300 * along + 22 * np.cos(loops), at[1] + height * np.sin(loops) - 20 * along
    ImageDraw.Draw(sheet).line(list(zip(xs.tolist(), ys.tolist(), strict=True)), 30, 3, "curve")


def write_by_hand(sheet: Image.Image, text: str, at: Point, *, seed: int = 0) -> None:
    """Stands in for block handwriting: each letter has its own size, slant and baseline."""
    rng, x = random.Random(seed), float(at[0])
    for letter in text:
        face, glyph = font(rng.randint(36, 42)), Image.new("L", (80, 80))
        ImageDraw.Draw(glyph).text((20, 60), letter, 220, face, anchor="ls")
        glyph = glyph.rotate(rng.uniform(-13, 1), Image.Resampling.BICUBIC)
        sheet.paste(40, (round(x) - 20, at[1] - 60 + rng.randint(-2, 2)), glyph)
        x += face.getlength(letter) * (1.6 if letter == " " else 1)


def print_barcode(
    sheet: Image.Image, text: str, at: Point, *, symbology: str = "Code128", module: int = 3
) -> None:
    """`module` is the pixels of the narrowest bar."""
    code = zxingcpp.create_barcode(text, zxingcpp.barcode_format_from_str(symbology))
    sheet.paste(Image.fromarray(np.asarray(code.to_image(scale=module))), at)


def fold(sheet: Image.Image, y: int) -> None:
    """A crease across the sheet: toner has flaked off, there is a shadow, and the halves do not align."""
    sheet.paste(sheet.crop((0, y, sheet.width - 2, sheet.height)), (2, y))
    ImageDraw.Draw(sheet).line((0, y, sheet.width, y), 255, 5)
    light = 255 - 70 * np.exp(-(((np.arange(sheet.height) - y - 6) / 7) ** 2))
    shadow = Image.fromarray(light.astype(np.uint8)[:, None]).resize(sheet.size)
    sheet.paste(ImageChops.multiply(sheet, shadow))


def fade(sheet: Image.Image, *, seed: int = 0) -> None:
    """A worn thermal head: weak columns, and print that pales towards the end of the roll."""
    rng = np.random.default_rng(seed)
    heat = np.where(rng.random(sheet.width) < 0.04, 0.4, 1) * np.linspace(1, 0.7, sheet.height)[:, None]
    sheet.paste(Image.fromarray((255 - (255 - np.asarray(sheet)) * heat).astype(np.uint8)))
