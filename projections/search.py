"""The search index's rows. It sees only terms, which are keyed hashes, and never a word."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from psycopg import sql

from scanledger.projections.batch import decode_document
from scanledger.projections.database import Database
from scanledger.projections.reads import Reads
from scanledger.projections.session import session
from scanledger.schemas.fold.notices import Notice
from scanledger.schemas.fold.state import Job
from scanledger.schemas.messages import Outcome
from scanledger.schemas.search import Source

HASH_BITS = 60
SOURCES = list(Source)
PLACE = np.dtype([("term", "<i8"), ("page", "<u4")])
_RUN = 512
_decode_notice = msgspec.msgpack.Decoder(Notice).decode

Places = NDArray[np.void]
"""Of `PLACE`."""


class News(NamedTuple):
    partition: int
    ordinal: int
    outcome: Outcome


class Packed(NamedTuple):
    """A job's places, as the rows take them."""

    terms: str
    lasts: list[int]
    places: list[bytes]


class Holding(NamedTuple):
    """What the index has of a job."""

    held: set[Source]
    overlooked: set[Source]
    """Never indexed, though the indexer has been past the job."""


def source_of(term: int) -> Source:
    return SOURCES[term >> HASH_BITS]


def pack(sources: Iterable[Places]) -> Packed:
    runs = [run for places in sources for run in _runs(places)]
    terms = _literal(",".join(map(str, np.unique(run["term"]).tolist())) for run in runs)
    return Packed(terms, [int(run["term"][-1]) for run in runs], [run.tobytes() for run in runs])


def _runs(places: Places) -> Iterator[Places]:
    """No term is split between two."""
    places = places[np.argsort(places["term"])]
    terms, start = np.ascontiguousarray(places["term"]), 0
    while start < len(terms):
        end = int(np.searchsorted(terms, terms[min(start + _RUN, len(terms)) - 1], "right"))
        yield places[start:end]
        start = end


def _literal(items: Iterable[object]) -> str:
    return f"{{{','.join(map(str, items))}}}"


def _numbers(sources: Iterable[Source]) -> list[int]:
    return [SOURCES.index(source) for source in sources]


def _named(numbers: Collection[int]) -> set[Source]:
    return {source for number, source in enumerate(SOURCES) if number in numbers}


def _entry(job: Job, sources: Iterable[Source]) -> dict[str, Any]:
    return {
        "job": job.id,
        "tenant": job.tenant,
        "profile": job.admission.profile,
        "accepted": job.accepted.time,
        "sources": _numbers(sources),
    }


class Index:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads

    @classmethod
    async def open(cls, reads: Reads, database: Database) -> "Index":
        """Makes an empty one where PostgreSQL has been dropped."""
        if await reads.rows("search_is_there") != [(True,)]:
            await asyncio.to_thread(_create, database)
        return cls(reads)

    async def find(
        self,
        tenant: str,
        profiles: Sequence[str],
        clauses: Iterable[Iterable[int]],
        after: str | None,
        most: int,
    ) -> list[Job]:
        """The jobs that have a term of each clause, newest first."""
        wanted = [_literal(clause) for clause in clauses]
        rows = await self._reads.rows(
            "search_find", tenant=tenant, profiles=list(profiles), clauses=wanted, after=after, most=most
        )
        return [decode_document(state).jobs[job] for job, state in rows]

    async def pages(self, jobs: Iterable[Job], terms: Collection[int]) -> Mapping[str, list[tuple[int, int]]]:
        """For each job, the terms that it has, each with a page that it is on."""
        found, wanted = defaultdict[str, list[tuple[int, int]]](list), np.array(list(terms), np.int64)
        rows = await self._reads.rows("search_places", jobs=[job.id for job in jobs], terms=_literal(terms))
        for job, run in rows:
            places = np.frombuffer(run, PLACE)
            found[job] += places[np.isin(places["term"], wanted)].tolist()
        return found

    async def unsettled(self, job: Job) -> list[Source]:
        rows = await self._reads.rows("search_settled", job=job.id)
        settled = _named(rows[0][0] if rows else ())
        return [source for source in SOURCES if source not in settled]

    async def store(
        self, job: Job, sources: Iterable[Source], packed: Packed, retry: datetime | None
    ) -> None:
        """Leaves out any source that was indexed or forgotten meanwhile."""
        await self._reads.rows("search_store", retry=retry, **_entry(job, sources), **packed._asdict())

    async def forget(self, job: Job, sources: Iterable[Source]) -> None:
        await self._reads.rows("search_forget", **_entry(job, sources))

    async def remains(self, job: Job, sources: Iterable[Source]) -> bool:
        return await self._reads.rows("search_remains", job=job.id, sources=_numbers(sources)) != [(False,)]

    async def holdings(self, jobs: Iterable[str]) -> dict[str, Holding]:
        return {
            job: Holding(_named(held), set() if awaited else set(Source) - _named(settled))
            for job, held, settled, awaited in await self._reads.rows("search_holdings", jobs=list(jobs))
        }

    async def strangers(self) -> list[str]:
        """Jobs that have rows here, and are not on the log."""
        return [job for (job,) in await self._reads.rows("search_strangers")]

    async def news(self, most: int) -> list[News]:
        """What no indexer has been through yet: up to `most` outcomes of each partition."""
        rows = await self._reads.rows("search_news", most=most)
        return [News(partition, ordinal, _decode_notice(raw).outcome) for partition, ordinal, raw in rows]

    async def advance(self, news: Iterable[News]) -> None:
        done = {item.partition: item.ordinal for item in news}
        await self._reads.rows("search_advance", partitions=list(done), ordinals=list(done.values()))

    async def retries(self, now: datetime, again: datetime) -> list[str]:
        """Jobs with a lost artifact that it is time to look for."""
        rows = await self._reads.rows("search_retries", now=now, again=again, sources=len(SOURCES))
        return [job for (job,) in rows]


def _create(database: Database) -> None:
    with session(database, database.search_schema) as current, current.connection.transaction():
        current.run("search_take_turn", schema=database.search_schema)
        if not current.value("schema_exists", schema=database.search_schema):
            current.connection.execute(
                sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(database.search_schema))
            )
            current.run("search_tables")


def drop_index(database: Database) -> None:
    with session(database) as current:
        schema = sql.Identifier(database.search_schema)
        current.connection.execute(sql.SQL("DROP SCHEMA IF EXISTS {} CASCADE").format(schema))
