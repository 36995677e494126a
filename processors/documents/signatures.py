"""A signature covers the source's bytes, so the copy keeps only its picture."""

from pikepdf import Array, Dictionary, Name, Object, ObjectSet, Pdf, Stream

from scanledger.processors.documents.objects import child, dictionaries, drop, inherited, rectangle

_PICTURE_KEYS = {"/Type", "/Rect", "/AP", "/AS", "/F", "/P", "/OC", "/StructParent"}


def remove(pdf: Pdf) -> bool:
    """Whether there was one. Signed fields become stamps: an emptied field would invite a new signature."""
    form = child(pdf.Root, "/AcroForm")
    found = _prune(form, "/Fields", ObjectSet())
    for page in pdf.pages:
        annotations = dictionaries(page.obj, "/Annots")
        signed = [_is_signed(annotation) for annotation in annotations]
        if any(signed):
            found = True
            kept = [_stamp(a) if is_signed else a for a, is_signed in zip(annotations, signed, strict=True)]
            page.obj.Annots = Array([annotation for annotation in kept if annotation is not None])
    drop(form, "/SigFlags")
    drop(pdf.Root, "/Perms", "/DSS", "/Legal")
    if found and not dictionaries(form, "/Fields"):
        drop(pdf.Root, "/AcroForm")
    return found


def _is_signed(field: Object) -> bool:
    value = inherited(field, "/V")
    return isinstance(value, Dictionary) and (inherited(field, "/FT") == Name.Sig or "/ByteRange" in value)


def _prune(holder: Object, key: str, seen: ObjectSet) -> bool:
    fields = dictionaries(holder, key)
    kept = [field for field in fields if not _is_signed(field)]
    if len(kept) < len(fields):
        holder[key] = Array(kept)
    below = [_prune(field, "/Kids", seen) for field in kept if seen.add(field)]
    return len(kept) < len(fields) or any(below)


def _stamp(widget: Object) -> Object | None:
    drop(widget, *(widget.keys() - _PICTURE_KEYS))
    widget.Subtype = Name.Stamp
    has_area = rectangle(widget) is not None
    return widget if has_area and isinstance(child(widget, "/AP", "/N"), Stream) else None
