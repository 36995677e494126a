"""What each line of a backfill's manifest asks for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scanledger.cli.connect import checked
from scanledger.cli.dates import parse_date
from scanledger.cli.output import plain
from scanledger.cli.sources import Entry, Source
from scanledger.cli.table import KEY, Row, rows_of
from scanledger.producers.client import Terms
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import DOCUMENT_PATTERN, LAST_REVISION, NAME_PATTERN
from scanledger.schemas.metadata import parse_metadata
from scanledger.services import SetupError

_BITS = 2**26


class Manifest:
    """Read twice and never held: first for what would stop it half-way, then for its entries."""

    def __init__(self, path: Path, revision: int, terms: Terms, date_order: str | None) -> None:
        if not path.is_file():
            raise SetupError(
                f"{plain(path)} is not a file. A manifest is read twice, so it cannot be a pipe."
            )
        self._path, self._revision, self._terms, self._date_order = path, revision, terms, date_order
        self._length, self._perhaps_repeated = 0, set[int]()
        seen = bytearray(_BITS // 8)  # a sieve of fixed size, so that only the suspects need remembering
        for row in rows_of(path):
            self._length += 1
            if "id" in row.cells:
                mark = _mark(str(row.cells["id"]))
                if seen[mark // 8] >> mark % 8 & 1:
                    self._perhaps_repeated.add(mark)
                seen[mark // 8] |= 1 << mark % 8
        if not self._length:
            raise SetupError(f"{plain(path)} lists no files.")

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Entry]:
        first: dict[tuple[str, int], tuple[int, int]] = {}
        for row in rows_of(self._path):
            entry = self._entry(row)
            if entry.document and not entry.fault and _mark(entry.document) in self._perhaps_repeated:
                content = hash((entry.source, repr(entry.terms)))
                line, earlier = first.setdefault((entry.document, entry.revision), (row.line, content))
                if earlier != content:
                    entry = entry._replace(fault=f"Line {line} has the same id and revision.")
            yield entry

    def _entry(self, row: Row) -> Entry:
        cells = row.cells
        entry = Entry(self._source(str(cells.get("file", ""))), None, self._revision, {}, row.line, row.fault)
        if row.fault:
            return entry
        try:
            if not isinstance(cells.get("file"), str) or "\0" in cells["file"]:
                raise SetupError("It names no file.")
            if "id" in cells:
                entry = entry._replace(document=checked("document id", _text(cells, "id"), DOCUMENT_PATTERN))
            revision = _revision(cells["revision"]) if "revision" in cells else self._revision
            return entry._replace(revision=revision, terms=self._terms_of(cells))
        except (SetupError, Denied) as error:
            return entry._replace(fault=plain(error))

    def _source(self, name: str) -> Source:
        folder = self._path.parent
        if "\\" in name and not os.path.lexists(folder / name):  # written on Windows
            name = name.replace("\\", "/")
        given = Path(name)
        # Its PDF stays under the output folder, wherever the file is.
        return Source(
            folder / given, Path(given.name) if given.is_absolute() or ".." in given.parts else given
        )

    def _terms_of(self, cells: dict[str, Any]) -> Terms:
        terms = self._terms.copy()
        terms["metadata"] = (terms.get("metadata") or {}) | _metadata(cells)
        if "profile" in cells:
            terms["profile"] = checked("profile name", _text(cells, "profile"), NAME_PATTERN)
        if "policy" in cells:
            terms["policy"] = checked("policy name", _text(cells, "policy"), NAME_PATTERN)
        if "original_date" in cells:
            text = _text(cells, "original_date")
            try:
                terms["original_date"] = parse_date(text, self._date_order)
            except ValueError as error:
                raise SetupError(f"The original date {text[:60]!r} {error}") from None
        return terms


def _mark(document: str) -> int:
    return hash(document) % _BITS


def _text(cells: dict[str, Any], column: str) -> str:
    if type(cells[column]) not in (str, int):
        raise SetupError(f"The {column} must be a string.")
    return str(cells[column])


def _revision(cell: object) -> int:
    number = re.fullmatch(r"([0-9]{1,10})(?:[.,]0{1,2})?", str(cell))  # spreadsheets write 1 as 1.0
    if not number or not 1 <= int(number[1]) <= LAST_REVISION:
        raise SetupError(f"The revision {str(cell)[:60]!r} is not a whole number from 1.")
    return int(number[1])


def _metadata(cells: dict[str, Any]) -> dict[str, Any]:
    whole = cells.get("metadata", {})
    if not isinstance(whole, dict):
        whole = parse_metadata(str(whole).encode())
    keys = {column.removeprefix(KEY): value for column, value in cells.items() if column.startswith(KEY)}
    if not keys.keys().isdisjoint(whole):
        raise SetupError("A key of the metadata also has a column of its own.")
    return {**whole, **keys}
