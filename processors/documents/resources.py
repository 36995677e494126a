"""Narrowing a page's resources to those that it draws with.

Many writers give every page one dictionary with all the images of the document. qpdf's own pruning copies
that dictionary for each page, passes over patterns, masks and appearances, and gives up on faulty content.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import lru_cache
from itertools import filterfalse

from pikepdf import Dictionary, Name, Object, ObjectSet, Page, Pdf, Stream, StreamDecodeLevel

from scanledger.processors.documents.objects import child, dictionaries, is_image, listed
from scanledger.processors.documents.pdf_source import COMPLAINTS

# Not colour spaces, which can apply without being named.
_KINDS = ("/XObject", "/Font", "/Pattern", "/Shading", "/ExtGState", "/Properties")
_NAME = re.compile(rb"/[^\0\s/%()<>\[\]{}]*")
_STRAY = re.compile("#(?![0-9a-fA-F]{2})")
_REMEMBERED = 256


class _Scope:
    """Gives its owner new resources, empty until they are asked for. The old ones may be shared, and stay."""

    def __init__(self, owner: Object) -> None:
        old = child(owner, "/Resources")
        self._held = {kind: old[kind] for kind in _KINDS if isinstance(old.get(kind), Dictionary)}
        self._kept = copy(old)  # not through a dict, which cannot bring back a key that is not UTF-8
        for kind in self._held:
            self._kept[kind] = Dictionary()
        if self._held:
            owner.Resources = self._kept

    def keep(self, name: Name) -> list[Object]:
        found = {kind: held[name] for kind, held in self._held.items() if name in held}
        for kind, resource in found.items():
            self._kept[kind][name] = resource
        return list(found.values())


class Narrower:
    """For one open PDF, whose pages may all draw with the same fonts and forms."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self._uses_of = lru_cache(_REMEMBERED)(lambda objgen: _uses(pdf.get_object(objgen)))

    def keep_own(self, page: Page) -> None:
        """Also in the forms, patterns and appearances that it leads to. A second time changes nothing."""
        outer = _Scope(page.obj)
        pending = [(content, outer) for content in [*listed(page.obj, "/Contents"), *_looks(page)]]
        narrowed = ObjectSet()
        seen: set[tuple[tuple[int, int], _Scope]] = set()
        while pending:
            drawn, scope = pending.pop()
            if not isinstance(drawn, Dictionary | Stream) or is_image(drawn):
                continue
            if _has_resources(drawn):
                if not drawn.is_indirect:  # a Type 3 font, which its own resources may hold
                    drawn = self._pdf.make_indirect(drawn)
                if not narrowed.add(drawn):
                    continue
                scope = _Scope(drawn)
            if drawn.is_indirect and (drawn.objgen, scope) in seen:
                continue
            seen.add((drawn.objgen, scope))
            names, parts = self._uses_of(drawn.objgen) if drawn.is_indirect else _uses(drawn)
            # Viewers look among the page's resources for what a form lacks.
            named = [resource for name in names for resource in scope.keep(name) or outer.keep(name)]
            pending += [(one, scope) for one in [*named, *parts]]


def _has_resources(drawn: Object) -> bool:
    return isinstance(drawn.get("/Resources"), Dictionary)


def _looks(page: Page) -> Iterator[Object]:
    for annotation in dictionaries(page.obj, "/Annots"):
        for look in [*child(annotation, "/AP").values(), *child(annotation, "/MK").values()]:
            yield from look.values() if isinstance(look, Dictionary) else [look]


def _uses(drawn: Object) -> tuple[list[Name], list[Object]]:
    """The names that it and its glyphs draw with, and its parts that may have resources of their own."""
    glyphs = [glyph for glyph in child(drawn, "/CharProcs").values() if isinstance(glyph, Stream)]
    tokens = {token for one in [drawn, *filterfalse(_has_resources, glyphs)] for token in _tokens(one)}
    parts = [*filter(_has_resources, glyphs), *listed(child(drawn, "/SMask"), "/G")]
    return list(map(_name, sorted(tokens))), parts


def _tokens(drawn: Object) -> set[bytes]:
    """Whatever looks like a name, so that a fault in the syntax hides none."""
    if isinstance(drawn, Stream):
        with suppress(RuntimeError, *COMPLAINTS):  # what cannot be decoded draws nothing
            return {found[0] for found in _NAME.finditer(drawn.read_bytes(StreamDecodeLevel.specialized))}
    return set()


def _name(token: bytes) -> Name:
    with suppress(RuntimeError, *COMPLAINTS):
        if isinstance(name := Object.parse(token), Name):
            return name
    return Name(_STRAY.sub("\0", token.decode("latin-1")))  # as qpdf reads such a key
