"""Taking a document in. Accepted means durable: stored, acknowledged by Kafka, and in effect."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from scanledger.ledger.disposal import abandon
from scanledger.ledger.journal import Subject, claim
from scanledger.ledger.keys import Lost
from scanledger.ledger.plane import Plane
from scanledger.ledger.requests import permitted_retention
from scanledger.ledger.vault import chunks_of
from scanledger.producers.spool import Spool, refused
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.base import Value
from scanledger.schemas.control import Definable, TenantAdded
from scanledger.schemas.denial import Denied, not_found
from scanledger.schemas.events import Accepted, Budget
from scanledger.schemas.fold.state import GONE, Document, Job, identity_of
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.identity import document_hash, revision_prefix
from scanledger.schemas.media import sniff
from scanledger.schemas.metadata import canonical
from scanledger.schemas.policy import Retention
from scanledger.schemas.reasons import Reason
from scanledger.services import Outage

log = logging.getLogger(__name__)


class Submission(Value, frozen=True):
    """What is left out takes the plane's default, or on a repeat, whatever it was the first time."""

    tenant: str
    document: str
    revision: int
    region: str | None = None
    profile: str | None = None
    policy: str | None = None
    original_date: datetime | None = None


class Defaults(NamedTuple):
    profile: str
    policy: str
    budget: Budget


class Terms(NamedTuple):
    tenant: TenantAdded
    profile: str
    profile_version: int
    retention: Retention


class Admitted(NamedTuple):
    new: bool
    document: Document
    job: Job


class Admission:
    def __init__(self, plane: Plane, defaults: Defaults) -> None:
        self._plane, self._defaults = plane, defaults
        self._under_way: WeakValueDictionary[tuple[str, int], asyncio.Lock] = WeakValueDictionary()

    async def screen(self, submission: Submission) -> Document:
        """Refuses what can be refused before any byte is read."""
        region = self._plane.site.region
        if submission.region not in (None, region):
            detail = f"This plane stores documents in {region} only. Send it to the plane of its region."
            raise Denied(422, "region-not-permitted", detail, field="region")
        document = await self._plane.reads.document(document_hash(submission.tenant, submission.document))
        earlier = document.revision(submission.revision)
        if document.closed or (earlier and earlier.state in GONE):
            raise _erased(earlier)
        if earlier is None:
            await self._terms(submission)
        return document

    async def admit(
        self, submission: Submission, spool: Spool, metadata: dict[str, Any], principal: str
    ) -> Admitted:
        async with self._one_at_a_time(submission):
            document = await self.screen(submission)
            if document.revision(submission.revision) is None:
                accepted = await self._stored(submission, spool, metadata)
                job = identity_of(submission.tenant, submission.document, accepted).job
                subject = Subject(submission.tenant, submission.document, job)
                verdict, document = await self._plane.journal.decide(
                    claim(subject, accepted, principal, "submitted")
                )
                if verdict is Verdict.APPLIED:
                    return Admitted(True, document, document.jobs[job])
                await self._discard(subject, accepted, principal, verdict)
        return Admitted(False, document, await self._repeated(document, submission, spool, metadata))

    @asynccontextmanager
    async def _one_at_a_time(self, submission: Submission) -> AsyncIterator[None]:
        # Only to spare the store: the fold settles races between processes.
        key = (document_hash(submission.tenant, submission.document), submission.revision)
        async with self._under_way.setdefault(key, asyncio.Lock()):
            yield

    async def _terms(self, submission: Submission) -> Terms:
        control, region = await self._plane.reads.control(), self._plane.site.region
        tenant = control.tenants.get(submission.tenant)
        if tenant is None:
            raise not_found("tenant")
        if tenant.regions and region not in tenant.regions:
            raise Denied(422, "region-not-permitted", f"The tenant does not permit {region}.", field="region")
        profile = submission.profile or self._defaults.profile
        version = len(control.versions(Definable.PROFILE, profile))
        if not version:
            known = ", ".join(control.names(Definable.PROFILE))
            raise Denied(
                422, "unknown-profile", f"There is no such profile. Choose from: {known}.", field="profile"
            )
        return Terms(
            tenant,
            profile,
            version,
            await permitted_retention(self._plane, submission.policy or self._defaults.policy),
        )

    async def _stored(self, submission: Submission, spool: Spool, metadata: dict[str, Any]) -> Accepted:
        media_type, terms = _media_type(spool), await self._terms(submission)
        revision = revision_prefix(submission.tenant, submission.document, submission.revision)
        upload = f"{revision}{secrets.token_hex(8)}/"

        def store() -> tuple[Artifact, Artifact, Artifact | None]:
            key, data_key = self._plane.keys.new_data_key(terms.tenant, submission.document, upload)
            box = self._plane.box(key)
            source = box.put(upload, Kind.SOURCE, chunks_of(spool.file))
            return (
                data_key,
                source,
                box.put(upload, Kind.METADATA, [canonical(metadata)]) if metadata else None,
            )

        try:
            data_key, source, stored_metadata = await asyncio.to_thread(store)
        except OSError as error:
            raise Outage(f"The spool cannot be written: {error.strerror}.") from None
        return Accepted(
            revision=submission.revision,
            region=self._plane.site.region,
            profile=terms.profile,
            profile_version=terms.profile_version,
            retention=terms.retention,
            budget=self._defaults.budget,
            upload=upload,
            data_key=data_key,
            media_type=media_type,
            source=source,
            metadata=stored_metadata,
            original_date=submission.original_date,
        )

    async def _discard(self, subject: Subject, accepted: Accepted, principal: str, verdict: Verdict) -> None:
        try:
            await abandon(self._plane, subject, accepted.upload, principal, verdict)
        except Outage as outage:
            log.warning("The upload %s is left to the next sweep: %s", accepted.upload, outage)
        if verdict is Verdict.ABANDONED:
            raise Outage("The upload took so long that it was swept away. Send it again.")

    async def _repeated(
        self, document: Document, submission: Submission, spool: Spool, metadata: dict[str, Any]
    ) -> Job:
        job = document.revision(submission.revision)
        if job is None or job.state in GONE:
            raise _erased(job)
        first = job.admission
        pairs = {
            "source_sha256": (spool.digest.hexdigest(), first.source.sha256),
            "ocr_profile": (submission.profile, first.profile),
            "retention_policy": (submission.policy, first.retention.name),
            "original_date": (submission.original_date, first.original_date),
        }
        differs = next((field for field, (sent, stored) in pairs.items() if sent not in (None, stored)), None)
        if field := differs or await self._metadata_differs(job, metadata):
            detail = (
                f"Revision {job.revision} was accepted with another {field}. Send this as a new revision."
            )
            raise Denied(409, "conflict", detail, field=field, job=job.id)
        return job

    async def _metadata_differs(self, job: Job, metadata: dict[str, Any]) -> str | None:
        stored = job.artifact(Kind.METADATA)
        if stored is None:  # never sent, or expired and so beyond comparing
            return "metadata" if metadata and not job.admission.metadata else None
        try:
            box = await self._plane.open_box(job)
            return (
                None
                if canonical(await asyncio.to_thread(box.metadata, stored)) == canonical(metadata)
                else "metadata"
            )
        except Lost as lost:
            raise Outage(f"The first submission cannot be compared: {lost}.") from None


def _media_type(spool: Spool) -> str:
    if not spool.size:
        raise refused(422, Reason.EMPTY)
    if media_type := sniff(spool.head):
        return media_type
    raise refused(415, Reason.NOT_A_DOCUMENT, "The file's bytes are not those of a document.")


def _erased(job: Job | None) -> Denied:
    return Denied(
        410, "erased", "This document was erased, and cannot be sent again.", job=job.id if job else None
    )
