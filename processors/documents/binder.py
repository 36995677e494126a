"""Binding image pages into one PDF, a page at a time. qpdf would hold every copied image in memory."""

from collections.abc import Iterable
from typing import BinaryIO

from pikepdf import Array, Dictionary, Object, Page, Stream

_CATALOG, _PAGES = 1, 2
_NUMBERS_PER_PAGE = 4  # the page, its content, its image and the image's colour profile


def unbind(page: Page, number: int) -> list[bytes]:
    """The objects of an image page, numbered for its place in the document, the page itself first."""
    first = _first_number(number)
    objects = [b""]

    def write(value: Object) -> bytes:
        if isinstance(value, Stream):
            data = value.read_raw_bytes()
            objects.append(b"<<%b/Length %d>>stream\n%b\nendstream" % (entries(value), len(data), data))
            return b"%d 0 R" % (first + len(objects) - 1)
        if isinstance(value, Dictionary):
            return b"<<%b>>" % entries(value)
        return b"[%b]" % b" ".join(map(write, value)) if isinstance(value, Array) else value.unparse(True)

    def entries(holder: Object) -> bytes:
        kept = ((key, value) for key, value in holder.items() if key not in ("/Length", "/Parent"))
        return b"".join(b"%b %b" % (key.encode(), write(value)) for key, value in kept)

    objects[0] = b"<<%b/Parent %d 0 R>>" % (entries(page.obj), _PAGES)
    return objects


def bind(pages: Iterable[list[bytes]], out: BinaryIO) -> None:
    offsets, kids = [], []

    def put(body: bytes) -> None:
        offsets.append(out.tell())
        out.writelines([b"%d 0 obj\n" % (_PAGES + len(offsets)), body, b"\nendobj\n"])

    out.write(b"%PDF-1.7\n")
    for number, objects in enumerate(pages, 1):
        kids.append(b"%d 0 R" % _first_number(number))
        for body in objects + [b"null"] * (_NUMBERS_PER_PAGE - len(objects)):
            put(body)
    catalog = out.tell()
    out.write(b"%d 0 obj\n<</Type/Catalog/Pages %d 0 R>>\nendobj\n" % (_CATALOG, _PAGES))
    tree = out.tell()
    out.write(b"%d 0 obj\n<</Type/Pages/Count %d/Kids[%b]>>\nendobj\n" % (_PAGES, len(kids), b" ".join(kids)))
    table, size = out.tell(), _PAGES + len(offsets) + 1
    out.write(b"xref\n0 %d\n0000000000 65535 f \n" % size)
    out.writelines(b"%010d 00000 n \n" % offset for offset in [catalog, tree, *offsets])
    out.write(b"trailer\n<</Size %d/Root %d 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (size, _CATALOG, table))
    out.flush()


def _first_number(page: int) -> int:
    return _PAGES + 1 + (page - 1) * _NUMBERS_PER_PAGE
