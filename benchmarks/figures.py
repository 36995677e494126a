"""Timing, percentiles and Markdown tables."""

import math
import time
from collections.abc import Callable, Sequence
from typing import ParamSpec

P = ParamSpec("P")


def timed(action: Callable[P, object], *arguments: P.args, **options: P.kwargs) -> float:
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is always a value that was measured."""
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1]


def figure(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    places = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{min(places, 4)}f}"


def duration(seconds: float) -> str:
    return f"{figure(seconds * 1000)} ms" if abs(seconds) < 1 else f"{figure(seconds)} s"


def spread(seconds: Sequence[float]) -> list[str]:
    return [*(duration(percentile(seconds, percent)) for percent in (50, 95, 99)), f"{len(seconds):,}"]


SPREAD = ("p50", "p95", "p99", "Of")


def table(*headings: str) -> None:
    """Rows follow as they are measured, so a long run shows its progress."""
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells: str | float) -> None:
    print("|", " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in cells), "|", flush=True)
