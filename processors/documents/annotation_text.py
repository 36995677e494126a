"""Making what form fields and annotations say searchable. Most extractors skip them."""

import pikepdf
from pikepdf import Annotation, ContentStreamInstruction, Matrix, Name, Object, Operator, Page, Pdf, Stream

from scanledger.processors.documents import geometry, text_layer
from scanledger.processors.documents.objects import child, dictionaries, inherited, own_resources
from scanledger.processors.ocr.reading import Line, Word

_NOT_SHOWN = 2 | 32
_PASSWORD = 1 << 13
_TEXT_OPERATORS = "q Q cm BT ET Tc Tw Tz TL Tf Ts Td TD Tm T* Tj TJ ' \" Do"
_DEEPEST_FORM = 4


def shadows(pdf: Pdf, page: Page) -> bytes:
    """Operators that draw the text of each appearance again, invisibly.

    It is in the same font and place, so poppler, which does read appearances, drops it as a double.
    """
    operators = []
    for index, annotation in enumerate(_shown(page)):
        look = Annotation(annotation).get_appearance_stream(Name.N)
        if isinstance(look, Stream) and (shadow := _shadow(pdf, look, _DEEPEST_FORM)) is not None:
            name = Name(f"/Scanledger{shadow.objgen[0]}.{index}")
            own_resources(page, "/XObject")[name] = shadow
            rotate = page.obj.get_int("/Rotate", 0)
            operators.append(Annotation(annotation).get_page_content_for_appearance(name, rotate, 0, 0))
    return b"\n".join(operators)


def bare_values(page: Page) -> bytes:
    """Operators, in the text layer's font, for values whose look is left to the viewer."""
    flip = Matrix(1, 0, 0, -1, 0, 0)
    lines = []
    for annotation in _shown(page):
        value = inherited(annotation, "/V")
        if isinstance(value, pikepdf.String) and "/AP" not in annotation:
            rect = Annotation(annotation).rect
            lines += _lay_out(str(value), (rect.llx, -rect.ury, rect.urx, -rect.lly))
    return text_layer.content(lines, flip)


def _shown(page: Page) -> list[Object]:
    def says_something(annotation: Object) -> bool:
        flags = inherited(annotation, "/Ff")
        secret = flags is not None and flags.as_int(0) & _PASSWORD
        hidden = annotation.get_int("/F", 0) & _NOT_SHOWN
        placed = len(annotation.get_list("/Rect", [])) == 4
        return placed and not (secret or hidden or inherited(annotation, "/FT") == Name.Btn)

    return [
        a for a in dictionaries(page.obj, "/Annots") if a.get("/Subtype") != Name.Link and says_something(a)
    ]


def _shadow(pdf: Pdf, look: Object, depth: int) -> Stream | None:
    try:
        steps = pikepdf.parse_content_stream(look, _TEXT_OPERATORS)
    except pikepdf.PikepdfError:  # viewers draw the page without it
        return None
    kept, forms = [ContentStreamInstruction([3], Operator("Tr"))], pikepdf.Dictionary()
    for step in steps:
        if str(step.operator) == "Do":
            inner = child(look, "/Resources", "/XObject", *map(str, step.operands))
            is_form = depth and inner.get("/Subtype") == Name.Form
            if not is_form or (shadow := _shadow(pdf, inner, depth - 1)) is None:
                continue
            forms[step.operands[0]] = shadow
        kept.append(step)
    if not any(str(step.operator) in ("Tj", "TJ", "'", '"', "Do") for step in kept):
        return None
    fonts = child(look, "/Resources", "/Font") or child(pdf.Root, "/AcroForm", "/DR", "/Font")
    frame = {key[1:]: look[key] for key in ("/BBox", "/Matrix") if key in look}
    resources = pikepdf.Dictionary(Font=fonts, XObject=forms)
    content = pikepdf.unparse_content_stream(kept)
    return pdf.make_stream(content, Type=Name.XObject, Subtype=Name.Form, Resources=resources, **frame)


def _lay_out(value: str, box: geometry.Box) -> list[Line]:
    left, top, right, bottom = box
    rows = [row for row in value.splitlines() if row.strip()]
    height = min(12, (bottom - top) / max(1, len(rows)))
    top += (bottom - top - height) / 2 if len(rows) == 1 else 0
    lines = []
    for index, row in enumerate(rows):
        end = min(right, left + len(row) * height / 2)
        quad = geometry.corners((left, top + index * height, end, top + (index + 1) * height))
        lines.append(Line(quad, (Word(row, quad, 1),)))
    return lines
