"""Admission control, by how long the queue would take and not by how long it is."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import NamedTuple

from scanledger.ledger.plane import Plane
from scanledger.log.lag import Lags
from scanledger.schemas.denial import Denied
from scanledger.services import Outage

_FRESH_FOR = 0.5
_LAG_FRESH_FOR = 2.0
_MEASURED_OVER = 200
_UNMEASURED_COST = 0.5
_BULK_SECONDS = 86_400
_PAUSE_POLL = 10
_A_TENANTS_SHARE = 0.75


class Bounds(NamedTuple):
    tenant_queue_seconds: float
    queue_seconds: float
    uploads: int
    spool_bytes: int


def seconds_a_page(renders: list[tuple[datetime, datetime, int]]) -> float:
    """Over the time in which any render ran, so that idle spells do not count and more workers do."""
    busy, covered_to, pages = 0.0, None, sum(count for _, _, count in renders)
    for started, ended, _ in sorted(renders):
        start = max(started, covered_to or started)
        busy += max(0.0, (ended - start).total_seconds())
        covered_to = max(ended, start)
    return busy / pages if pages and busy else _UNMEASURED_COST


def wait_needed(pages: Mapping[str, int], tenant: str, cost: float, bounds: Bounds) -> float:
    """How long until the tenant's queue is within its bounds. Tenants are served in turn, so one with little
    waiting is through long before the whole queue is, and is not refused for the others' sake."""
    own = pages.get(tenant, 0)
    own_age = cost * sum(min(count, own) for count in pages.values())
    over_all = min(own_age, cost * sum(pages.values()) - bounds.queue_seconds)
    return max(own_age - bounds.tenant_queue_seconds, over_all, 0)


class Capacity:
    def __init__(self, plane: Plane, bounds: Bounds) -> None:
        self._plane, self._bounds, self._lags = plane, bounds, Lags(plane.site.kafka, plane.site.topics)
        self._pages = {False: Counter[str](), True: Counter[str]()}
        self._in_topics = Counter[str]()
        self._cost, self._measured, self._measuring = _UNMEASURED_COST, -math.inf, asyncio.Lock()
        self._lag_poll: asyncio.Task[None] | None = None
        self._uploads, self._spooled = Counter[str](), Counter[str]()

    async def require(self, tenant: str, *, bulk: bool, from_topic: bool = False) -> None:
        """Raises a 429 that says how long to wait."""
        if tenant in (await self._plane.reads.control()).paused:
            raise Denied(429, "paused", "The tenant is paused. Nothing was stored.", retry_after=_PAUSE_POLL)
        await self._measure(watch_topics=not from_topic)
        if bulk:
            wait = self._cost * (self._pages[True] + self._pages[False])[tenant] - _BULK_SECONDS
        else:
            # What waits in a topic must not hold itself back.
            pages = self._pages[False] if from_topic else self._pages[False] + self._in_topics
            wait = wait_needed(pages, tenant, self._cost, self._bounds)
        if wait > 0:
            detail = "The queue is too long just now. Nothing was stored."
            raise Denied(429, "queue-full", detail, retry_after=math.ceil(wait))
        self._pages[bulk][tenant] += 1

    @contextmanager
    def upload(self, tenant: str, size: int) -> Iterator[None]:
        """Holds a place, and spool space for the file and its encrypted copy."""
        places, space = self._bounds.uploads, self._bounds.spool_bytes
        crowded = self._uploads.total() >= places or self._uploads[tenant] >= _A_TENANTS_SHARE * places
        taken = ((self._spooled.total(), space), (self._spooled[tenant], _A_TENANTS_SHARE * space))
        # A lone upload passes a bound, or the largest files might never be taken.
        if crowded or any(used and used + 2 * size > most for used, most in taken):
            raise Denied(429, "busy", "Too many uploads are under way. Nothing was stored.", retry_after=1)
        self._uploads[tenant] += 1
        self._spooled[tenant] += 2 * size
        try:
            yield
        finally:
            self._uploads[tenant] -= 1
            self._spooled[tenant] -= 2 * size

    async def _measure(self, *, watch_topics: bool) -> None:
        clock, reads = asyncio.get_running_loop().time, self._plane.reads
        if watch_topics and (self._lag_poll is None or self._lag_poll.done()):
            self._lag_poll = asyncio.create_task(self._poll_lags())
        async with self._measuring:
            if clock() - self._measured > _FRESH_FOR:
                rows = await reads.rows("pages_waiting")
                self._pages = {
                    lane: Counter({t: n for t, bulk, n in rows if bulk == lane}) for lane in self._pages
                }
                self._cost = seconds_a_page(await reads.rows("latest_renders", most=_MEASURED_OVER))
                self._measured = clock()

    async def _poll_lags(self) -> None:
        """Beside the request that set it off, since asking Kafka must not slow an upload."""
        with suppress(Outage):
            control = await self._plane.reads.control()
            self._in_topics = Counter(
                await asyncio.to_thread(self._lags.waiting, control.tenants.keys() - control.paused)
            )
        await asyncio.sleep(_LAG_FRESH_FOR)
