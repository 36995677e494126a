"""Small whole files, and strategies that spoil them: by bytes, by TIFF tags, by PDF objects and operators."""

import struct
import zlib
from decimal import Decimal
from functools import cache

import pikepdf
from documents.making import add_field, annotate, appearance, edited, helvetica, saved, scanned_pdf, write_on
from hypothesis import strategies as st
from pikepdf import Array, Dictionary, Name, Stream
from PIL import Image, ImageDraw, ImageOps

from scanledger.corpus import drawing

AS_STORED = {"compress_streams": False, "stream_decode_level": pikepdf.StreamDecodeLevel.none}
EXTREMES = [0, 1, 2, 3, 7, 8, 16, 255, 256, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1]


def slip(mode="L"):
    page = Image.new("L", (128, 48), 255)
    ImageDraw.Draw(page).text((8, 8), "Claim 42", 0, drawing.font(24))
    return (ImageOps.colorize(page, "navy", "white") if mode != "L" else page).convert(mode)


def slips(count, mode="L"):
    return [slip(mode).rotate(number) for number in range(count)]


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return exif.tobytes()


@cache
def tiffs():
    return [
        saved(slips(5, "1"), "TIFF", compression="group4"),
        saved(slip("1"), "TIFF", compression="group4"),
        saved(slips(2), "TIFF", compression="tiff_lzw", strip_size=2000),
        saved(slip("RGB"), "TIFF", compression="jpeg"),
        saved(slip("P"), "TIFF", compression="packbits"),
        saved(slip(), "TIFF", exif=turned()),
    ]


@cache
def images():
    return [
        saved(slip("RGB"), "JPEG", exif=turned()),
        saved(slip(), "JPEG", progressive=True),
        saved(slips(2, "RGB"), "MPO"),
        saved(slip("P"), "PNG"),
        saved(slip("RGBA"), "PNG", exif=turned()),
        saved(slips(2), "PNG"),
        saved(slips(5), "GIF"),
        saved(slips(2), "WEBP"),
        saved(slip("1"), "BMP"),
        saved(slip("RGB"), "HEIF"),
        saved(slip("1"), "TIFF", big_tiff=True),
        *tiffs(),
    ]


def _fill_in(pdf):
    write_on(pdf, "Claim 24", 4, 6, mode=3)
    look = appearance(pdf, b"BT /Helv 10 Tf 2 6 Td (Quay) Tj ET", Font={"/Helv": helvetica()})
    add_field(pdf, V="Quay", AP=look, Rect=[2, 2, 50, 12])
    annotate(pdf, Subtype=Name.FreeText, Contents="Seen", Rect=[30, 12, 60, 22])


def _embellish(pdf):
    write_on(pdf, "Filed", 30, 2)
    pdf.pages[0].Resources.XObject.Frame = appearance(pdf).N
    pdf.pages[0].contents_add(b"/Frame Do")
    signature = pdf.make_indirect(Dictionary(Type=Name.Sig, ByteRange=[0, 1, 2, 3], Contents="x"))
    add_field(pdf, FT=Name.Sig, V=signature, AP=appearance(pdf))
    pdf.Root.AcroForm.XFA = pdf.make_stream(b"<xdp:xdp/>")
    pdf.Root.OpenAction = Dictionary(S=Name.JavaScript, JS="x")
    pdf.attachments["notes.txt"] = b"notes"


def _title(pdf):
    with pdf.open_metadata(set_pikepdf_as_editor=False) as xmp:
        xmp["dc:title"], xmp["pdfaid:part"] = "Claim", "2"
    annotate(pdf, Subtype=Name.Link, A=Dictionary(S=Name.Launch, F="x"))


@cache
def pdfs():
    def scan(change, *pages, kind="JPEG"):
        def fixed(pdf):
            pdf.docinfo = pdf.make_indirect(Dictionary(Author="Harbour Stores"))
            del pdf.trailer.ID
            change(pdf)

        return edited(scanned_pdf(*pages, kind=kind), fixed, static_id=True, **AS_STORED)

    return [
        scan(_fill_in, slip()),
        scan(_embellish, slip("RGB")),
        scan(_title, slip("P"), kind="PNG"),
        scan(id, *slips(5, "1"), kind="PNG"),
    ]


def whole(files):
    """By number, so that a failure's report does not print every file."""
    return st.integers(0, 999).map(lambda number: files()[number % len(files())])


_PATCHES = st.one_of(
    st.binary(max_size=4),
    st.builds(int.to_bytes, st.sampled_from(EXTREMES), st.just(4), st.sampled_from(["big", "little"])),
    st.sampled_from([b"0", b"9", b"-", b".", b" ", b"null"]),
)


@st.composite
def mutated(draw, files):
    """Headers and trailers get most of the damage, as that is where the parsers' decisions are."""
    data, dice = bytearray(draw(files)), draw(st.randoms(use_true_random=True))
    for patch in draw(st.lists(_PATCHES, min_size=1, max_size=4)):
        at = dice.randrange(min(dice.choice([64, 256, len(data), len(data)]), len(data)) + 1)
        at = len(data) - at if dice.random() < 0.2 else at
        data[at : at + (len(patch) if dice.random() < 0.8 else dice.randrange(9))] = patch
    if dice.random() < 0.15:
        del data[dice.randrange(len(data) + 1) :]
    return _with_checksums(data) if data.startswith(b"\x89PNG") else bytes(data)


def _with_checksums(png):
    """Or no damage would get past them."""
    at = 8
    while (end := at + 8 + int.from_bytes(png[at : at + 4])) + 4 <= len(png):
        png[end : end + 4] = zlib.crc32(png[at + 4 : end]).to_bytes(4)
        at = end + 4
    return bytes(png)


_TAGS = [254, 256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 282, 284, 296, 320, 322, 324, 325, 34675]


@st.composite
def retagged(draw):
    """A TIFF in which entries have another tag, type, count or value, or pages another successor."""
    data, dice = bytearray(draw(whole(tiffs))), draw(st.randoms(use_true_random=True))
    entries, links, (offset,) = [], [], struct.unpack_from("<I", data, 4)
    while offset:
        end = offset + 2 + 12 * struct.unpack_from("<H", data, offset)[0]
        entries += range(offset + 2, end, 12)
        links.append((end, offset))
        (offset,) = struct.unpack_from("<I", data, end)
    fields = [(0, "<H", _TAGS), (2, "<H", range(19)), (4, "<I", EXTREMES[:6]), (8, "<I", EXTREMES)]
    for _ in range(dice.randint(1, 2)):
        at, layout, values = dice.choice(fields)
        struct.pack_into(layout, data, dice.choice(entries) + at, dice.choice(values))
    if dice.random() < 0.2:
        struct.pack_into("<I", data, dice.choice(links)[0], dice.choice([dice.choice(links)[1], *EXTREMES]))
    return bytes(data)


_KEYS = """Rotate MediaBox CropBox UserUnit Contents Resources Annots Parent Kids Filter DecodeParms Width
SMask Mask Matrix BBox Rect AP N AS V F Ff FT Subtype Font XObject Metadata OCProperties OutputIntents XFA
AcroForm Names MarkInfo NeedAppearances Title DescendantFonts ToUnicode Group AA JS EF Perms""".split()  # noqa: SIM905
_NUMBERS = [*EXTREMES, -1, 45, -90, Decimal("0.00001"), Decimal("1.5"), 10**15]


def _containers(value, direct=True):
    if isinstance(value, Array | Dictionary | Stream) and (direct or not value.is_indirect):
        yield value
        for inner in value if isinstance(value, Array) else dict(value.items()).values():
            yield from _containers(inner, direct=False)


@st.composite
def rewired(draw):
    """A PDF that parses, in which entries are missing, of the wrong type, absurd, or lead in a circle."""
    dice = draw(st.randoms(use_true_random=True))

    def rewire(pdf):
        holders = [holder for top in pdf.objects for holder in _containers(top)]
        for holder in dice.choices(holders, k=dice.randint(1, 3)):
            values = [
                *(dice.choice(_NUMBERS), dice.choices(_NUMBERS, k=dice.choice([0, 1, 4, 6])), True, [None]),
                *("", "text", pikepdf.String(b"\xfe\xff\xd8"), pikepdf.Object.parse(b"/#ff"), Dictionary()),
                *(dice.choice([one for one in holders if one.is_indirect]), pdf.make_stream(b"(")),
            ]
            _put(holder, dice.choice(values), dice)

    return edited(draw(whole(pdfs)), rewire, static_id=True, fix_metadata_version=False, **AS_STORED)


def _put(holder, value, dice):
    if isinstance(holder, Array):
        holder.insert(dice.randint(0, len(holder)), value)
        del holder[dice.randrange(len(holder))]
        return
    keys = sorted(holder.keys() - {"/Length"})
    key = dice.choice(keys) if keys and dice.random() < 0.6 else f"/{dice.choice(_KEYS)}"
    if key in keys and dice.random() < 0.2:
        del holder[key]
    else:
        holder[key] = value


_OPERATORS = [
    *(b"q", b"Q", b"BT", b"ET", b"EMC", b"Tr", b"Tj", b"TJ", b"'", b'"', b"Do", b"cm", b"Tf", b"BDC", b"Tm"),
    *(b"3 Tr", b"0 Tr", b"BT /Helv 9 Tf 4 9 Td", b"(old) Tj", b"[(a) 9 (b)] TJ", b"(c) '", b'1 2 (d) "'),
    *(b"/Im0 Do", b"/Self Do", b"/Span <</ActualText (e)>> BDC", b"0 0 0 0 0 0 cm", b"1 1 9 9 re f"),
    *(b"BI /W 1 /H 1 /BPC 8 /CS /G ID x EI", b"BI /W 99999 /H 99999 /BPC 1 /CS /G ID x EI", b"BI", b"ID"),
    *(
        b"0",
        b"3.0",
        b"99999999999999999999",
        b"-1",
        b"null",
        b"true",
        b"/#ff",
        b"(",
        b"[",
        b"]",
        b"<<",
        b"\xff",
    ),
    *(b"99999999 0 0 99999999 0 0 cm", b".00001 0 0 .00001 0 0 cm"),
]
contents = st.lists(st.sampled_from(_OPERATORS), min_size=3, max_size=24).map(b" ".join)


def drawn_with(on_page, in_form):
    """A scan with an old layer and more content, and a form that is also a field's appearance."""

    def add(pdf):
        page = pdf.pages[0]
        form = page.Annots[0].AP.N
        form.write(in_form)
        form.Resources = page.Resources = pdf.make_indirect(page.Resources)
        page.Resources.XObject.Self, page.Resources.Font.Helv = form, helvetica()
        page.contents_add(on_page)

    return edited(pdfs()[0], add, static_id=True, **AS_STORED)
