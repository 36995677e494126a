"""`scanledger stats`."""

import re
from argparse import Namespace
from contextlib import suppress
from datetime import datetime

from scanledger.cli.connect import connect
from scanledger.cli.output import plain, print_json, print_table
from scanledger.home import Home
from scanledger.producers.client import moment
from scanledger.schemas.operations import Percentiles, StageStats, Stats
from scanledger.services import SetupError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_HEADS = ("STAGE", "DONE", "WAIT p50", "p95", "p99", "WORK p50", "p95", "p99", "WAITING", "OLDEST")


def stats(arguments: Namespace) -> None:
    query = {"since": _since(arguments.since), "tenant": arguments.tenant, "bulk": arguments.bulk}
    found = connect(Home.load()).call("GET", "/v1/stats", Stats, query)
    if arguments.json:
        return print_json(found)
    whose, lane = found.tenant or "All tenants", "bulk" if found.bulk else "standard"
    print(f"{whose}, {lane} lane, since {plain(found.since)} UTC")
    return print_table(map(_row, found.stages), _HEADS)


def _since(text: str) -> str:
    if ago := re.fullmatch(r"(\d{1,9}) ?([smhd])", text.strip().lower()):
        return f"PT{int(ago[1]) * _UNITS[ago[2]]}S"
    with suppress(ValueError, OverflowError):
        return moment(datetime.fromisoformat(text.strip())).isoformat()
    raise SetupError(
        f"--since {plain(text)}: give a length such as 15m, 6h or 7d, or a time such as 2030-01-31T09:00Z."
    )


def _row(stage: StageStats) -> tuple[object, ...]:
    oldest = _duration(stage.oldest) if stage.waiting else None
    return stage.stage, stage.count, *_cells(stage.wait), *_cells(stage.processing), stage.waiting, oldest


def _cells(found: Percentiles | None) -> list[str | None]:
    return [_duration(value) for value in (found.p50, found.p95, found.p99)] if found else [None] * 3


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
