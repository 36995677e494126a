"""PDF/A-2b, claimed only when pikepdf's checker approves and nothing that can be seen has to change.

The check is in two halves. Render checks what each part's pages draw, which is the slow half, and assemble
checks the document around them. Both change the `Pdf` that they are given, which is then thrown away.
"""

import re
from collections.abc import Iterator

import pikepdf.pdfa
from pikepdf import Array, Dictionary, Name, Object, Pdf, Stream, String
from pikepdf._core import _holders

from scanledger.processors.documents.objects import child, dictionaries, drop, inherited
from scanledger.processors.documents.pdf_parts import keep_only_print

_FLAVOUR = "2b"
_PRINT, _NOT_SHOWN = 4, 1 | 2 | 32 | 256
_OBSTACLES = {
    "pdfa-font-not-embedded": r"6\.2\.11\.4\.1",
    "pdfa-font": r"6\.2\.11|font",
    "pdfa-colour": r"6\.2\.[34]|colour|icc",
    "pdfa-newer-version": r"6\.1\.2-",
    "pdfa-annotation": r"6\.3\.|annot",
    "pdfa-action": r"6\.5\.|action",
}
_TIDIED = ["/PieceInfo", "/CIDSet", "/Metadata", "/CIDSystemInfo", "/Trans", "/Pattern", "/Shading", "/Title"]
# The standard's, less thumbnails and editors' private data.
_PAGE_KEYS = {
    *(
        "/Type",
        "/Parent",
        "/Resources",
        "/Contents",
        "/Rotate",
        "/Group",
        "/UserUnit",
        "/Annots",
        "/AA",
        "/AF",
    ),
    *("/MediaBox", "/CropBox", "/BleedBox", "/TrimBox", "/ArtBox", "/BoxColorInfo", "/OutputIntents", "/VP"),
    *("/B", "/Dur", "/Trans", "/PresSteps", "/Metadata", "/StructParents", "/Tabs", "/SeparationInfo"),
}
_NOW = re.compile(rb"<xmp:MetadataDate>[^<]*</xmp:MetadataDate>")
"""pikepdf stamps the time, and a lost copy must be rebuilt to the same bytes."""
_WIDGET_KEYS = {"/Type", "/Rect", "/AP", "/F", "/OC", "/CA", "/A", "/AA"}


def prepare(pdf: Pdf) -> pikepdf.pdfa.PrepareResult:
    """Declares PDF/A, and leaves out or fills in what no viewer draws."""
    drop(pdf.trailer, *(pdf.trailer.keys() - {"/Root", "/Info", "/ID", "/Size", "/Encrypt"}))
    drop(child(pdf.Root, "/MarkInfo"), "/Type")
    for page in pdf.pages:
        drop(page.obj, *(page.obj.keys() - _PAGE_KEYS))
    for holder in _holders(pdf, _TIDIED):
        _tidy(holder)
    for annotation in _annotations(pdf):
        drop(child(annotation, "/AP"), "/D", "/R")  # the looks under a mouse
    result = pikepdf.pdfa.prepare(pdf, _FLAVOUR)
    pdf.Root.Metadata.write(_NOW.sub(b"", pdf.Root.Metadata.read_bytes()))
    return result


def _tidy(holder: Object) -> None:
    drop(holder, "/PieceInfo", "/CIDSet", "/SE")
    if holder.get("/Type") != Name.Catalog:  # the checker does not read the XMP of images, fonts or tags
        drop(holder, "/Metadata")
    if holder.get("/Subtype") == Name.CIDFontType2 and "/CIDToGIDMap" not in holder:
        holder.CIDToGIDMap = Name.Identity
    for key in ("/Trans", "/Pattern", "/Shading"):
        if isinstance(holder.get(key), Dictionary) and not holder[key].keys():
            del holder[key]
    if isinstance(title := holder.get("/Title"), String) and title.is_indirect:
        holder.Title = String(bytes(title))


def save_options() -> dict[str, object]:
    return pikepdf.pdfa.resolve_save_kwargs(_FLAVOUR)


def withdraw_claim(pdf: Pdf) -> None:
    """A source's own claim need not hold for its copy."""
    packet = pdf.Root.get("/Metadata")
    if not isinstance(packet, Stream):
        return
    try:
        if b"pdfa/ns/id" in packet.read_bytes():
            with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as xmp:
                for key in [key for key in xmp if "pdfa/ns/id" in key]:
                    del xmp[key]
    except (pikepdf.PikepdfError, ValueError):
        drop(pdf.Root, "/Metadata")


def content_obstacles(pdf: Pdf, smoothing_shows: bool) -> tuple[str, ...]:
    drop(pdf.Root, *(pdf.Root.keys() - {"/Type", "/Pages"}))
    drop(pdf.trailer, "/Info")
    for page in pdf.pages:
        keep_only_print(page)
        if not isinstance(page.obj.get("/Resources"), Dictionary):
            page.obj.Resources = Dictionary()
        elif "/Font" in page.obj.Resources:
            page.remove_unreferenced_resources()
    if prepare(pdf).interpolation_removed and smoothing_shows:
        return ("pdfa-smoothed-image",)
    return tuple(sorted(_check(pdf)))


def document_obstacles(pdf: Pdf) -> set[str]:
    if obstacles := set(_visible_changes(pdf)):
        return obstacles
    try:
        prepare(pdf)
    except ValueError:  # a title or an author that is no text cannot go into XMP
        return {"pdfa-unconfirmed"}
    for page in pdf.pages:
        drop(page.obj, "/Contents", "/Group")
        page.obj.Resources = Dictionary()
    # The checker knows neither of these, though PDF/A allows both.
    opening = pdf.Root.get("/OpenAction")
    if isinstance(opening, Array) or child(pdf.Root, "/OpenAction").get("/S") == Name.GoTo:
        drop(pdf.Root, "/OpenAction")
    return set(_form_obstacles(pdf)) or _check(pdf)


def _annotations(pdf: Pdf) -> Iterator[Object]:
    return (annotation for page in pdf.pages for annotation in dictionaries(page.obj, "/Annots"))


def _visible_changes(pdf: Pdf) -> Iterator[str]:
    for annotation in _annotations(pdf):
        flags = annotation.get_int("/F", 0)
        if flags & _NOT_SHOWN:
            yield "pdfa-hidden-annotation"
        elif not flags & _PRINT and annotation.get("/Subtype") not in (Name.Link, Name.Popup):
            yield "pdfa-unprinted-annotation"
    for intent in dictionaries(pdf.Root, "/OutputIntents"):
        if child(intent, "/DestOutputProfile").get_int("/N", 3) != 3:
            yield "pdfa-colour"


def _form_obstacles(pdf: Pdf) -> Iterator[str]:
    """PDF/A's own rules for forms. Each widget then stands before the checker as a stamp of the same look."""
    form = child(pdf.Root, "/AcroForm")
    if form.get_bool("/NeedAppearances", False) or "/XFA" in form or _holders(pdf, ["/AA"]):
        yield "pdfa-form"
    for page in pdf.pages:
        stamps = []
        for annotation in dictionaries(page.obj, "/Annots"):
            if annotation.get("/Subtype") != Name.Widget:
                stamps.append(annotation)
                continue
            look = child(annotation, "/AP", "/N")
            is_button = inherited(annotation, "/FT") == Name.Btn
            if "/A" in annotation or is_button == isinstance(look, Stream) or not look.keys():
                yield "pdfa-form"
            kept = {key: value for key, value in annotation.items() if key in _WIDGET_KEYS}
            for state in [value for _, value in look.items()] if is_button else [look]:
                stamp = Dictionary({**kept, "/Subtype": Name.Stamp, "/AP": Dictionary(N=state)})
                stamps.append(pdf.make_indirect(stamp))
        if stamps:
            page.obj.Annots = Array(stamps)
    drop(pdf.Root, "/AcroForm")


def _check(pdf: Pdf) -> set[str]:
    return {_obstacle(finding.rule) for finding in pikepdf.pdfa.check(pdf, _FLAVOUR).findings}


def _obstacle(rule: str) -> str:
    codes = (code for code, rules in _OBSTACLES.items() if re.search(rules, rule, re.IGNORECASE))
    return next(codes, "pdfa-unconfirmed")
