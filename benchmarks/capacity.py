"""From the CPU time that each part spends on a page, what a day's pages need."""

from collections.abc import Mapping
from typing import NamedTuple

DAY = 86_400
ONE_AT_A_TIME = ("project", "dispatch", "publish", "seal", "index")
"""A second one only stands by, and each is Python, so each has one core at most."""


class Ceiling(NamedTuple):
    part: str
    pages_a_day: float


def cores_for(seconds_a_page: float, pages_a_day: float) -> float:
    """Fully busy, with the pages spread evenly over the day."""
    return seconds_a_page * pages_a_day / DAY


def first_to_saturate(seconds_a_page: Mapping[str, float]) -> Ceiling:
    """Every other part takes more cores or more processes, so it sets no ceiling."""
    part = max(ONE_AT_A_TIME, key=seconds_a_page.__getitem__)
    return Ceiling(part, DAY / seconds_a_page[part])
