"""The artifact ledger of a job: which copy is where, and until when."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from scanledger.projections.reads import Recorded
from scanledger.projections.search_ledger import as_terms, term_copies
from scanledger.schemas.artifacts import Artifact, Buckets, Kind
from scanledger.schemas.events import Retrieved, stored_by
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.state import GONE, Copy, Disposition, Document, Job, State
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.views import Certificate, Ledger, LedgerEntry, Placement

STAYS_ON_THE_LOG = (
    "the tenant, document id, revision, region and job id",
    "the SHA-256 digests of the source and the PDF, and of the other artifacts' ciphertext",
    "the media type, sizes, page and word counts, and the codes of the gate's findings",
    "the names and versions of the profile, policy, validator and engine",
    "the time, principal and reason code of every event, reads included",
    "the public fields, if the profile names any",
)


def ledger_of(document: Document, job: Job, records: list[Recorded], buckets: Buckets) -> Ledger:
    stored = dict(zip(job.copies, entries_of(document, job, job.copies.values(), buckets), strict=True))
    terms = [as_terms(stored[copy.artifact.key], job, source) for source, copy in term_copies(job)]
    key = _data_key(document, job, buckets)
    return Ledger(job.id, (*stored.values(), *terms, key, *_bundles(job), *_deliveries(job, records)))


def entries_of(document: Document, job: Job, copies: Iterable[Copy], buckets: Buckets) -> list[LedgerEntry]:
    deadlines = retention.deadlines(document, job)
    return [_entry(document, job, copy, buckets, deadlines.get(copy.artifact.key)) for copy in copies]


def _entry(
    document: Document, job: Job, copy: Copy, buckets: Buckets, deadline: datetime | None
) -> LedgerEntry:
    artifact, schedule = copy.artifact, retention.schedule_of(job, copy)
    present, measured = copy.disposition is Disposition.PRESENT, artifact.kind is not Kind.LEFTOVER
    holds = tuple(document.holds) if present and retention.is_held(document, copy) else ()
    return LedgerEntry(
        kind=artifact.kind,
        number=artifact.number,
        sha256=artifact.sha256 if measured else None,
        size=artifact.size if measured else None,
        created=copy.created,
        disposition=copy.disposition.value,
        placement=Placement(job.admission.region, buckets.of(artifact.kind), artifact.key),
        policy=job.policy_label,
        record_class=retention.class_of(job, copy),
        owner=schedule.owner,
        keep_until=retention.keep_until(job, copy) if schedule.minimum_days else None,
        expires=deadline if present else None,
        holds=holds,
        deleted=copy.deleted,
    )


def _data_key(document: Document, job: Job, buckets: Buckets) -> LedgerEntry:
    """It outlives every other copy, and goes only with the whole job."""
    key = Copy(job.admission.data_key, job.accepted.time)
    if job.erasure and job.state in GONE:
        disposition = Disposition.DELETED if job.state is State.ERASED else Disposition.DELETING
        key = replace(key, disposition=disposition, deleted=job.erasure.finished)
    entry = _entry(document, job, key, buckets, retention.erasure_deadline(document, job))
    return replace(entry, record_class="key", owner=job.retention.policy.source.owner, keep_until=None)


def _bundles(job: Job) -> Iterator[LedgerEntry]:
    for name, bundle in job.bundles.items():
        disposition = Disposition.DELETED if bundle.erased else Disposition.PRESENT
        yield LedgerEntry(
            "bundle", 0, None, None, bundle.created, disposition.value, document=name, deleted=bundle.erased
        )


def _deliveries(job: Job, records: list[Recorded]) -> Iterator[LedgerEntry]:
    current: dict[tuple[Kind, int], Artifact] = {}
    applied = {r.event.id: r.event for r in records if r.verdict is Verdict.APPLIED and r.event.job == job.id}
    for event in applied.values():
        current |= {(artifact.kind, artifact.number): artifact for artifact in stored_by(event.fact)}
        if isinstance(event.fact, Retrieved):
            sent = current[event.fact.kind, event.fact.number]
            yield LedgerEntry(
                f"delivery:{sent.kind}",
                sent.number,
                sent.sha256,
                sent.size,
                event.time,
                "outside-our-control",
                recipient=event.principal,
            )


def certificate_of(job: Job, ledger: Ledger) -> Certificate | None:
    erasure = job.erasure
    if not (erasure and erasure.begun and erasure.finished and erasure.key_backups_expire):
        return None
    return Certificate(
        job=job.id,
        tenant=job.tenant,
        document=job.document,
        revision=job.revision,
        requested=erasure.requested,
        begun=erasure.begun,
        finished=erasure.finished,
        copies=ledger.copies,
        remaining_revisions=erasure.remaining_revisions,
        stays_on_the_log=STAYS_ON_THE_LOG,
        public_fields=job.validated.public_fields if job.validated else {},
        key_backups_expire=erasure.key_backups_expire,
    )
