"""What Prometheus scrapes. Only the disk is this process's own: the rest is the same from any API."""

import asyncio
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from scanledger.api.common import Call, authenticated
from scanledger.api.health import Behind, Gauger, Marks, behind
from scanledger.ledger import access
from scanledger.ledger.journal import now
from scanledger.ledger.plane import Plane
from scanledger.projections.metrics import Labels, age, gauge, stored_metrics
from scanledger.services import Outage, SetupError

router = APIRouter(tags=["operations"])

_PATIENCE = 5  # half of Prometheus's own
_TEXT = {
    "description": "Prometheus's text format.",
    "content": {"text/plain": {"schema": {"type": "string"}}},
}


@router.get("/metrics", response_class=Response, responses={200: _TEXT})
async def metrics(request: Request, call: Annotated[Call, Depends(authenticated)]) -> Response:
    """Its labels name tenants, so it needs a token of the whole plane, such as the home's `metrics.token`."""
    access.require_operator(call.caller, "read its metrics")
    state = request.app.state
    if not hasattr(state, "scraper"):
        state.scraper = _Scraper(call.plane)
    text = await asyncio.to_thread(generate_latest, await state.scraper.scrape())
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Scrape(Collector):
    families: list[Metric]
    region: str

    def collect(self) -> Iterable[Metric]:
        for family in self.families:
            for sample in family.samples:
                sample.labels["region"] = self.region
        return self.families


class _Scraper:
    def __init__(self, plane: Plane) -> None:
        self._plane, self._gauger = plane, Gauger(plane.site)
        self._asking: asyncio.Task[Marks | None] | None = None

    async def scrape(self) -> _Scrape:
        plane = self._plane
        tenants = list((await plane.reads.control()).tenants)
        marks = await self._marks(tenants)
        positions, disk = await plane.reads.positions(), shutil.disk_usage(plane.site.spool)
        projected = sum(at.records for at in positions)
        families = [
            *await stored_metrics(plane.reads, now()),
            CounterMetricFamily("scanledger_projected_records", "Records that have a verdict.", projected),
            gauge(
                "halted_partitions",
                "Stopped at an unreadable record.",
                sum(bool(at.halted) for at in positions),
            ),
            gauge("disk_free_bytes", "On the file system of this API's spool.", disk.free),
            gauge("disk_size_bytes", "Of that file system, without what is reserved.", disk.used + disk.free),
            gauge("kafka_up", "1 if Kafka answered this scrape.", marks is not None),
        ]
        if marks:
            families += _lags(await behind(plane, marks, positions), marks, tenants)
        return _Scrape(families, plane.site.region)

    async def _marks(self, tenants: list[str]) -> Marks | None:
        """One question at a time, so that a dead Kafka cannot take the threads that uploads need."""
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask(tenants))
        done, _ = await asyncio.wait([self._asking], timeout=_PATIENCE)
        return done.pop().result() if done else None

    async def _ask(self, tenants: list[str]) -> Marks | None:
        with suppress(Outage, SetupError):
            return await asyncio.to_thread(self._gauger.marks, tenants)
        return None


def _lags(lag: Behind, marks: Marks, tenants: list[str]) -> Iterator[Metric]:
    yield gauge("projection_lag_records", "On the log, and not yet judged.", lag.unprojected)
    yield gauge("seal_lag_records", "Judged, and under no signed checkpoint yet.", lag.unsealed)
    yield gauge("seal_lag_seconds", "The age of the oldest of those.", age(lag.unsealed_since, now()))
    waiting: dict[Labels, float] = {(tenant,): marks.submissions.get(tenant, 0) for tenant in tenants}
    yield gauge("submissions_waiting", "On the tenant's topic, and not yet answered.", waiting, "tenant")
