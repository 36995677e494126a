"""Compares the ledger with the store and the search index, in both directions."""

import asyncio
import hashlib
import heapq
from collections import deque
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby
from typing import Literal

from scanledger.ledger.check_inbox import InboxListing
from scanledger.ledger.check_terms import strangers, term_faults
from scanledger.ledger.faults import Fault
from scanledger.ledger.journal import now
from scanledger.ledger.keys import TENANTS, Lost
from scanledger.ledger.plane import Plane
from scanledger.ledger.store import Missing, Stored
from scanledger.ledger.vault import Box
from scanledger.projections.search import Index
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.state import GONE, Copy, Disposition, Document, Job, State
from scanledger.services import SetupError

_Listed = tuple[str, Stored]
_SETTLING = 2.0
_AT_ONCE = 8  # most of the time goes on waiting for the store


@dataclass
class Checker:
    plane: Plane
    grace: timedelta
    """How late a deletion may be before it is overdue."""
    rehash: bool = True
    inbox_age: timedelta | None = None
    """How long an inbox object may wait for a submission to name it. None: for ever."""
    objects: int = 0

    async def faults(self) -> list[Fault]:
        """Work may go on meanwhile, so a fault counts only if a second look finds it too."""
        index, inbox = await Index.open(self.plane.reads, self.plane.site.database), await self._inbox()
        self.objects, suspects = len(inbox), dict[str, set[Fault]]()
        async for batch in self._batches():
            looks = (self._look(document, listed, inbox, index) for _, document, listed in batch)
            for (stream, _, listed), found in zip(batch, await asyncio.gather(*looks), strict=True):
                self.objects += len(listed)
                if found:
                    suspects[stream] = set(found)
        strays = set(self._abandoned(inbox))
        faults = await self._second_look(suspects, strays, index) if suspects or strays else []
        faults += await self._tenant_key_faults() + await asyncio.to_thread(self._unfinished_uploads)
        return faults + await strangers(index)

    async def _second_look(
        self, suspects: dict[str, set[Fault]], strays: set[Fault], index: Index
    ) -> list[Fault]:
        await asyncio.sleep(_SETTLING)
        inbox, faults = await self._inbox(), []
        for stream, first in suspects.items():
            listed = await asyncio.to_thread(list, self._listing(stream))
            second = await self._look(await self.plane.reads.document(stream), listed, inbox, index)
            faults += [fault for fault in second if fault in first]
        return faults + [fault for fault in self._abandoned(inbox) if fault in strays]

    async def _look(
        self, document: Document, listed: list[_Listed], inbox: InboxListing, index: Index
    ) -> list[Fault]:
        in_inbox = [fault for job in document.jobs.values() for fault in inbox.claim(job)]
        return await self._compare(document, listed) + in_inbox + await term_faults(index, document)

    async def _inbox(self) -> InboxListing:
        return await asyncio.to_thread(InboxListing, self.plane, (await self.plane.reads.control()).tenants)

    def _abandoned(self, inbox: InboxListing) -> list[Fault]:
        return [] if self.inbox_age is None else inbox.unclaimed(now() - self.inbox_age - self.grace)

    async def _batches(self) -> AsyncIterator[list[tuple[str, Document, list[_Listed]]]]:
        """The documents with their objects, a few at a time, so memory does not grow with the archive."""
        groups = ((stream, list(group)) for stream, group in groupby(self._listing(""), _stream_of))
        group = await asyncio.to_thread(next, groups, None)
        documents = self.plane.reads.documents()
        known, batch = await anext(documents, None), []
        while group or known:
            stream = min(side[0] for side in (group, known) if side)
            document, listed = Document(), []
            if group and group[0] == stream:
                listed, group = group[1], await asyncio.to_thread(next, groups, None)
            if known and known[0] == stream:
                document, known = known[1], await anext(documents, None)
            batch.append((stream, document, listed))
            if len(batch) == _AT_ONCE or not (group or known):
                yield batch
                batch = []

    def _listing(self, prefix: str) -> Iterator[_Listed]:
        buckets = self.plane.site.buckets
        keys = (
            (buckets.keys, s)
            for s in self.plane.store.listing(buckets.keys, prefix)
            if not s.key.startswith(TENANTS)
        )
        documents = ((buckets.documents, s) for s in self.plane.store.listing(buckets.documents, prefix))
        return heapq.merge(keys, documents, key=_stream_of)

    async def _compare(self, document: Document, listed: list[_Listed]) -> list[Fault]:
        buckets, faults = self.plane.site.buckets, []
        unclaimed = {(bucket, stored.key): stored for bucket, stored in listed}
        for job in document.jobs.values():
            expected = [] if job.state in GONE else [job.admission.data_key, *_measured(job)]
            found = [a for a in expected if unclaimed.pop((buckets.of(a.kind), a.key), None)]
            faults += [self._fault("missing", job, artifact) for artifact in set(expected) - set(found)]
            faults += await self._unsound(job, found) if self.rehash else []
            faults += self._overdue(document, job)
        in_flux = tuple(prefix for job in document.jobs.values() for prefix in _in_flux(job))
        return faults + [
            Fault("unknown", bucket, key, stored_at=stored.time)
            for (bucket, key), stored in unclaimed.items()
            if not key.startswith(in_flux)
        ]

    async def _unsound(self, job: Job, artifacts: list[Artifact]) -> list[Fault]:
        try:
            box = await self.plane.open_box(job) if artifacts else None
        except (Lost, SetupError):
            box = None  # the key's own fault is reported; the rest cannot be judged without it
        found = [(artifact, await asyncio.to_thread(self._examine, box, artifact)) for artifact in artifacts]
        return [self._fault(fault, job, artifact) for artifact, fault in found if fault]

    def _examine(self, box: Box | None, artifact: Artifact) -> Literal["missing", "altered"] | None:
        try:
            if artifact.kind is Kind.DATA_KEY:
                stored = self.plane.store.get(self.plane.site.buckets.keys, artifact.key)
                return None if hashlib.sha256(stored).hexdigest() == artifact.sha256 else "altered"
            deque(box.chunks(artifact) if box else (), maxlen=0)
        except Missing:  # listed, but behind a delete marker
            return "missing"
        except Lost as lost:
            return lost.how
        return None

    def _overdue(self, document: Document, job: Job) -> list[Fault]:
        late = retention.due_by(document, job, now() - self.grace)
        return [self._fault("overdue", job, copy.artifact) for copy in late]

    def _unfinished_uploads(self) -> list[Fault]:
        """The product makes none, so any is a stranger's."""
        buckets = (self.plane.site.buckets.documents, self.plane.site.buckets.keys)
        found = ((bucket, upload) for bucket in buckets for upload in self.plane.store.unfinished(bucket))
        return [Fault("unknown", bucket, upload.key, note="an unfinished upload") for bucket, upload in found]

    async def _tenant_key_faults(self) -> list[Fault]:
        faults = []
        for tenant in (await self.plane.reads.control()).tenants.values():
            try:
                await asyncio.to_thread(self.plane.keys.tenant_key, tenant)
            except SetupError:
                faults.append(
                    Fault("missing", self.plane.site.buckets.keys, f"{TENANTS}{tenant.tenant}/{tenant.key}/")
                )
        return faults

    def _fault(self, fault: Literal["missing", "altered", "overdue"], job: Job, artifact: Artifact) -> Fault:
        return Fault(fault, self.plane.site.buckets.of(artifact.kind), artifact.key, job.id, artifact.kind)


def _stream_of(listed: _Listed) -> str:
    return listed[1].key.partition("/")[0]


def _measured(job: Job) -> list[Artifact]:
    return [copy.artifact for copy in job.present() if not _unchecked(copy)]


def _unchecked(copy: Copy) -> bool:
    """Waiting for disposal, and needed by nothing. It may be the damaged one that was replaced."""
    return copy.artifact.kind in (Kind.LEFTOVER, Kind.INBOX) or copy.superseded


def _in_flux(job: Job) -> Iterator[str]:
    """Prefixes under which the ledger expects objects to come and go."""
    if job.state is State.ERASING:
        yield job.prefix
    yield from (job.attempt_prefix(name, task.attempt) for name, task in job.tasks.items() if task.leased)
    for key, copy in job.copies.items():
        if copy.disposition is Disposition.DELETING or (
            _unchecked(copy) and copy.disposition is Disposition.PRESENT
        ):
            yield key
