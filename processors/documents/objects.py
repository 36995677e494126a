"""Reading PDF objects, where any value may be missing or of the wrong type."""

from collections.abc import Iterator
from typing import Any

from pikepdf import (
    Array,
    Dictionary,
    Name,
    Object,
    ObjectSet,
    Page,
    PdfError,
    Rectangle,
    Stream,
    parse_content_stream,
)

Path = tuple[str, ...]
"""The resource names that lead from a page to one of its XObjects."""


class Garbled(PdfError):
    """Content with an operator inside an array or a dictionary."""


def instructions(holder: Object | Page, operators: str = "") -> list[Any]:
    """Those with these operators, or all."""
    try:
        return list(parse_content_stream(holder, operators))
    except TypeError:
        raise Garbled("an operator stands where an operand belongs") from None


def child(holder: Object, *keys: str) -> Object:
    """The dictionary or stream at the end of `keys`, or an empty dictionary."""
    for key in keys:
        value = holder.get(key)
        holder = value if isinstance(value, Dictionary | Stream) else Dictionary()
    return holder


def listed(holder: Object, key: str) -> list[Object]:
    """The items under `key`, where one item may stand for a list of one."""
    value = holder.get(key)
    items = list(value) if isinstance(value, Array) else [value]
    return [item for item in items if isinstance(item, Object)]


def dictionaries(holder: Object, key: str) -> list[Object]:
    return [item for item in listed(holder, key) if isinstance(item, Dictionary)]


def inherited(field: Object, key: str) -> Object | None:
    """A form field's entry, which any of its ancestors may hold."""
    for _ in range(32):  # parents may form a loop
        if key in field or "/Parent" not in field:
            break
        field = child(field, "/Parent")
    return field.get(key)


def rectangle(annotation: Object) -> Rectangle | None:
    """Where an annotation is, unless it takes no room."""
    numbers = [number.as_float(0.0) for number in listed(annotation, "/Rect")]
    has_area = len(numbers) == 4 and numbers[0] != numbers[2] and numbers[1] != numbers[3]
    return Rectangle(*numbers) if has_area else None


def drop(holder: Object, *keys: str) -> None:
    for key in keys:
        if key in holder:
            del holder[key]


def xobjects(page: Page) -> Iterator[tuple[Path, Stream]]:
    """Every image and form that a page's resources lead to, each once."""
    seen = ObjectSet()
    pending: list[tuple[Path, Object]] = [((), page.obj)]
    while pending:
        path, holder = pending.pop()
        for name, xobject in child(holder, "/Resources", "/XObject").items():
            if isinstance(xobject, Stream) and seen.add(xobject):
                yield (*path, name), xobject
                pending.append(((*path, name), xobject))


def is_image(stream: Object) -> bool:
    return bool(stream.get("/Subtype") == Name.Image)


def pixels(image: Object) -> int:
    return image.get_int("/Width", 0) * image.get_int("/Height", 0)


def own_resources(page: Page, kind: str) -> Object:
    """The page's resources of one kind, made if it has none."""
    holder: Object = page.obj
    for key in ("/Resources", kind):
        if not isinstance(holder.get(key), Dictionary):
            holder[key] = Dictionary()
        holder = holder[key]
    return holder


def fonts(page: Page) -> list[Object]:
    holders = [page.obj, *(xobject for _, xobject in xobjects(page))]
    found = (font for holder in holders for _, font in child(holder, "/Resources", "/Font").items())
    return [font for font in found if isinstance(font, Dictionary)]


def lacks_unicode(font: Object) -> bool:
    """Its codes only number glyphs, so an extractor that takes them for characters gets nonsense."""
    if "/ToUnicode" in font:
        return False
    if font.get("/Subtype") == Name.TrueType:
        return "/Encoding" not in font and "/FontFile2" in child(font, "/FontDescriptor")
    orderings = (
        child(glyphs, "/CIDSystemInfo").get("/Ordering") for glyphs in dictionaries(font, "/DescendantFonts")
    )
    return any(ordering == "Identity" for ordering in orderings)
