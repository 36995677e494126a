"""Taking a document in. Accepted means durable: stored, acknowledged by Kafka, and in effect."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple
from weakref import WeakValueDictionary

from scanledger.ledger.access import find_tenant
from scanledger.ledger.disposal import abandon
from scanledger.ledger.journal import Subject, claim, now
from scanledger.ledger.keys import Lost
from scanledger.ledger.plane import Plane
from scanledger.ledger.requests import permitted_retention
from scanledger.ledger.vault import chunks_of
from scanledger.producers.capacity import Bounds, Capacity
from scanledger.producers.spool import Spool, refused, spool_outages
from scanledger.schemas.artifacts import Artifact, Kind, inbox_folder
from scanledger.schemas.base import Value
from scanledger.schemas.control import Definable, TenantAdded
from scanledger.schemas.denial import Denied, invalid
from scanledger.schemas.events import Accepted, Answered, Budget, Excerpt
from scanledger.schemas.fold.state import GONE, Document, Job, identity_of
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.identity import document_hash, revision_prefix
from scanledger.schemas.media import sniff
from scanledger.schemas.messages import Origin
from scanledger.schemas.metadata import canonical
from scanledger.schemas.policy import Retention
from scanledger.schemas.reasons import Reason
from scanledger.services import Outage

log = logging.getLogger(__name__)


class Offer(Value, frozen=True):
    """What is left out takes the plane's default, or on a repeat, whatever it was the first time."""

    tenant: str
    document: str
    revision: int
    region: str | None = None
    profile: str | None = None
    policy: str | None = None
    original_date: datetime | None = None
    bulk: bool = False
    origin: Origin | None = None
    reprocessed_from: str | None = None
    made_from: tuple[Excerpt, ...] = ()
    profiles: tuple[str, ...] = ()
    """The only ones that the submitter may use. Empty: all."""


class Defaults(NamedTuple):
    profile: str
    policy: str
    budget: Budget
    bounds: Bounds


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
        self.capacity = Capacity(plane, defaults.bounds)
        self._under_way: WeakValueDictionary[tuple[str, int], asyncio.Lock] = WeakValueDictionary()

    async def screen(self, offer: Offer) -> Document:
        """Refuses what can be refused before any byte is read."""
        await self._plane.journal.require_open()
        region = self._plane.site.region
        if offer.region not in (None, region):
            detail = f"This plane stores documents in {region} only. Send it to the plane of its region."
            raise Denied(422, "region-not-permitted", detail, field="region")
        stream = document_hash(offer.tenant, offer.document)
        await self._plane.journal.require_judging(stream)
        document = await self._plane.reads.document(stream)
        earlier = document.revision(offer.revision)
        if document.closed or (earlier and earlier.state in GONE):
            raise _erased(earlier)
        profile = earlier.admission.profile if earlier else (await self._terms(offer)).profile
        if offer.profiles and profile not in offer.profiles:
            detail = f"This token covers only the profiles {', '.join(offer.profiles)}."
            raise Denied(403, "forbidden", detail, field="profile")
        return document

    async def admit(
        self,
        offer: Offer,
        spool: Spool,
        metadata: dict[str, Any],
        principal: str,
        ocr: IO[bytes] | None = None,
    ) -> Admitted:
        async with self._one_at_a_time(offer):
            document = await self.screen(offer)
            if document.revision(offer.revision) is None:
                accepted = await self._stored(offer, spool, metadata, ocr)
                document, job = await self._claimed(offer, accepted, principal)
                if job:
                    return Admitted(True, document, job)
        try:
            job = await self.repeated(document, offer, spool.digest.hexdigest(), metadata)
        except Denied as denied:
            if denied.problem.reason == "conflict" and offer.origin is None:  # the admit agent logs its own
                subject = Subject(offer.tenant, offer.document, denied.problem.job)
                fact = Answered(offer.revision, str(denied), None)
                await self._plane.journal.decide(claim(subject, fact, principal, "conflict"))
            raise
        return Admitted(False, document, job)

    async def _claimed(self, offer: Offer, accepted: Accepted, principal: str) -> tuple[Document, Job | None]:
        """With no job if the fold preferred another upload."""
        job = identity_of(offer.tenant, offer.document, accepted).job
        subject = Subject(offer.tenant, offer.document, job)
        # The admit agent would otherwise store the document again at each try.
        decide = self._plane.journal.insist if offer.origin else self._plane.journal.decide
        verdict, document = await decide(claim(subject, accepted, principal, "submitted"))
        if verdict is Verdict.APPLIED:
            return document, document.jobs[job]
        await self._discard(subject, accepted, principal, verdict)
        if verdict is Verdict.CONFLICT and not document.revision(offer.revision):
            raise Denied(409, "conflict", "A bundle shares its id with no other revision.", field="document")
        return document, None

    @asynccontextmanager
    async def _one_at_a_time(self, offer: Offer) -> AsyncIterator[None]:
        # Only to spare the store: the fold settles races between processes.
        key = (document_hash(offer.tenant, offer.document), offer.revision)
        async with self._under_way.setdefault(key, asyncio.Lock()):
            yield

    async def _terms(self, offer: Offer) -> Terms:
        tenant, profile = (
            await tenant_here(self._plane, offer.tenant),
            offer.profile or self._defaults.profile,
        )
        control = await self._plane.reads.control()
        version = len(control.versions(Definable.PROFILE, profile))
        if not version:
            detail = f"There is no such profile. Choose from: {', '.join(control.names(Definable.PROFILE))}."
            raise Denied(422, "unknown-profile", detail, field="profile")
        retention = await permitted_retention(self._plane, offer.policy or self._defaults.policy)
        return Terms(tenant, profile, version, retention)

    async def _stored(
        self, offer: Offer, spool: Spool, metadata: dict[str, Any], ocr: IO[bytes] | None
    ) -> Accepted:
        media_type, terms = _media_type(spool), await self._terms(offer)
        revision = revision_prefix(offer.tenant, offer.document, offer.revision)
        upload = f"{revision}{secrets.token_hex(8)}/"

        def store() -> Accepted:
            key, data_key = self._plane.keys.new_data_key(terms.tenant, offer.document, upload)
            box = self._plane.box(key)
            source = box.put(upload, Kind.SOURCE, chunks_of(spool.file))
            return Accepted(
                revision=offer.revision,
                region=self._plane.site.region,
                profile=terms.profile,
                profile_version=terms.profile_version,
                retention=terms.retention,
                budget=self._defaults.budget,
                upload=upload,
                data_key=data_key,
                media_type=media_type,
                source=source,
                metadata=box.put(upload, Kind.METADATA, [canonical(metadata)]) if metadata else None,
                original_date=offer.original_date,
                bulk=offer.bulk,
                origin=offer.origin,
                inbox=_inbox_copy(offer, source),
                reprocessed_from=offer.reprocessed_from,
                made_from=offer.made_from,
                ocr=box.put(upload, Kind.OCR, chunks_of(ocr)) if ocr else None,
            )

        with spool_outages():
            return await asyncio.to_thread(store)

    async def _discard(self, subject: Subject, accepted: Accepted, principal: str, verdict: Verdict) -> None:
        try:
            await abandon(self._plane, subject, accepted.upload, principal, verdict)
        except Outage as outage:
            log.warning("The upload %s is left to the next sweep: %s", accepted.upload, outage)
        if verdict is Verdict.ABANDONED:
            raise Outage("The upload took so long that it was swept away. Send it again.")

    async def repeated(
        self, document: Document, offer: Offer, source_sha256: str, metadata: dict[str, Any]
    ) -> Job:
        """The job that the offer repeats. Anything different is a conflict."""
        job = document.revision(offer.revision)
        if job is None or job.state in GONE:
            raise _erased(job)
        first = job.admission
        pairs = {
            "source_sha256": (source_sha256, first.source.sha256),
            "ocr_profile": (offer.profile, first.profile),
            "retention_policy": (offer.policy, first.retention.name),
            "original_date": (offer.original_date, first.original_date),
        }
        differs = next((field for field, (sent, stored) in pairs.items() if sent not in (None, stored)), None)
        if field := differs or await self._metadata_differs(job, metadata):
            detail = (
                f"Revision {job.revision} was accepted, and its {field} differs. Send this as a new revision."
            )
            raise Denied(409, "conflict", detail, field=field, job=job.id)
        return job

    async def _metadata_differs(self, job: Job, metadata: dict[str, Any]) -> str | None:
        stored = job.artifact(Kind.METADATA)
        if stored is None:  # never sent, or expired and so beyond comparing
            return "metadata" if metadata and not job.admission.metadata else None
        try:
            box = await self._plane.open_box(job)
            first = await asyncio.to_thread(box.metadata, stored)
        except Lost as lost:
            raise Denied(
                409, "artifact-lost", f"The first submission cannot be compared: {lost}.", job=job.id
            ) from None
        return None if canonical(first) == canonical(metadata) else "metadata"


async def tenant_here(plane: Plane, name: str) -> TenantAdded:
    """The tenant, if its documents may come to this region."""
    tenant, region = await find_tenant(plane, name), plane.site.region
    if tenant.regions and region not in tenant.regions:
        raise Denied(422, "region-not-permitted", f"The tenant does not permit {region}.", field="region")
    return tenant


def _inbox_copy(offer: Offer, source: Artifact) -> Artifact | None:
    if offer.origin and offer.origin.inbox:
        return Artifact(
            Kind.INBOX, inbox_folder(offer.tenant, offer.origin.inbox), source.sha256, source.size
        )
    return None


def checked_date(moment: datetime) -> datetime:
    """Retention is counted from it, so it must be one that years can be added to."""
    if not 1000 <= moment.year <= now().year + 1:
        raise invalid("original_date", "It is not the date of a document.")
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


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
