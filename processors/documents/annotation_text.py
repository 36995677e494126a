"""Making what form fields and annotations say searchable, since most extractors skip them.

Each gets a shadow on the page: its text again, invisible. A shadow is in the same font and place as the
appearance, so poppler, which does read appearances, drops it as a double.
"""

from typing import Any

import pikepdf
from pikepdf import Annotation, Array, Dictionary, Matrix, Name, Object, ObjectSet, Page, Pdf, Stream, String

from scanledger.processors.documents import geometry, pdf_source, text_font, text_layer
from scanledger.processors.documents.objects import (
    child,
    dictionaries,
    inherited,
    instructions,
    own_resources,
    rectangle,
)
from scanledger.processors.ocr.reading import Line, Word

_PREFIX = "/ScanledgerShadow"
_NOT_SHOWN = 2 | 32
_PASSWORD = 1 << 13
_TEXT_OPERATORS = "q Q cm BT ET Tc Tw Tz TL Tf Ts Td TD Tm T* Tj TJ ' \" Do"
_DEEPEST_FORM = 3
_VALUE_SIZE = 10
_SAYS_NOTHING = b"/Span <</ActualText ()>> BDC %b EMC"  # to poppler; pdfium passes over an empty one


def clear(pdf: Pdf) -> None:
    """A searchable copy may come back as a source, perhaps with other values."""
    seen = ObjectSet()  # all the pages may share either dictionary
    resources = filter(seen.add, (child(page.obj, "/Resources") for page in pdf.pages))
    for held in filter(seen.add, (child(one, "/XObject") for one in resources)):
        for name, form in held.items():
            if name.startswith(_PREFIX) and isinstance(form, Stream):
                form.write(b"")


def shadows(pdf: Pdf, page: Page, font: text_font.Typeface) -> bytes:
    """Operators that draw them."""
    operators = []
    redrawn = child(pdf.Root, "/AcroForm").get_bool("/NeedAppearances", False)
    for annotation in filter(_is_shown, dictionaries(page.obj, "/Annots")):
        value, view = _value(annotation), Annotation(annotation)
        look = view.get_appearance_stream(Name.N)
        stale = redrawn and value and annotation.get("/Subtype") == Name.Widget
        if (
            isinstance(look, Stream)
            and not stale
            and (shadow := _of_look(pdf, look, _DEEPEST_FORM)) is not None
        ):
            rotate = page.obj.get_int("/Rotate", 0) % 360
            operators.append(view.get_page_content_for_appearance(_add(page, shadow), rotate, 0, 0))
        elif value:
            drawn = _add(page, _of_value(pdf, value, view.rect, font)).unparse() + b" Do"
            # Poppler draws such a value itself, a little elsewhere, but drops letters that its font lacks.
            operators.append(_SAYS_NOTHING % drawn if value.isascii() else drawn)
    return b"\n".join(operators)


def _add(page: Page, shadow: Stream) -> Name:
    held = own_resources(page, "/XObject")
    number = shadow.objgen[0]
    while f"{_PREFIX}{number}" in held:
        number += 1
    held[f"{_PREFIX}{number}"] = shadow
    return Name(f"{_PREFIX}{number}")


def _is_shown(annotation: Object) -> bool:
    flags = inherited(annotation, "/Ff")
    secret = flags is not None and flags.as_int(0) & _PASSWORD
    hidden = annotation.get_int("/F", 0) & _NOT_SHOWN
    placed = rectangle(annotation) is not None
    wordless = annotation.get("/Subtype") == Name.Link or inherited(annotation, "/FT") == Name.Btn
    return placed and not (secret or hidden or wordless)


def _value(annotation: Object) -> str:
    is_text = annotation.get("/Subtype") == Name.FreeText
    value = annotation.get("/Contents") if is_text else inherited(annotation, "/V")
    try:
        return str(value).strip() if isinstance(value, String) else ""
    except (RuntimeError, UnicodeError):  # it claims an encoding that it is not in
        return ""


def _of_look(pdf: Pdf, look: Object, depth: int) -> Stream | None:
    try:
        steps = instructions(look, _TEXT_OPERATORS)
    except pdf_source.COMPLAINTS:  # viewers draw the page without it
        return None
    kept, forms = [], Dictionary()
    for step in steps:
        if str(step.operator) == "Do":
            name = next((name for name in step.operands if isinstance(name, Name)), Name.Missing)
            inner = child(look, "/Resources", "/XObject").get(name)
            is_form = depth and isinstance(inner, Stream) and inner.get("/Subtype") == Name.Form
            if inner is None or not is_form or (shadow := _of_look(pdf, inner, depth - 1)) is None:
                continue
            forms[name] = shadow
        kept.append(step)
    if not forms.keys() and not any(map(_has_text, (step.operands for step in kept))):
        return None
    fonts = child(look, "/Resources", "/Font") or child(pdf.Root, "/AcroForm", "/DR", "/Font")
    frame = {key[1:]: look[key] for key in ("/BBox", "/Matrix") if key in look}
    content = b"3 Tr\n" + pikepdf.unparse_content_stream(kept)
    return _form(pdf, content, Resources=Dictionary(Font=fonts, XObject=forms), **frame)


def _has_text(operands: Any) -> bool:
    strings = (
        item for operand in operands for item in (operand if isinstance(operand, Array) else [operand])
    )
    return any(isinstance(item, String) and bytes(item).strip() for item in strings)


def _of_value(pdf: Pdf, value: str, rect: pikepdf.Rectangle, font: text_font.Typeface) -> Stream:
    """For a value whose look is left to the viewer, so that its place is only known roughly."""
    rows = [row for row in value.splitlines() if row.strip()]
    size = min(_VALUE_SIZE, rect.height / len(rows))
    top = -rect.ury + ((rect.height - size) / 2 if len(rows) == 1 else 0)
    lines = []
    for index, row in enumerate(rows):
        end = min(rect.urx, rect.llx + len(row) * size * text_font.ADVANCE)
        quad = geometry.corners((rect.llx, top + index * size, end, top + (index + 1) * size))
        lines.append(Line(quad, (Word(row, quad, 1),)))
    content = text_layer.content(lines, Matrix(1, 0, 0, -1, 0, 0))
    return _form(pdf, content, BBox=rect.as_array(), Resources=Dictionary(Font=font.fonts_for(content)))


def _form(pdf: Pdf, content: bytes, **entries: Any) -> Stream:
    return pdf.make_stream(content, Type=Name.XObject, Subtype=Name.Form, **entries)
