"""The ways an image is stored: for each, how it should look and how to make the file."""

import struct

import numpy as np
from documents.making import SIZE, paper, saved
from PIL import Image, ImageCms, ImageOps

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def coloured():
    return ImageOps.colorize(paper(), "navy", "lightyellow")


def transparent(mode):
    return Image.merge(mode, [Image.new("L", SIZE)] * (len(mode) - 1) + [ImageOps.invert(paper())])


def bilevel():
    return paper().convert("1", dither=Image.Dither.NONE)


def deep():
    return Image.fromarray(np.asarray(paper()).astype(np.uint16) * 257)


def tiled():
    """One tile, which must be a multiple of 16 wide and high."""
    tile = paper(size=(608, 400)).tobytes()
    tags = {256: 600, 257: 400, 258: 8, 259: 1, 262: 1, 322: 608, 323: 400, 324: 122, 325: len(tile)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + tile


KINDS = {
    "jpeg": (coloured, lambda: saved(coloured(), "JPEG", quality=90, icc_profile=SRGB)),
    "cmyk jpeg": (paper, lambda: saved(paper().convert("CMYK"), "JPEG")),
    "cmyk tiff": (paper, lambda: saved(paper().convert("CMYK"), "TIFF", compression="tiff_lzw")),
    "grey jpeg with a colour profile": (paper, lambda: saved(paper(), "JPEG", icc_profile=SRGB)),
    "png with a broken profile": (paper, lambda: saved(paper(), "PNG", icc_profile=b"nonsense")),
    "rgba png": (paper, lambda: saved(transparent("RGBA"), "PNG")),
    "grey and alpha tiff": (paper, lambda: saved(transparent("LA"), "TIFF")),
    "palette png": (coloured, lambda: saved(coloured().quantize(16), "PNG", icc_profile=SRGB)),
    "palette tiff": (coloured, lambda: saved(coloured().quantize(16), "TIFF")),
    "one-bit png": (bilevel, lambda: saved(bilevel(), "PNG")),
    "16-bit png": (paper, lambda: saved(deep(), "PNG")),
    "16-bit tiff": (paper, lambda: saved(deep(), "TIFF")),
    "float tiff": (paper, lambda: saved(Image.fromarray(np.asarray(paper(), np.float32) / 255), "TIFF")),
    "group 3 fax": (bilevel, lambda: saved(bilevel(), "TIFF", compression="group3")),
    "group 4 fax": (bilevel, lambda: saved(bilevel(), "TIFF", compression="group4")),
    "fax in strips": (bilevel, lambda: saved(bilevel(), "TIFF", compression="group4", strip_size=2000)),
    "white-is-zero fax": (bilevel, lambda: saved(bilevel(), "TIFF", compression="group4", tiffinfo={262: 0})),
    "jpeg in tiff": (coloured, lambda: saved(coloured(), "TIFF", compression="jpeg")),
    "big tiff": (paper, lambda: saved(paper(), "TIFF", big_tiff=True)),
    "tiled tiff": (paper, tiled),
    "heic": (coloured, lambda: saved(coloured(), "HEIF")),
    "webp": (paper, lambda: saved(transparent("RGBA"), "WEBP")),
    "bmp": (coloured, lambda: saved(coloured(), "BMP")),
    "gif": (
        paper,
        lambda: saved(ImageOps.invert(paper()).point(lambda v: 1 if v > 127 else 0), "GIF", transparency=0),
    ),
}
