"""The one font of the text layer: OCRmyPDF's glyphless Occulta, with UTF-16 for character codes.

Since the codes are fixed, pages rendered apart share one copy of it, and nothing is subset.
"""

import io
import zlib
from functools import cache
from importlib.metadata import distribution

from fontTools.ttLib import TTFont  # type: ignore[import-untyped, unused-ignore]
from pikepdf import Array, Dictionary, Name, Object, Pdf, String

NAME = "/FScanledger"
ADVANCE = 0.5
"""Of every character, in ems."""
DESCENT = 0.2


def embed(pdf: Pdf) -> Object:
    program, glyph_map, to_unicode = (pdf.make_stream(data, Filter=Name.FlateDecode) for data in _streams())
    descriptor = Dictionary(
        Type=Name.FontDescriptor,
        FontName=Name.Occulta,
        Flags=5,
        FontBBox=[0, -200, 500, 800],
        ItalicAngle=0,
        Ascent=800,
        Descent=-200,
        CapHeight=800,
        StemV=80,
        FontFile2=program,
    )
    glyphs = Dictionary(
        Type=Name.Font,
        Subtype=Name.CIDFontType2,
        BaseFont=Name.Occulta,
        CIDSystemInfo=Dictionary(Registry=String("Adobe"), Ordering=String("Identity"), Supplement=0),
        FontDescriptor=pdf.make_indirect(descriptor),
        CIDToGIDMap=glyph_map,
        DW=500,
    )
    font = Dictionary(
        Type=Name.Font,
        Subtype=Name.Type0,
        BaseFont=Name.Occulta,
        Encoding=Name("/Identity-H"),
        DescendantFonts=Array([pdf.make_indirect(glyphs)]),
        ToUnicode=to_unicode,
    )
    return pdf.make_indirect(font)


@cache
def _streams() -> tuple[bytes, bytes, bytes]:
    font = TTFont(
        str(distribution("ocrmypdf").locate_file("ocrmypdf/data/Occulta.ttf")), recalcTimestamp=False
    )
    glyph_map = font.getGlyphID("blank1").to_bytes(2) * 0x10000
    for table in ("cmap", "post", "OS/2"):  # PDF finds glyphs by number
        del font[table]
    program = io.BytesIO()
    font.save(program)
    return zlib.compress(program.getvalue()), zlib.compress(glyph_map), zlib.compress(_to_unicode())


def _to_unicode() -> bytes:
    # A range may only vary in its last byte, and a block holds at most 100 of them.
    ranges = [f"<{high:02X}00> <{high:02X}FF> <{high:02X}00>" for high in range(256)]
    blocks = ["\n".join(["64 beginbfrange", *ranges[at : at + 64], "endbfrange"]) for at in range(0, 256, 64)]
    lines = [
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
        "1 begincodespacerange <0000> <FFFF> endcodespacerange",
        *blocks,
        "endcmap CMapName currentdict /CMap defineresource pop end end",
    ]
    return "\n".join(lines).encode()
