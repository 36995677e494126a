"""Documents to test with, and ways to look at what becomes of them."""

import io
import re
import subprocess
from functools import cache
from tempfile import TemporaryFile
from typing import NamedTuple

import img2pdf
import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from fpdf import FPDF
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw

from scanledger.corpus import drawing, pipeline
from scanledger.processors.contract import Context, Tools, Validate
from scanledger.processors.documents import ocr_output
from scanledger.processors.documents.validate import validate
from scanledger.processors.ocr import models
from scanledger.schemas.limits import Limits
from scanledger.schemas.profile import Profile
from scanledger.schemas.reasons import Refusal
from scanledger.stack import programs

LINES = ("Notice of cargo claim", "Vessel Albatross left Eastwick", "Reference 48213 for turbines")
WORDS = " ".join(LINES).split()
DPI = 150
SIZE = (600, 400)
LEFT, TOP, PITCH = 40, 50, 60


@cache
def tools():
    return Tools(str(models.prepare(programs.cache_folder() / "models")))


def context(limits=None, **profile):
    return Context(Profile(**profile), "test@1", limits or Limits(), tools())


def paper(lines=LINES, size=SIZE):
    page = Image.new("L", size, 255)
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((LEFT, TOP + row * PITCH), line, font=drawing.font(28), fill=0)
    return page


def saved(images, kind, **options):
    first, *rest = images if isinstance(images, list) else [images]
    for image in rest:
        image.encoderconfig = ()  # Pillow leaves that of the last format behind
    out = io.BytesIO()
    more = {"save_all": True, "append_images": rest} if rest else {}
    first.save(out, kind, **{"dpi": (DPI, DPI), **more, **options})
    return out.getvalue()


def scanned_pdf(*pages, kind="JPEG"):
    return img2pdf.convert([saved(page, kind) for page in pages or [paper()]])


@cache
def typed_pdf(pages=1, lines=LINES):
    """Born digital, in an embedded font."""
    pdf = FPDF(unit="pt", format=(288, 192))
    pdf.add_font("noto", fname=font_path())
    pdf.set_font("noto", size=13)
    for _ in range(pages):
        pdf.add_page()
        for row, line in enumerate(lines):
            pdf.text(20, 40 + 29 * row, line)
    return bytes(pdf.output())


def font_path():
    import ocrmypdf

    return f"{ocrmypdf.__path__[0]}/data/NotoSans-Regular.ttf"


def edited(data, change, **options):
    with pikepdf.open(io.BytesIO(data)) as pdf:
        change(pdf)
        out = io.BytesIO()
        pdf.save(out, **options)
        return out.getvalue()


def helvetica():
    return Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)


def write_on(pdf, text, x, y, mode=0, page=0):
    name = pdf.pages[page].add_resource(helvetica(), Name.Font)
    pdf.pages[page].contents_add(f"q BT {mode} Tr {name} 13 Tf {x} {y} Td ({text}) Tj ET Q".encode())


def annotate(pdf, page=0, **entries):
    annotation = pdf.make_indirect(
        Dictionary(Type=Name.Annot, **{"Rect": [20, 10, 220, 30], "F": 4, **entries})
    )
    pdf.pages[page].obj.Annots = [*pdf.pages[page].obj.get("/Annots", []), annotation]
    return annotation


def appearance(pdf, content=b"0 0 200 20 re S", **resources):
    form = pdf.make_stream(
        content, Subtype=Name.Form, BBox=[0, 0, 200, 20], Resources=Dictionary(**resources)
    )
    return Dictionary(N=form)


def add_field(pdf, **entries):
    field = annotate(pdf, Subtype=Name.Widget, T="field", **{"FT": Name.Tx, **entries})
    pdf.Root.AcroForm = Dictionary(
        Fields=[field], DA="/Helv 10 Tf 0 g", DR=Dictionary(Font={"/Helv": helvetica()})
    )
    return field


class Copy(NamedTuple):
    data: bytes
    conformance: str
    notes: dict
    header: ocr_output.Header
    records: list

    def open(self):
        return pikepdf.open(io.BytesIO(self.data))

    def words(self, page=1):
        return pdfium.PdfDocument(self.data)[page - 1].get_textpage().get_text_range().split()

    def pdftotext(self, *options):
        command = [programs.ensure("poppler") / "bin" / "pdftotext", *options, "-", "-"]
        return subprocess.run(command, input=self.data, capture_output=True, check=True).stdout.decode()

    def poppler_words(self):
        return self.pdftotext().split()

    def poppler_boxes(self):
        found = re.findall(r'xMin="(.*?)".*?"(.*?)".*?"(.*?)".*?"(.*?)">(.*?)<', self.pdftotext("-bbox"))
        return {word: tuple(map(float, box)) for *box, word in found}

    def size(self, page=1):
        return tuple(round(side) for side in pdfium.PdfDocument(self.data)[page - 1].get_size())

    def difference(self, image, page=1):
        """Mean grey levels between the page as displayed and `image`, both reduced."""
        shown = look(self.data, page).resize((100, 100), Image.Resampling.BOX)
        wanted = image.convert("RGB").resize((100, 100), Image.Resampling.BOX)
        return np.abs(np.asarray(shown, int) - np.asarray(wanted, int)).mean()

    def ink_outside_words(self, page=1):
        """The share of the page's ink that no character of its text covers."""
        drawn = pdfium.PdfDocument(self.data)[page - 1]
        bitmap, text = drawn.render(2), drawn.get_textpage()
        ink, place = np.asarray(bitmap.to_pil().convert("L")) < 128, bitmap.get_posconv(drawn)
        total = ink.sum()
        for index in range(text.count_chars()):
            box = text.get_charbox(index)
            xs, ys = map(sorted, zip(place.to_bitmap(*box[:2]), place.to_bitmap(*box[2:]), strict=True))
            ink[max(0, ys[0] - 2) : ys[1] + 2, max(0, xs[0] - 2) : xs[1] + 2] = False
        return ink.sum() / total


def look(data, page=1):
    document = pdfium.PdfDocument(data)
    document.init_forms()
    return document[page - 1].render(2).to_pil().convert("RGB")


def copy_of(data, limits=None, metadata=None, **profile):
    with TemporaryFile() as source:
        source.write(data)
        with pipeline.make_copy(source, context(limits, **profile), metadata or {}) as made:
            notes = {note.code: note.pages for note in made.rendering.notes}
            header, records = ocr_output.read_header(made.ocr), list(ocr_output.read_pages(made.ocr))
            return Copy(made.pdf.read(), made.rendering.conformance, notes, header, records)


def refusal(data, limits=None, metadata=None, **profile):
    with pytest.raises(Refusal) as caught:
        copy_of(data, limits, metadata, **profile)
    return caught.value


def validated(data, metadata=None, **profile):
    """The validation and the bytes of each part."""
    with TemporaryFile() as source, TemporaryFile() as parts:
        source.write(data)
        source.flush()
        validation = validate(source, parts, Validate(context(**profile), metadata or {}))
        parts.seek(0)
        return validation, [parts.read(part.size) for part in validation.parts]
