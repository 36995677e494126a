"""Narrowing a page's resources to those that it draws with.

Many writers give every page one dictionary with all the images of the document. qpdf's own pruning copies
that dictionary for each page, passes over patterns, masks and appearances, and gives up on faulty content.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from pikepdf import Dictionary, Name, Object, ObjectSet, Page, Pdf, Stream, StreamDecodeLevel

from scanledger.processors.documents.objects import child, dictionaries, is_image, listed
from scanledger.processors.documents.pdf_source import COMPLAINTS

# Not colour spaces, which can apply without being named.
_KINDS = ("/XObject", "/Font", "/Pattern", "/Shading", "/ExtGState", "/Properties")
_NAME = re.compile(rb"/[^\0\s/%()<>\[\]{}]*")


class _Scope:
    """Gives its owner new resources, empty until they are asked for. The old ones may be shared, and stay."""

    def __init__(self, owner: Object) -> None:
        old = child(owner, "/Resources")
        self._held = {kind: old[kind] for kind in _KINDS if isinstance(old.get(kind), Dictionary)}
        self._kept = Dictionary({**dict(old.items()), **{kind: Dictionary() for kind in self._held}})
        if self._held:
            owner.Resources = self._kept

    def keep(self, name: Name) -> list[Object]:
        found = {kind: held[name] for kind, held in self._held.items() if name in held}
        for kind, resource in found.items():
            self._kept[kind][name] = resource
        return list(found.values())


def keep_own(pdf: Pdf, page: Page) -> None:
    """Also in the forms, patterns and appearances that the page leads to. A second time changes nothing."""
    outer = _Scope(page.obj)
    pending = [(content, outer) for content in [*listed(page.obj, "/Contents"), *_looks(page)]]
    narrowed = ObjectSet()
    seen: set[tuple[tuple[int, int], _Scope]] = set()
    while pending:
        drawn, scope = pending.pop()
        if not isinstance(drawn, Dictionary | Stream) or is_image(drawn):
            continue
        if isinstance(drawn.get("/Resources"), Dictionary):
            if not drawn.is_indirect:  # a Type 3 font, which its own resources may hold
                drawn = pdf.make_indirect(drawn)
            if not narrowed.add(drawn):
                continue
            scope = _Scope(drawn)
        if drawn.is_indirect and (drawn.objgen, scope) in seen:
            continue
        seen.add((drawn.objgen, scope))
        # Viewers look among the page's resources for what a form lacks.
        inner = [resource for name in _names(drawn) for resource in scope.keep(name) or outer.keep(name)]
        inner += [*child(drawn, "/CharProcs").values(), *listed(child(drawn, "/SMask"), "/G")]
        pending += [(one, scope) for one in inner]


def _looks(page: Page) -> Iterator[Object]:
    for annotation in dictionaries(page.obj, "/Annots"):
        for look in [*child(annotation, "/AP").values(), *child(annotation, "/MK").values()]:
            yield from look.values() if isinstance(look, Dictionary) else [look]


def _names(drawn: Object) -> Iterator[Name]:
    """Whatever looks like a name, so that a fault in the syntax hides none."""
    tokens: set[bytes] = set()
    if isinstance(drawn, Stream):
        with suppress(RuntimeError, *COMPLAINTS):  # what cannot be decoded draws nothing
            tokens = {found[0] for found in _NAME.finditer(drawn.read_bytes(StreamDecodeLevel.specialized))}
    for token in sorted(tokens):
        with suppress(RuntimeError, *COMPLAINTS):
            if isinstance(name := Object.parse(token), Name):
                yield name
