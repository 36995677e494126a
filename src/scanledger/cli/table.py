"""The rows of a manifest, from CSV or JSON Lines as people save them, one at a time."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from scanledger.cli.output import plain, remark
from scanledger.files import open_text
from scanledger.schemas.denial import Denied
from scanledger.schemas.metadata import MOST_BYTES, parse_metadata
from scanledger.services import SetupError

COLUMNS = ("file", "id", "revision", "metadata", "original_date", "profile", "policy")
KEY = "metadata."
_SYNONYMS = {"document": "id", "document_id": "id", "path": "file"}
_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_LONGEST_LINE = 8 * MOST_BYTES


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    """By column. Empty ones are left out."""
    fault: str | None = None


def rows_of(path: Path) -> Iterator[Row]:
    """Raises `SetupError` for a fault that is not one row's own."""
    try:
        with open_text(path, newline="") as file:
            first = next((line for line in _lines(file) if line.strip()), "").lstrip()
            file.seek(0)
            yield from _json_rows(file) if first.startswith("{") else _csv_rows(file)
    except UnicodeError:
        raise SetupError(f"{plain(path)} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except ValueError as error:
        raise SetupError(f"{plain(path)}: {error}") from None


def _lines(file: IO[str]) -> Iterator[str]:
    while line := file.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise ValueError(f"A line is over {_LONGEST_LINE // 2**20} MB. Give each file a line of its own.")
        yield line


def _json_rows(file: IO[str]) -> Iterator[Row]:
    for number, line in enumerate(_lines(file), 1):
        try:
            if line.strip():
                cells = parse_metadata(line.encode())
                yield Row(number, _cells(_columns(tuple(cells)), list(cells.values())))
        except Denied as denied:
            yield Row(number, {}, str(denied).replace("The metadata", "The line").replace("line 1, ", ""))
        except ValueError as error:
            yield Row(number, {}, str(error))


def _csv_rows(file: IO[str]) -> Iterator[Row]:
    csv.field_size_limit(_LONGEST_LINE)
    lines = _lines(file)
    above, delimiter, columns = _header(lines)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), above + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield _csv_row(line, columns, cells)
            line = above + reader.line_num + 1
    except csv.Error:
        raise ValueError(f'Line {line} has a stray quote. Inside a quoted cell, write " as "".') from None


def _csv_row(line: int, columns: Sequence[str], cells: list[str]) -> Row:
    named = _cells([*columns, *[""] * len(cells)], cells)
    if "" in named:
        return Row(line, named, "It has a cell under no column. Put quotes round a cell with a comma in it.")
    return Row(line, named)


def _header(lines: Iterator[str]) -> tuple[int, str, Sequence[str]]:
    """Its line, the delimiter and the columns. It is the first line with a column `file`."""
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        splits = {d: next(csv.reader([line], delimiter=d, skipinitialspace=True), []) for d in _DELIMITERS}
        for delimiter, names in splits.items():
            if "file" in map(_column, names):
                return number, delimiter, _columns(tuple(names))
    raise ValueError(
        f"It is neither JSON Lines nor CSV with a header. Name the columns, of {', '.join(COLUMNS)}; "
        "only `file` is needed."
    )


def _column(name: str) -> str:
    name = name.strip()
    if name.lower().startswith(KEY):
        return KEY + name[len(KEY) :]
    name = re.sub(r"[\s-]+", "_", name.lower())
    return _SYNONYMS.get(name, name)


@lru_cache(256)
def _columns(names: tuple[str, ...]) -> tuple[str, ...]:
    columns = [_column(name) for name in names]
    counts = Counter(columns)
    absent = [column for column in COLUMNS if column not in counts]
    for name, column in zip(names, columns, strict=True):
        if column and counts[column] > 1:
            raise ValueError(f"The column '{plain(name)[:60]}' is there twice.")
        if _is_unknown(column) and _may_be_meant(column, absent):
            raise ValueError(
                f"There is no column '{plain(name)[:60]}'. Use {', '.join(COLUMNS)}, "
                f"or {KEY}NAME for one key of the metadata."
            )
    if unknown := [name for name, column in zip(names, columns, strict=True) if _is_unknown(column)]:
        remark(f"Left out the columns {plain(', '.join(unknown))[:200]}. To keep one, call it {KEY}NAME.")
    return tuple(columns)


def _is_unknown(column: str) -> bool:
    return bool(column) and column not in COLUMNS and not column.startswith(KEY)


def _may_be_meant(column: str, absent: list[str]) -> bool:
    """Such a column is not passed over: an id stays for good, and retention may count from a date."""
    words = {word for known in absent for word in known.split("_")}
    named_alike = any(
        get_close_matches(part, [*absent, *words], 1, 0.65) for part in [column, *column.split("_")]
    )
    return "id" in absent or named_alike


def _cells(columns: Sequence[str], values: list[Any]) -> dict[str, Any]:
    trimmed = (value.strip() if isinstance(value, str) else value for value in values)
    return {column: value for column, value in zip(columns, trimmed, strict=False) if value not in (None, "")}
