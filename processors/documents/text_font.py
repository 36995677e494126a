"""The one font of the text layer: OCRmyPDF's glyphless Occulta, with UTF-16 for character codes.

Since the codes are fixed, pages rendered apart share one copy of it, and nothing is subset.
"""

import io
import math
import re
import zlib
from functools import cache, cached_property
from importlib.metadata import distribution

from fontTools.ttLib import TTFont  # type: ignore[import-untyped, unused-ignore]
from pikepdf import Array, Dictionary, Name, Object, Pdf, Stream, String

NAME = "/FScanledger"
ADVANCE = 0.5
"""Of every character, in ems."""
DESCENT = 0.2

_RISE = 0.7  # ems by which each variant of the font is taller than the last
_VARIANTS = 3  # each way; poppler disbelieves an ascent or descent of 3 ems
_NAMED = re.compile(NAME.encode() + rb"(-?\d)? ")
_SHOWN = re.compile(rb"<([0-9a-f]*)> Tj")


def reaching(up: float) -> str:
    """The name of a variant whose box takes in a point `up` ems above its usual middle."""
    steps = max(-_VARIANTS, min(_VARIANTS, math.floor(up / _RISE + 0.5)))
    return f"{NAME}{steps or ''}"


class Typeface:
    """The font in one document. Viewers build its maps on opening, so those hold only the blocks in use."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self._blocks: set[int] = set()
        self._fonts: dict[int, Object] = {}

    def fonts_for(self, content: bytes) -> dict[str, Object]:
        """The font resources that a text layer needs."""
        blocks = set(bytes.fromhex(b"".join(_SHOWN.findall(content)).decode())[::2])
        if not blocks <= self._blocks:
            self._blocks |= blocks
            _, glyph_map, to_unicode = self._streams
            glyph_map.write(_program()[1].to_bytes(2) * 256 * (max(self._blocks) + 1))
            to_unicode.write(_to_unicode(sorted(self._blocks)))
        variants = sorted({int(steps or 0) for steps in _NAMED.findall(content)})
        for steps in (steps for steps in variants if steps not in self._fonts):
            self._fonts[steps] = self._embed(round(1000 * _RISE * steps))
        return {f"{NAME}{steps or ''}": self._fonts[steps] for steps in variants}

    @cached_property
    def _streams(self) -> tuple[Stream, Stream, Stream]:
        make = self._pdf.make_stream
        return make(_program()[0], Filter=Name.FlateDecode), make(b""), make(b"")

    def _embed(self, rise: int) -> Object:
        program, glyph_map, to_unicode = self._streams
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=Name.Occulta,
            Flags=5,
            FontBBox=[0, -200, 500, 800],
            ItalicAngle=0,
            Ascent=800 + max(rise, 0),
            Descent=-200 + min(rise, 0),
            CapHeight=800,
            StemV=80,
            FontFile2=program,
        )
        glyphs = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=Name.Occulta,
            CIDSystemInfo=Dictionary(Registry=String("Adobe"), Ordering=String("Identity"), Supplement=0),
            FontDescriptor=self._pdf.make_indirect(descriptor),
            CIDToGIDMap=glyph_map,
            DW=500,
        )
        font = Dictionary(
            Type=Name.Font,
            Subtype=Name.Type0,
            BaseFont=Name.Occulta,
            Encoding=Name("/Identity-H"),
            DescendantFonts=Array([self._pdf.make_indirect(glyphs)]),
            ToUnicode=to_unicode,
        )
        return self._pdf.make_indirect(font)


@cache
def _program() -> tuple[bytes, int]:
    """The font file, deflated, and the number of the glyph that stands for every character."""
    font = TTFont(
        str(distribution("ocrmypdf").locate_file("ocrmypdf/data/Occulta.ttf")), recalcTimestamp=False
    )
    glyph = font.getGlyphID("blank1")
    for table in ("cmap", "post", "OS/2"):  # PDF finds glyphs by number
        del font[table]
    program = io.BytesIO()
    font.save(program)
    return zlib.compress(program.getvalue()), glyph


def _to_unicode(blocks: list[int]) -> bytes:
    lines = [
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
        "1 begincodespacerange <0000> <FFFF> endcodespacerange",
        # A range may only vary in its last byte.
        *(f"1 beginbfrange <{high:02X}00> <{high:02X}FF> <{high:02X}00> endbfrange" for high in blocks),
        "endcmap CMapName currentdict /CMap defineresource pop end end",
    ]
    return "\n".join(lines).encode()
