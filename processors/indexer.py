"""Follows the outcomes on the log, and puts each archived job's terms in the search index."""

import asyncio
import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from scanledger.ledger.journal import now
from scanledger.ledger.keys import Lost
from scanledger.ledger.plane import Plane
from scanledger.ledger.search import forget
from scanledger.ledger.search_sources import Hasher, passages
from scanledger.ledger.search_words import words_of
from scanledger.projections.search import PLACE, Index, Places, pack
from scanledger.schemas.fold.state import GONE, Job, State
from scanledger.schemas.search import ARTIFACT_OF, Source
from scanledger.services import Outage, SetupError

log = logging.getLogger(__name__)

_BATCH = 10
_MOST_PLACES = 6_000_000  # in one artifact; 3,000 pages of 500 distinct words take a quarter
_RETRY = timedelta(minutes=5)


def places_of(hasher: Hasher, source: Source, pages: Iterable[tuple[int, str]]) -> Places:
    found = bytearray()
    for page, text in pages:
        room = _MOST_PLACES - len(found) // PLACE.itemsize
        if room <= 0:
            log.warning("A document has too many words to index from page %d on.", page)
            break
        terms = hasher.terms(source, words_of(text, codes=room > _MOST_PLACES // 2))[:room]
        places = np.empty(len(terms), PLACE)
        places["term"], places["page"] = terms, page
        found += places.tobytes()
        time.sleep(0)  # lets go of the interpreter, for the projector may be in this process
    return np.frombuffer(found, PLACE)


@dataclass(frozen=True)
class Indexer:
    """Every step may be repeated, by this process or another."""

    plane: Plane

    async def step(self) -> bool:
        """Says whether there was anything to do."""
        index = await Index.open(self.plane.reads, self.plane.site.database)
        news = await index.news(_BATCH)
        changed = [o.job for _, _, o in news if o.job and o.state in (State.ARCHIVED, State.ERASED)]
        for job in dict.fromkeys([*changed, *await index.retries(now(), now() + _RETRY)]):
            await self._bring_up_to_date(index, job)
        if news:
            await index.advance(news)
        return bool(news)

    async def _bring_up_to_date(self, index: Index, job_id: str) -> None:
        found = await self.plane.reads.job(job_id)
        if found is None:
            raise Outage("The read models are being rebuilt from the log.")
        if found.job.state in GONE:
            await forget(self.plane, found.job)  # PostgreSQL may have been restored from before the erasure
        elif sources := await index.unsettled(found.job):
            read = await self._read(found.job, sources)
            packed = await asyncio.to_thread(pack, read.values())
            await index.store(found.job, read, packed, now() + _RETRY if len(read) < len(sources) else None)

    async def _read(self, job: Job, sources: list[Source]) -> dict[Source, Places]:
        """Leaves out what cannot be read, so that one document never holds up the rest."""
        read: dict[Source, Places] = {}
        try:
            hasher, box = await Hasher.of(self.plane, job.tenant), await self.plane.open_box(job)
        except (Lost, SetupError) as error:
            log.error("Job %s is not searchable yet: %s", job.id, error)
            return read
        for source in sources:
            artifact = job.artifact(ARTIFACT_OF[source])
            pages = passages(source, box.chunks(artifact)) if artifact else iter(())
            try:
                read[source] = await asyncio.to_thread(places_of, hasher, source, pages)
            except (Lost, ValueError):
                log.exception("The %s of job %s is not searchable yet.", source, job.id)
        return read
