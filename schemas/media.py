"""The kinds of file that are taken in, told from their first bytes and never from their names."""

import re

HEAD_BYTES = 4096
"""How much of a file `sniff` needs."""

PDF = "application/pdf"
TIFF = "image/tiff"
JPEG = "image/jpeg"
PNG = "image/png"
HEIC = "image/heic"
WEBP = "image/webp"
BMP = "image/bmp"
GIF = "image/gif"

# Images first: one may carry a PDF header in a comment, and readers of PDF skip whatever precedes theirs.
_SIGNATURES = {
    JPEG: rb"\xff\xd8\xff",
    PNG: rb"\x89PNG\r\n\x1a\n",
    TIFF: rb"II[*+]\x00|MM\x00[*+]",
    GIF: rb"GIF8[79]a",
    WEBP: rb"RIFF....WEBP",
    HEIC: rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
    BMP: rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    PDF: rb".*?%PDF-\d",
}


def sniff(head: bytes) -> str | None:
    """The media type of a file that begins with `head`, or None if it is no document."""
    head = head[:HEAD_BYTES]
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
