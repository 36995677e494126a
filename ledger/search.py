"""Searching a tenant's archive, and forgetting. The index says where to look; the vault has the words."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from scanledger.ledger.keys import Lost
from scanledger.ledger.plane import Plane
from scanledger.ledger.retrieval import retrieve
from scanledger.ledger.search_sources import Hasher, passages
from scanledger.ledger.search_words import Clause, clauses_of, snippet_of
from scanledger.ledger.store import StoreRefused
from scanledger.projections.search import Index, source_of
from scanledger.schemas.control import Granted
from scanledger.schemas.denial import Denied, not_found
from scanledger.schemas.fold.state import Copy, Job, State
from scanledger.schemas.search import ARTIFACT_OF, READERS, Hit, Hits, Match, Source

_MATCHES = 3
_BYTES_A_PAGE = 8_000_000  # about one 3,000-page text; a page of hits ends before it would read more
_NEWS = 50

Place = tuple[Source, int]


def sources_in(copies: Iterable[Copy]) -> list[Source]:
    kinds = {copy.artifact.kind for copy in copies if not copy.superseded}
    return [source for source in Source if ARTIFACT_OF[source] in kinds]


async def forget(plane: Plane, job: Job, sources: Collection[Source] = tuple(Source)) -> None:
    """Removes a job's terms for good, and looks again."""
    if sources:
        index = await Index.open(plane.reads, plane.site.database)
        await index.forget(job, sources)
        if await index.remains(job, sources):
            raise StoreRefused("PostgreSQL still has search terms that it said it had deleted.")


async def find(plane: Plane, caller: Granted, tenant: str, query: str, limit: int, after: str | None) -> Hits:
    if tenant not in (await plane.reads.control()).tenants:
        raise not_found("tenant")
    if not (clauses := clauses_of(query)):
        raise Denied(422, "invalid-request", "q: Search for at least one word or number.", field="q")
    wanted = _terms(await Hasher.of(plane, tenant), _readable(caller), clauses)
    index = await Index.open(plane.reads, plane.site.database)
    behind = await _is_behind(index, tenant)  # asked first, so that a job is never missed by both
    jobs = await index.find(tenant, caller.profiles, wanted, after, limit + 1)
    pages = await index.pages(jobs[:limit], frozenset[int]().union(*wanted))
    readings = list(_affordable(_Reading(job, _best(pages[job.id], wanted)) for job in jobs[:limit]))
    hits = await asyncio.gather(*(reading.hit(plane, caller, clauses) for reading in readings))
    last = readings[-1].job.id if len(readings) < len(jobs) else None
    return Hits(tuple(hit for hit in hits if hit), last, behind)


def _readable(caller: Granted) -> list[Source]:
    """A hit tells of a document's words, so only what the caller could retrieve is searched."""
    return [source for source in Source if not READERS[source].isdisjoint(caller.scopes)]


def _terms(hasher: Hasher, sources: list[Source], clauses: list[Clause]) -> list[frozenset[int]]:
    return [
        frozenset(term for source in sources for term in hasher.terms(source, clause).tolist())
        for clause in clauses
    ]


async def _is_behind(index: Index, tenant: str) -> bool:
    news = await index.news(_NEWS)
    return len(news) >= _NEWS or any(
        (item.outcome.tenant, item.outcome.state) == (tenant, State.ARCHIVED) for item in news
    )


def _best(found: list[tuple[int, int]], wanted: list[frozenset[int]]) -> list[Place]:
    """The few places that together show the most of the query, from as few artifacts as will do."""
    meets = {term: {n for n, clause in enumerate(wanted) if term in clause} for term in {t for t, _ in found}}
    met = defaultdict[Place, set[int]](set)
    for term, page in sorted(found, key=lambda place: (place[1], place[0])):
        met[source_of(term), page] |= meets[term]
    chosen, unseen = list[Place](), set(range(len(wanted)))
    while unseen and met and len(chosen) < _MATCHES:
        chosen.append(max(met, key=lambda place: len(met[place] & unseen)))
        unseen -= met.pop(chosen[-1])
    sources = {source for source, _ in chosen}
    more = (place for place, its in met.items() if place[0] in sources and len(its) == len(wanted))
    return [*chosen, *islice(more, _MATCHES - len(chosen))]


@dataclass(frozen=True)
class _Reading:
    job: Job
    places: list[Place]

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(source for source, _ in self.places))

    @property
    def size(self) -> int:
        return sum(found.size for source in self.sources if (found := self.job.artifact(ARTIFACT_OF[source])))

    async def hit(self, plane: Plane, caller: Granted, clauses: list[Clause]) -> Hit | None:
        """None if it is being erased or has expired since it was indexed."""
        job = self.job
        if not self.sources or not all(job.artifact(ARTIFACT_OF[source]) for source in self.sources):
            return None
        matches = list[Match]()
        for source in self.sources:
            try:
                matches += await self._matches(plane, caller, source, clauses)
            except Lost:
                continue
            except Denied as denied:
                if denied.problem.reason != "artifact-lost":
                    return None
        assert job.finished
        return Hit(job.id, job.document, job.revision, job.finished, tuple(matches))

    async def _matches(
        self, plane: Plane, caller: Granted, source: Source, clauses: list[Clause]
    ) -> list[Match]:
        pages = {page for its, page in self.places if its is source}
        _, chunks = await retrieve(
            plane, caller, self.job, ARTIFACT_OF[source], 0, evaluation=False, reason="search"
        )
        # Each chunk is authenticated by itself, so the read can end at the last page that is needed.
        return await asyncio.to_thread(
            lambda: [
                Match(source, None if source is Source.METADATA else page, *snippet)
                for page, text in islice(passages(source, chunks, pages), len(pages))
                if (snippet := snippet_of(text, clauses))
            ]
        )


def _affordable(readings: Iterable[_Reading]) -> Iterator[_Reading]:
    spent = 0
    for number, reading in enumerate(readings):
        spent += reading.size
        if number and spent > _BYTES_A_PAGE:
            return
        yield reading
