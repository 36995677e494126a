"""What a PDF's forms, appearances and patterns come to when they are drawn, held to the limits."""

import re
from collections import Counter
from typing import NamedTuple

from pikepdf import ContentStreamInlineImage, Name, Object, Pdf, Stream

from scanledger.processors.documents import bounds
from scanledger.processors.documents.objects import child, instructions, pixels
from scanledger.processors.documents.pdf_source import COMPLAINTS
from scanledger.schemas.limits import Limits

_DRAWS = re.compile(rb"Do|BI")
_DEEPEST = 40  # where pdfium stops following forms
_OVERHEAD = 1000  # bytes that a viewer spends on each use of a form, however short it is

Id = tuple[int, int]


class _Form(NamedTuple):
    size: int
    draws: Counter[Id]
    pixels: int = 0
    """Of its largest inline image."""


def check(pdf: Pdf, limits: Limits) -> None:
    """Forms that draw each other, or themselves, multiply: two lines of content can fill any memory."""
    forms = {one.objgen: _read(one) for one in pdf.objects if isinstance(one, Stream) and "/BBox" in one}
    bounds.check_pixels(max((form.pixels for form in forms.values()), default=0), limits)
    sizes: dict[Id, int] = {}
    for _ in range(_DEEPEST):
        shallower, sizes = sizes, {key: _drawn_size(form, sizes) for key, form in forms.items()}
        if sizes == shallower:
            return
        bounds.check_inflated(max(sizes.values()), limits)


def _drawn_size(form: _Form, sizes: dict[Id, int]) -> int:
    return _OVERHEAD + form.size + sum(count * sizes.get(key, 0) for key, count in form.draws.items())


def _read(form: Object) -> _Form:
    try:
        content = form.read_bytes()
        steps = instructions(form, "Do BI ID EI") if _DRAWS.search(content) else []
        inline = [pixels(step.iimage.obj) for step in steps if isinstance(step, ContentStreamInlineImage)]
    except (RuntimeError, *COMPLAINTS):  # whether a page needs it shows when that is drawn
        return _Form(0, Counter())
    held = child(form, "/Resources", "/XObject")
    drawn = (held.get(name) for step in steps for name in step.operands if isinstance(name, Name))
    draws = Counter(inner.objgen for inner in drawn if isinstance(inner, Stream))
    return _Form(len(content), draws, max(inline, default=0))
