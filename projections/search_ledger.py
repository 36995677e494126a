"""Search terms in the ledger. They are made at promotion, and go with the artifact that they are from."""

from collections.abc import Iterator

from msgspec.structs import replace

from scanledger.schemas.fold.state import Copy, Job
from scanledger.schemas.search import ARTIFACT_OF, Source
from scanledger.schemas.views import LedgerEntry, Placement

POSTGRESQL = "postgresql"


def terms_key(job: str) -> str:
    return f"search_entries/{job}"


def term_copies(job: Job) -> Iterator[tuple[Source, Copy]]:
    current = {copy.artifact.kind: copy for copy in job.copies.values() if not copy.superseded}
    return (
        (source, current[kind]) for source, kind in ARTIFACT_OF.items() if job.promoted and kind in current
    )


def as_terms(artifact: LedgerEntry, job: Job, source: Source) -> LedgerEntry:
    return replace(
        artifact,
        kind=f"search-terms:{source}",
        sha256=None,
        size=None,
        created=job.finished or artifact.created,
        placement=Placement(job.admission.region, POSTGRESQL, terms_key(job.id)),
    )
