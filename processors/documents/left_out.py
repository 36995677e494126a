"""Keeping the pages that a bundle leaves out from coming along with the ones that it takes.

A copy takes all that a page leads to, short of other pages themselves: their annotations and fields too.
"""

from collections.abc import Iterable
from copy import copy

from pikepdf import Array, Dictionary, Name, Object, ObjectSet, Pdf, Stream, String
from pikepdf._core import _holders

from scanledger.processors.documents.objects import child, dictionaries, drop

_SIGNS: tuple[dict[str, type], ...] = (
    {"/Rect": Array},  # an annotation
    {"/Parent": Dictionary},  # a field, by this or the next two
    {"/Kids": Array},
    {"/T": String},
    {"/S": Name, "/P": Dictionary},  # an element of the structure tree
    {"/R": Array, "/N": Dictionary},  # a bead of an article
)
"""How to tell what belongs to one page or another, since /Type is optional."""


def narrow_defaults(holder: Object) -> None:
    """A form's default resources may be those of every page. Fields need only fonts that lead nowhere."""
    if "/DR" in holder:
        fonts = copy(child(holder, "/DR", "/Font"))
        for name, font in fonts.items():
            if isinstance(font, Dictionary | Stream) and "/Resources" in font:
                del fonts[name]
        holder.DR = Dictionary(Font=fonts)


def cut(bundle: Pdf, taken: Iterable[Object]) -> None:
    """Cuts each reference to what is on none of the pages. `taken` are annotations that came from them."""
    pages = [page.obj for page in bundle.pages]
    own = ObjectSet(pages)
    for node in [*taken, *(annotation for page in pages for annotation in dictionaries(page, "/Annots"))]:
        while node.keys() and own.add(node):
            narrow_defaults(node)
            node = child(node, "/Parent")
    for one in _holders(bundle, ["/PieceInfo"]):  # an editor's private data can hold the whole document
        drop(one, "/PieceInfo")
    for page in pages:
        drop(page, "/B", "/DPart")

    def is_alien(item: object) -> bool:
        return isinstance(item, Dictionary) and item.is_indirect and item not in own and _is_placed(item)

    pending: list[Object] = [child(bundle.Root, "/AcroForm")]
    pending += [page[key] for page in pages for key in page.keys() - {"/Parent", "/Resources"}]
    seen = ObjectSet(pages)
    while pending:
        holder = pending.pop()
        if isinstance(holder, Dictionary) and seen.add(holder):
            drop(holder, *(key for key, value in holder.items() if is_alien(value)))
            pending += holder.values()
        elif isinstance(holder, Array) and seen.add(holder):
            for index in reversed([index for index, item in enumerate(holder) if is_alien(item)]):
                del holder[index]
            pending.extend(holder)


def _is_placed(item: Object) -> bool:
    return any(all(isinstance(item.get(key), kind) for key, kind in sign.items()) for sign in _SIGNS)
