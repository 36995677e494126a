"""Accounts for the search index's rows."""

from collections.abc import Iterator

from scanledger.ledger.faults import Fault
from scanledger.projections.search import Holding, Index
from scanledger.projections.search_ledger import POSTGRESQL, term_copies, terms_key
from scanledger.schemas.fold.state import Disposition, Document, Job, State
from scanledger.schemas.search import ARTIFACT_OF, Source


async def term_faults(index: Index, document: Document) -> list[Fault]:
    holdings = await index.holdings(document.jobs) if document.jobs else {}
    return [fault for job, holding in holdings.items() for fault in _faults(document.jobs[job], holding)]


def _faults(job: Job, holding: Holding) -> Iterator[Fault]:
    listed = {source: copy.disposition for source, copy in term_copies(job)}
    for source in Source:
        disposition, about = listed.get(source), (POSTGRESQL, terms_key(job.id), job.id, ARTIFACT_OF[source])
        if source in holding.held and disposition in (None, Disposition.DELETED):
            yield Fault("undeleted" if disposition or job.state is State.ERASED else "unknown", *about)
        elif source in holding.overlooked and disposition is Disposition.PRESENT:
            yield Fault("unindexed", *about)


async def strangers(index: Index) -> list[Fault]:
    note = "the log has no such job; drop the index's schema, and it is rebuilt"
    return [Fault("unknown", POSTGRESQL, terms_key(job), note=note) for job in await index.strangers()]
