"""Draws pages as a scanner would deliver them. The same arguments always give the same pixels."""

import functools
import importlib.resources
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Inches = tuple[float, float]
A4: Inches = (8.27, 11.69)
A5: Inches = (5.83, 8.27)
LETTER: Inches = (8.5, 11.0)
DPI = 200


@functools.cache
def font(pixels: int) -> ImageFont.FreeTypeFont:
    """Noto Sans as OCRmyPDF ships it, so that no page depends on the machine's fonts."""
    face = importlib.resources.files("ocrmypdf") / "data" / "NotoSans-Regular.ttf"
    return ImageFont.truetype(io.BytesIO(face.read_bytes()), pixels, layout_engine=ImageFont.Layout.BASIC)


def sheet(lines: Sequence[str], *, size: Inches = A5, dpi: int = DPI, points: float = 11) -> Image.Image:
    """Black lines on white paper, before scanning."""
    page = Image.new("L", (round(size[0] * dpi), round(size[1] * dpi)), 255)
    pen, face = ImageDraw.Draw(page), font(round(points * dpi / 72))
    margin = min(page.size) // 12
    for number, line in enumerate(lines):
        corner = (margin, margin + round(number * face.size * 1.6))
        _, _, right, bottom = pen.textbbox(corner, line, face)
        if right > page.width or bottom > page.height:
            raise ValueError(f"Line {number + 1} runs off the page: pass a larger size or fewer points.")
        pen.text(corner, line, 0, face)
    page.info["dpi"] = (dpi, dpi)
    return page


def scanned(
    page: Image.Image, *, seed: int = 0, skew: float = 0.3, ink: int = 35, paper: int = 243
) -> Image.Image:
    """Adds skew in degrees, blur, uneven light and grain. `ink` and `paper` are grey levels."""
    soft = page.rotate(skew, Image.Resampling.BILINEAR, fillcolor=255).filter(ImageFilter.GaussianBlur(0.6))
    grey = ink + np.asarray(soft, np.float32) * ((paper - ink) / 255)
    grey -= np.linspace(0, 8, page.width, dtype=np.float32)
    grey += np.random.default_rng(seed).standard_normal(grey.shape, np.float32) * 2
    result = Image.fromarray(grey.clip(0, 255).astype(np.uint8))
    result.info["dpi"] = page.info["dpi"]
    return result


def scan(
    lines: Sequence[str], *, seed: int = 0, size: Inches = A5, dpi: int = DPI, points: float = 11
) -> Image.Image:
    """A grey scan of these lines."""
    return scanned(sheet(lines, size=size, dpi=dpi, points=points), seed=seed)


def encode(pages: Sequence[Image.Image], kind: str) -> bytes:
    """A file in the format that Pillow calls `kind`: JPEG or PNG for one page, TIFF or PDF for any number."""
    if kind == "PDF":
        import img2pdf

        images = [encode([page], "TIFF" if page.mode == "1" else "JPEG") for page in pages]
        return bytes(img2pdf.convert(images, nodate=True, engine=img2pdf.Engine.internal))
    out, first = io.BytesIO(), pages[0]
    if kind == "TIFF":
        codec = "group4" if all(page.mode == "1" for page in pages) else "tiff_adobe_deflate"
        first.save(
            out, kind, dpi=first.info["dpi"], compression=codec, save_all=True, append_images=pages[1:]
        )
    else:
        (only,) = pages
        only.save(out, kind, dpi=first.info["dpi"])
    return out.getvalue()
