"""Looks for a profile's required fields in the extracted text and the barcodes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from scanledger.processors.gate.evidence import CheckedPage, FieldEvidence
from scanledger.schemas.profile import RequiredField

LOOK_ALIKES = str.maketrans({**dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-"), "\u2019": "'"})
SPACED = r"[^\W\u2e80-\ud7ff]"
"""A letter or digit of a script that puts spaces between its words."""


def find(
    fields: Sequence[RequiredField], metadata: dict[str, Any], pages: Iterable[CheckedPage], last_page: int
) -> tuple[FieldEvidence, ...]:
    results = {field.name: FieldEvidence(field.name) for field in fields}
    wanted = {field: pattern for field in fields if (pattern := _pattern(field, metadata))}
    for page in pages:
        if not wanted:
            break
        number, text = page.evidence.page, _plain(page.text)
        for field, pattern in list(wanted.items()):
            if field.page in (None, number, number - last_page - 1) and (
                hit := _search(field, pattern, page, text)
            ):
                results[field.name] = hit
                del wanted[field]
    return tuple(results.values())


def _search(
    field: RequiredField, pattern: re.Pattern[str], page: CheckedPage, text: str
) -> FieldEvidence | None:
    if hit := pattern.search(text):
        return FieldEvidence(field.name, "text", page.evidence.page, hit[0])
    for code in page.evidence.barcodes:
        if hit := pattern.search(_plain(code.text)):
            return FieldEvidence(field.name, "barcode", page.evidence.page, hit[0])
    return None


def _pattern(field: RequiredField, metadata: dict[str, Any]) -> re.Pattern[str] | None:
    """None where no value was submitted: the field then stays unfound."""
    if field.pattern:
        return re.compile(field.pattern)
    value = metadata.get(field.metadata or "")
    if not isinstance(value, str | int | float) or not (text := _plain(str(value))):
        return None
    # Case and spacing are forgiven, but a value never matches part of a longer word or number.
    body = " ?".join(re.escape(token) for token in re.findall(r"\d+|[^\W\d]+|\S", text))
    zeros = "0*" if isinstance(value, float) else ""
    return re.compile(
        _edge(text[0], "(?<!{})", r"\d[.,]") + body + zeros + _edge(text[-1], "(?!{})", r"[.,]\d"), re.I
    )


def _edge(char: str, forbid: str, more_digits: str) -> str:
    if not re.match(SPACED, char):
        return ""
    return forbid.format(SPACED) + (forbid.format(more_digits) if char.isdigit() else "")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(LOOK_ALIKES).split())
