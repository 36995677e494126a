"""Admitting what publishers put in their tenant's inbox and announce on its submissions topic."""

import asyncio
import hashlib
import logging
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from scanledger.ledger.check_inbox import awaited_folders
from scanledger.ledger.journal import Subject, claim, now
from scanledger.ledger.plane import Plane
from scanledger.ledger.store import CHUNK, Missing, StoreRefused
from scanledger.producers.admission import Admission, Offer, checked_date
from scanledger.producers.spool import Spool
from scanledger.schemas import identity
from scanledger.schemas.artifacts import inbox_folder
from scanledger.schemas.control import InboxSwept
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Answered
from scanledger.schemas.identity import Identity, document_hash
from scanledger.schemas.limits import Limits
from scanledger.schemas.messages import Origin, Submission
from scanledger.schemas.metadata import MOST_BYTES, parse_metadata
from scanledger.services import Outage, SetupError

log = logging.getLogger(__name__)

_LONGEST_WAIT = 2
_FIELDS = {
    "inbox": identity.DocumentId,
    "document": identity.DocumentId,
    "revision": identity.Revision,
    "region": identity.Name,
    "profile": identity.Name,
    "policy": identity.Name,
    "source_sha256": identity.Sha256,
}


class Posted(NamedTuple):
    """A record on a submissions topic. The tenant is the topic's, whatever the record says."""

    tenant: str
    submission: Submission | None
    key: bytes | None
    partition: int
    offset: int
    time: float

    @property
    def answer_id(self) -> str:
        """The same on every redelivery, so that the fold lets it be answered once."""
        return hashlib.sha256(
            f"{self.tenant}/{self.partition}/{self.offset}/{self.time}".encode()
        ).hexdigest()[:32]


@dataclass(frozen=True)
class Inbox:
    plane: Plane
    admission: Admission
    limits: Limits

    async def handle(self, posted: Posted) -> None:
        """Returns once the record has its answer on the log."""
        submission, fault = posted.submission, fault_of(posted.submission)
        if submission is None or fault:
            await self._answer_malformed(posted, fault)
            return
        subject = Subject(posted.tenant, submission.document, _identity_of(posted.tenant, submission).job)
        origin = Origin(posted.partition, posted.offset, submission.inbox)
        stream = document_hash(posted.tenant, submission.document)
        if posted.answer_id not in (await self.plane.reads.document(stream)).seen:
            reason, refusal = await self._admitted(posted, submission, subject, origin)
            job = (await self.plane.reads.document(stream)).revision(submission.revision)
            if job and job.admission.origin == origin:
                return  # the ledger has this inbox copy, and its disposal clears it
            await self._answer(posted, subject, Answered(submission.revision, refusal, origin), reason)
        folder = inbox_folder(posted.tenant, submission.inbox)
        with suppress(StoreRefused):  # it is left to expire, rather than hold up the tenant
            await asyncio.to_thread(self.plane.store.destroy, self.plane.site.buckets.inbox, folder)

    async def _answer_malformed(self, posted: Posted, fault: str | None) -> None:
        inbox = posted.submission.inbox if posted.submission else ""
        named = inbox if re.fullmatch(identity.DOCUMENT_PATTERN, inbox) else None
        subject = Subject(posted.tenant, f"~{posted.partition}.{posted.offset}")
        fact = Answered(None, fault, Origin(posted.partition, posted.offset, named))
        await self._answer(posted, subject, fact, "malformed")

    async def _admitted(
        self, posted: Posted, submission: Submission, subject: Subject, origin: Origin
    ) -> tuple[str, str | None]:
        """The answer's reason, and what was wrong if anything was."""
        try:
            if posted.key != str(subject.job).encode():
                raise Denied(422, "wrong-key", "The record's key is not the job id that its fields make.")
            await self._admit(posted.tenant, submission, origin)
        except Denied as denied:
            if denied.problem.retry_after:
                raise Outage(str(denied)) from None
            return denied.problem.reason, denied.problem.detail
        except (Outage, SetupError):
            raise
        except Exception:
            place = (posted.tenant, posted.partition, posted.offset)
            log.exception("The submission at %s, partition %d, offset %d failed", *place)
            return "internal-error", "Something went wrong on the server. Submit it again."
        return "repeated", None

    async def _admit(self, tenant: str, submission: Submission, origin: Origin) -> None:
        made = checked_date(submission.original_date) if submission.original_date else None
        terms = (submission.region, submission.profile, submission.policy, made, submission.bulk, origin)
        offer = Offer(tenant, submission.document, submission.revision, *terms)
        earlier = (await self.admission.screen(offer)).revision(submission.revision)
        if earlier is None:
            await self._wait_for_room(offer)
        store, bucket = self.plane.store, self.plane.site.buckets.inbox
        listed = await asyncio.to_thread(list, store.listing(bucket, inbox_folder(tenant, submission.inbox)))
        size = min(sum(stored.size for stored in listed), self.limits.most_bytes)
        with (
            self.admission.capacity.upload(tenant, size),
            closing(Spool(self.plane.site.spool, self.limits)) as spool,
        ):
            try:
                metadata = await asyncio.to_thread(self._take, tenant, submission, spool)
            except Missing:
                if earlier and earlier.id == _identity_of(tenant, submission).job:
                    return  # the same record again, after its folder was cleared
                raise Denied(
                    422, "missing-object", "The inbox folder lacks an object that the record names."
                ) from None
            except StoreRefused as refusal:
                await asyncio.to_thread(store.probe, bucket)
                raise Denied(422, "unreadable-object", f"The object cannot be read. {refusal}") from None
            if spool.digest.hexdigest() != submission.source_sha256:
                raise Denied(
                    422, "digest-mismatch", "The object in the inbox does not have the record's digest."
                )
            await self.admission.admit(offer, spool, metadata, f"kafka/{tenant}")

    async def _wait_for_room(self, offer: Offer) -> None:
        while True:
            try:
                return await self.admission.capacity.require(offer.tenant, bulk=offer.bulk, from_topic=True)
            except Denied as full:
                await asyncio.sleep(min(full.problem.retry_after or 1, _LONGEST_WAIT))

    def _take(self, tenant: str, submission: Submission, spool: Spool) -> dict[str, Any]:
        store, bucket = self.plane.store, self.plane.site.buckets.inbox
        folder = inbox_folder(tenant, submission.inbox)
        spool.fill(store.chunks(bucket, f"{folder}source"))
        if not submission.has_metadata:
            return {}
        return parse_metadata(
            b"".join(islice(store.chunks(bucket, f"{folder}metadata"), MOST_BYTES // CHUNK + 1))
        )

    async def _answer(self, posted: Posted, subject: Subject, fact: Answered, reason: str) -> None:
        await self.plane.journal.insist(
            replace(claim(subject, fact, f"kafka/{posted.tenant}", reason), id=posted.answer_id)
        )


def _identity_of(tenant: str, s: Submission) -> Identity:
    return Identity(tenant, s.document, s.revision, s.region, s.profile, s.policy, s.source_sha256)


def fault_of(submission: Submission | None) -> str | None:
    if submission is None:
        return "The record is not a Submission in a known schema and framing."
    for field, form in _FIELDS.items():
        try:
            msgspec.convert(getattr(submission, field), form)
        except msgspec.ValidationError as error:
            return f"The field {field} is not valid. {error}."
    return None


async def expire_inbox(plane: Plane, tenant: str, older_than: timedelta, principal: str) -> None:
    """Deletes what no waiting submission names."""
    if count := await asyncio.to_thread(_delete_abandoned, plane, tenant, older_than):
        await plane.journal.govern(InboxSwept(tenant, count), principal, "abandoned")


def _delete_abandoned(plane: Plane, tenant: str, older_than: timedelta) -> int:
    site, cutoff = plane.site, (now() - older_than).timestamp()
    for upload in plane.store.unfinished(site.buckets.inbox):
        if upload.key.startswith(f"{tenant}/") and upload.time < cutoff:
            plane.store.abort(site.buckets.inbox, upload)
    old = [
        stored.key for stored in plane.store.listing(site.buckets.inbox, f"{tenant}/") if stored.time < cutoff
    ]
    if not old:
        return 0
    awaited = awaited_folders(site, tenant)
    abandoned = [key for key in old if inbox_folder(tenant, key.split("/")[1]) not in awaited]
    plane.store.destroy(site.buckets.inbox, *abandoned, exactly=True)
    return len(abandoned)
