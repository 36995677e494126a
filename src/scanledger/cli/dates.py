"""Dates as people and spreadsheets write them. One that can be read two ways is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone

from dateutil import parser

# What a date leaves out is taken from these, so that it then has two readings.
_FILLERS = (datetime(2001, 1, 1, tzinfo=UTC), datetime(2001, 3, 3, tzinfo=UTC))
_DAY_FIRST = {None: (True, False), "dmy": (True,), "mdy": (False,)}


def parse_date(text: str, order: str | None) -> date:
    """Raises `ValueError`, whose message follows the value in a sentence."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d.*|\d{8}", text):
            return datetime.fromisoformat(text)
    if not re.search(r"(?<![\d+:])\d{4}(?!\d)", text.partition(":")[0]):
        raise ValueError("has no year of four digits. Write it as YYYY-MM-DD.")
    orders = (False,) if re.match(r"\d{4}", text) else _DAY_FIRST[order]
    try:
        readings = [{_read(text, day_first, filler) for filler in _FILLERS} for day_first in orders]
    except (ValueError, ArithmeticError):
        raise ValueError("is not a date. Write it as YYYY-MM-DD.") from None
    if any(len(reading) > 1 for reading in readings):
        raise ValueError("lacks its day or month. Write it as YYYY-MM-DD.")
    if readings[0] != readings[-1]:
        raise ValueError("may have its day or its month first. Pass --date-order dmy or mdy.")
    found = readings[0].pop()
    # dateutil quietly tries the other order, though the lines around this one are then misread.
    if order and (lead := re.match(r"(\d\d?)[./-]\d", text)) and int(lead[1]) != _lead(found, order):
        raise ValueError(f"is not in the order {order}. Check --date-order.")
    return found


def _lead(found: date, order: str) -> int:
    return found.day if order == "dmy" else found.month


def _read(text: str, day_first: bool, filler: datetime) -> datetime:
    return parser.parse(text, dayfirst=day_first, default=filler, tzinfos=_zone)


def _zone(name: str | None, offset: int | None) -> timezone:
    if name and offset is None:
        raise ValueError  # such as IST, which three countries use
    return timezone(timedelta(seconds=offset or 0))
