"""What a PDF's form says about the whole file."""

import re
from typing import BinaryIO, NamedTuple

import pikepdf


class Form(NamedTuple):
    signed: bool = False
    dynamic: bool = False
    """Its pages are placeholders, and the content exists only as XFA."""


def inspect(file: BinaryIO) -> Form:
    file.seek(0)
    try:
        with pikepdf.open(file, inherit_page_attributes=False) as pdf:
            form, dynamic = pdf.Root.get("/AcroForm"), pdf.Root.get_bool("/NeedsRendering", False)
            if not isinstance(form, pikepdf.Dictionary):
                return Form(_is_certified(pdf), dynamic)
            dynamic = dynamic or ("/XFA" in form and _is_dynamic(form))
            return Form(_is_certified(pdf) or _holds_signature(form), dynamic)
    except (pikepdf.PikepdfError, UnicodeDecodeError):  # The second is a complaint that quotes raw bytes.
        # No viewer would find a form either, and the pages are still checked.
        return Form()


def _is_certified(pdf: pikepdf.Pdf) -> bool:
    permissions = pdf.Root.get("/Perms")
    return isinstance(permissions, pikepdf.Dictionary) and "/DocMDP" in permissions


def _is_dynamic(form: pikepdf.Dictionary) -> bool:
    packets = (packet for packet in _listed(form.XFA) if isinstance(packet, pikepdf.Stream))
    return not _listed(form.get("/Fields")) or any(
        re.search(rb"<dynamicRender>\s*required", packet.read_bytes()) for packet in packets
    )


def _holds_signature(form: pikepdf.Dictionary) -> bool:
    waiting, seen = _listed(form.get("/Fields")), set()
    while waiting:
        field = waiting.pop()
        if not isinstance(field, pikepdf.Dictionary) or (field.is_indirect and field.objgen in seen):
            continue
        seen.add(field.objgen)
        value = field.get("/V")
        if isinstance(value, pikepdf.Dictionary) and "/ByteRange" in value:
            return True
        waiting += _listed(field.get("/Kids"))
    return False


def _listed(value: pikepdf.Object | None) -> list[pikepdf.Object]:
    if isinstance(value, pikepdf.Array):
        return list(value.as_list())
    return [] if value is None else [value]
