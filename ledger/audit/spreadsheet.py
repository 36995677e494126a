"""CSV whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

# A formula, or a name that would be taken for a number or a date and lose digits.
_MISREAD = re.compile(r"[=+\-@\s']|\d[\d.:eE-]*\Z")


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return f"'{value}" if isinstance(value, str) and _MISREAD.match(value) else value


def csv_of(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()
