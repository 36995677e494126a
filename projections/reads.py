"""Questions to the read models."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
import psycopg
from psycopg_pool import AsyncConnectionPool

from scanledger.projections.batch import decode_control, decode_document
from scanledger.projections.changes import Changes
from scanledger.projections.database import QUERIES, Database, database_outages
from scanledger.projections.projector import Position
from scanledger.schemas import codec
from scanledger.schemas.base import Value
from scanledger.schemas.events import Event
from scanledger.schemas.fold.plane import Control
from scanledger.schemas.fold.records import CONTROL
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.fold.verdicts import Verdict

T = TypeVar("T")


class Found(NamedTuple):
    document: Document
    job: Job


class Recorded(NamedTuple):
    number: int
    verdict: Verdict
    state: str | None
    version: int | None
    event: Event


class JobFilter(Value, frozen=True):
    tenant: str | None = None
    profiles: tuple[str, ...] = ()
    state: str | None = None
    reason: str | None = None
    profile: str | None = None
    held: bool | None = None
    after: str | None = None
    limit: int = 100


class Reads:
    def __init__(
        self, pool: AsyncConnectionPool[Any], changes: Changes, control_changed: asyncio.Event
    ) -> None:
        self._pool, self._changes, self._control_changed = pool, changes, control_changed
        self._control: Control | None = None
        self._loading = asyncio.Lock()

    async def rows(self, query: str, *, prepare: bool | None = None, **parameters: object) -> list[Any]:
        with database_outages():
            try:
                return await self._fetch(query, parameters, prepare)
            except psycopg.errors.AdminShutdown:  # the pool's connections date from before a restart
                await self._pool.drain()
                return await self._fetch(query, parameters, prepare)

    async def _fetch(self, query: str, parameters: dict[str, object], prepare: bool | None) -> list[Any]:
        async with self._pool.connection() as connection:
            cursor = await connection.execute(QUERIES[query], parameters, prepare=prepare, binary=True)
            rows: list[Any] = await cursor.fetchall()
            return rows

    async def control(self, *, fresh: bool = False) -> Control:
        """Cached only while changes are heard, so that a revoked token never lingers."""
        async with self._loading:
            if fresh or not self._control or self._control_changed.is_set() or not self._changes.connected:
                self._control_changed.clear()
                self._control = None
                rows = await self.rows("state", stream=CONTROL)
                self._control = decode_control(rows[0][0]) if rows else Control()
            return self._control

    async def document(self, stream: str) -> Document:
        rows = await self.rows("state", stream=stream)
        return decode_document(rows[0][0]) if rows else Document()

    async def job(self, job: str) -> Found | None:
        rows = await self.rows("state_of_job", job=job)
        if not rows:
            return None
        document = decode_document(rows[0][0])
        return Found(document, document.jobs[job])

    async def jobs(self, wanted: JobFilter) -> list[Found]:
        """Newest first."""
        # Not prepared: the best index depends on which filters are set.
        rows = await self.rows("jobs", prepare=False, **msgspec.json.decode(msgspec.json.encode(wanted)))
        documents = {stream: decode_document(state) for _, stream, state in rows if state}
        return [Found(documents[stream], documents[stream].jobs[job]) for job, stream, _ in rows]

    async def jobs_with_previews(self, tenant: str | None, profiles: tuple[str, ...]) -> list[str]:
        rows = await self.rows("jobs_with_previews", tenant=tenant, profiles=list(profiles))
        return [job for (job,) in rows]

    async def documents(self) -> AsyncIterator[tuple[str, Document]]:
        """All of them, by hash, which is the order of their keys in the vault."""
        after = ""
        while rows := await self.rows("documents_after", after=after, most=200):
            for after, state in rows:
                yield after, decode_document(state)

    async def history(self, stream: str) -> list[Recorded]:
        rows = await self.rows("history", stream=stream)
        return [
            Recorded(n, Verdict(v), s, version, codec.decode(raw, Event)) for n, v, s, version, raw in rows
        ]

    async def first_verdict(self, stream: str, event: str) -> tuple[Verdict, bytes] | None:
        """With the stream's state as it is now."""
        rows = await self.rows("first_verdict", stream=stream, event=event)
        return (Verdict(rows[0][0]), rows[0][1]) if rows else None

    async def positions(self) -> list[Position]:
        return [Position(*row) for row in await self.rows("positions")]

    async def until(
        self,
        stream: str,
        probe: Callable[[], Awaitable[T | None]],
        seconds: float,
        first: Awaitable[Any] | None = None,
    ) -> T | None:
        """Asks `probe` at each change to the stream until it has an answer, or the time is up.

        `first` is something that will change the stream, so that there is no need to ask before that.
        """
        with self._changes.watch(stream) as changed:
            if first is None:
                changed.set()
            else:
                await first
            deadline = asyncio.get_running_loop().time() + seconds
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await changed.wait()
                changed.clear()
                answer = await probe()
                if answer is not None or asyncio.get_running_loop().time() >= deadline - 0.01:
                    return answer


@asynccontextmanager
async def open_reads(database: Database) -> AsyncIterator[Reads]:
    changes = Changes(database)
    listener = asyncio.create_task(changes.listen())
    pool: AsyncConnectionPool[Any] = AsyncConnectionPool(
        database.url,
        kwargs=database.options(),
        min_size=1,
        max_size=4,
        timeout=3,
        reconnect_timeout=2,
        open=False,
    )
    try:
        async with pool:
            with changes.watch(CONTROL) as control_changed:
                yield Reads(pool, changes, control_changed)
    finally:
        listener.cancel()
