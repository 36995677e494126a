"""Taking an earlier OCR layer off a page, so that its words are not there twice."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import pikepdf
from pikepdf import Array, ContentStreamInstruction, Dictionary, Name, Object, Operator, Page, Pdf, String

from scanledger.processors.documents.objects import (
    Garbled,
    Path,
    child,
    drop,
    instructions,
    is_image,
    xobjects,
)

_SHOWS = {b"Tj", b"TJ", b"'", b'"'}
_TEXT = _SHOWS | set(b"BT ET Tc Tw Tz TL Tf Tr Ts Td TD Tm T*".split())
_INVISIBLE = 3


def rewrites(page: Page) -> Iterator[tuple[Path, bytes]]:
    """Deflated content for the page and for each of its forms that draws invisible text."""
    holders: list[tuple[Path, Object]] = [((), page.obj)]
    holders += [(path, form) for path, form in xobjects(page) if not is_image(form)]
    for path, holder in holders:
        if (content := _without_invisible_text(holder)) is not None:
            yield path, zlib.compress(content)


def _without_invisible_text(holder: Object) -> bytes | None:
    try:
        steps = instructions(holder)
    except Garbled:  # viewers pass over that, so it stays, for the gate to judge
        return None
    operators = [step.operator.unparse() for step in steps]
    modes, invisible = [0], set()
    for index, operator in enumerate(operators):
        if operator == b"q":
            modes.append(modes[-1])
        elif operator == b"Q" and len(modes) > 1:
            modes.pop()
        elif operator == b"Tr" and len(steps[index].operands) == 1:
            mode = steps[index].operands[0]  # None for a null, or a number that is too large
            modes[-1] = 0 if mode is None else mode.as_int(0)
        elif operator in _SHOWS and modes[-1] == _INVISIBLE:
            invisible.add(index)
    if not invisible:
        return None
    for index in _spans_of(invisible, operators):
        for properties in steps[index].operands:
            if isinstance(properties, Dictionary):
                drop(properties, "/ActualText")  # it would outlast the words
    if len(invisible) == sum(operator in _SHOWS for operator in operators):
        kept = [step for step, operator in zip(steps, operators, strict=True) if operator not in _TEXT]
    else:
        kept = [_emptied(step) if index in invisible else step for index, step in enumerate(steps)]
    return pikepdf.unparse_content_stream(kept)


def _spans_of(invisible: set[int], operators: list[bytes]) -> Iterator[int]:
    """Where marked content begins that holds invisible text and nothing else."""
    starts: list[int] = []
    last_hidden = last_drawn = -1
    for index, operator in enumerate(operators):
        if operator in (b"BDC", b"BMC"):
            starts.append(index)
        elif operator == b"EMC" and starts:
            if last_drawn < (start := starts.pop()) < last_hidden:
                yield start
        elif index in invisible:
            last_hidden = index
        elif operator in _SHOWS or operator not in _TEXT | {b"q", b"Q", b"cm"}:
            last_drawn = index


def _emptied(show: Any) -> ContentStreamInstruction:
    """Some of these operators also move to the next line."""
    nothing = Array() if show.operator == Operator("TJ") else String("")
    return ContentStreamInstruction([*list(show.operands)[:-1], nothing], show.operator)


def apply(pdf: Pdf, page: Page, contents: Sequence[tuple[Path, bytes]]) -> None:
    for path, content in contents:
        if path:
            form = child(page.obj, *(key for name in path for key in ("/Resources", "/XObject", name)))
            form.write(content, filter=Name.FlateDecode)
        else:
            page.obj.Contents = pdf.make_stream(content, Filter=Name.FlateDecode)
    if contents:
        page.remove_unreferenced_resources()  # the old layer's font, which is seldom embedded
