"""Makes real copies, and has the gate judge them, whole or damaged."""

import functools
import io
from tempfile import TemporaryFile

import pikepdf
from fpdf import FPDF
from PIL import Image

from scanledger.corpus import marks, pipeline
from scanledger.processors.contract import Context, Tools
from scanledger.processors.documents import ocr_output
from scanledger.processors.ocr import models
from scanledger.processors.steps import Copy
from scanledger.schemas.limits import Limits
from scanledger.schemas.profile import Profile
from scanledger.stack.programs import cache_folder


def context(**profile):
    tools = Tools(str(models.prepare(cache_folder() / "models")))
    return Context(Profile(**profile), "test@1", Limits(), tools)


def stored(content):
    file = TemporaryFile()  # noqa: SIM115
    file.write(content)
    return file


@functools.cache
def copy_of(source, renditions):
    with stored(source) as file, pipeline.make_copy(file, context(renditions=renditions), {}) as copy:
        return copy.pdf.read(), copy.ocr.read(), copy.pages, copy.rendering


def gate(source, damage=None, *, misread=None, output=None, metadata=None, **profile):
    """`damage` changes the copy, and `misread` the list of what the engine says it read."""
    pdf, ocr, pages, rendering = copy_of(source, profile.get("renditions", ("ocr",)))
    pdf = edited(pdf, damage) if damage else output or pdf
    if misread:
        header, records = (
            ocr_output.read_header(io.BytesIO(ocr)),
            list(ocr_output.read_pages(io.BytesIO(ocr))),
        )
        ocr = b"".join(map(ocr_output.encode, [header, *misread(records)]))
    return verified(source, (pdf, ocr, pages, rendering), metadata, **profile)


def verified(source, copy, metadata=None, runner=pipeline.IN_PROCESS, **profile):
    pdf, ocr, pages, rendering = copy
    with stored(source) as file, stored(pdf) as pdf_file, stored(ocr) as ocr_file:
        copy = Copy(pdf_file, ocr_file, pages, rendering)
        return pipeline.verify(file, copy, context(**profile), metadata or {}, runner)


def failed(result):
    return {finding.code: finding.pages for finding in result.evidence.verdict.failed}


def notes(result):
    return {finding.code: finding.pages for finding in result.evidence.verdict.notes}


def edited(content, edit):
    out = io.BytesIO()
    with pikepdf.open(io.BytesIO(content)) as pdf:
        edit(pdf)
        pdf.save(out, deterministic_id=True)
    return out.getvalue()


def saved(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def born_digital(*pages, signed=False):
    """A5 pages of real text. `signed` puts the picture of a signature under the last."""
    pdf = FPDF(format=(148, 210))
    pdf.set_font("Helvetica", size=11)
    for lines in pages:
        pdf.add_page()
        pdf.multi_cell(0, 7, "\n".join(lines))
    if signed:
        picture = Image.new("L", (400, 160), 255)
        marks.sign(picture, (40, 90))
        pdf.image(picture, x=15, y=150, w=45)
    return bytes(pdf.output())


def with_field(content, value):
    def add(pdf):
        font = pikepdf.Dictionary(
            Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica
        )
        look = pdf.make_stream(
            f"BT /F 10 Tf 2 5 Td ({value}) Tj ET".encode(),
            Subtype=pikepdf.Name.Form,
            BBox=[0, 0, 200, 18],
            Resources=pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font)),
        )
        field = pikepdf.Dictionary(Subtype=pikepdf.Name.Widget, FT=pikepdf.Name.Tx, T="amount", V=value, F=4)
        field.Rect, field.AP = [40, 100, 240, 118], pikepdf.Dictionary(N=look)
        field = pdf.make_indirect(field)
        pdf.pages[0].Annots, pdf.Root.AcroForm = [field], pikepdf.Dictionary(Fields=[field])

    return edited(content, add)
