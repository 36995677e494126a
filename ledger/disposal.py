"""Deleting. Each deletion is first appended, and happens only if the fold accepts it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta

from scanledger.ledger.backoff import backoff
from scanledger.ledger.journal import Subject, claim, now
from scanledger.ledger.lineage import erase_bundles, tell_sources
from scanledger.ledger.plane import Plane
from scanledger.ledger.search import forget, sources_in
from scanledger.ledger.store import StoreRefused
from scanledger.schemas import events
from scanledger.schemas.artifacts import PREVIEWS, Artifact
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.state import Copy, Document, Job, State

log = logging.getLogger(__name__)

_LONGEST_STALL = 900
_AT_ONCE = 200  # so that the event stays small, and a round ends before it would be sent again


@dataclass(frozen=True)
class Disposer:
    plane: Plane
    principal: str
    key_backup_days: float

    async def dispose(self, job_id: str) -> None:
        """Does whatever is due for a job. Any step may be repeated, so it resumes after a crash."""
        found = await self.plane.reads.job(job_id)
        due = found and retention.disposal_due(*found)
        if not found or not due or due > now():
            return
        if not await self.plane.journal.clocks_agree():
            log.error("Nothing is deleted while this machine's clock and the broker's disagree.")
            return
        (document, job), time = found, now()
        erase_at = retention.next_erasure_step(document, job)
        if erase_at is None or erase_at > time:
            await self._delete(job, retention.due_by(document, job, time)[:_AT_ONCE], "expired", early=False)
        elif job.owes_sources:
            await tell_sources(self.plane, job, self.principal)
        elif job.state is not State.ERASING and job.bundles_to_ask:
            await erase_bundles(self.plane, job, self.principal)
        else:
            await self._erase(job)

    async def drop_previews(self, job: Job) -> list[Copy]:
        """Frees the space of previews, which can be made again. Says which ones went."""
        previews = [copy for copy in job.present() if copy.artifact.kind in PREVIEWS]
        free = [copy for copy in previews if (until := retention.keep_until(job, copy)) and until <= now()]
        rounds = (free[start : start + _AT_ONCE] for start in range(0, len(free), _AT_ONCE))
        return [
            copy
            for some in rounds
            if await self._delete(job, some, "space-freed", early=True)
            for copy in some
        ]

    async def _erase(self, job: Job) -> None:
        reason = job.erasure.requested.reason if job.erasure else "retention-expired"

        async def destroy(document: Document) -> events.Fact:
            # With the last revision goes any upload that crashed before it was accepted.
            await asyncio.to_thread(
                destroy_all, self.plane, f"{job.stream}/" if document.closed else job.prefix
            )
            await self._destroy([job.admission.inbox] if job.admission.inbox else [])
            await forget(self.plane, job)
            return events.Erased(now() + timedelta(days=self.key_backup_days))

        await self._carry_out(job, reason, events.ErasureBegun(), destroy)

    async def _delete(self, job: Job, copies: list[Copy], reason: str, *, early: bool) -> bool:
        keys = tuple(copy.artifact.key for copy in copies)

        async def destroy(_: Document) -> events.Fact:
            await self._destroy([copy.artifact for copy in copies])
            await forget(self.plane, job, sources_in(copies))
            return events.Disposed(keys)

        return await self._carry_out(job, reason, events.DisposalBegun(keys, early), destroy)

    async def _destroy(self, artifacts: list[Artifact]) -> None:
        bucket_of = self.plane.site.buckets.of
        for bucket in {bucket_of(artifact.kind) for artifact in artifacts}:
            keys = [artifact.key for artifact in artifacts if bucket_of(artifact.kind) == bucket]
            await asyncio.to_thread(self.plane.store.destroy, bucket, *keys)

    async def _carry_out(
        self, job: Job, reason: str, begun: events.Fact, destroy: Callable[[Document], Awaitable[events.Fact]]
    ) -> bool:
        journal, subject = self.plane.journal, Subject.of(job)
        decision = await journal.decide(claim(subject, begun, self.principal, reason))
        if not decision.applied:
            return False
        try:
            ended = await destroy(decision.document)
        except StoreRefused as refusal:
            retry_at = now() + backoff(job.stall.count + 1 if job.stall else 1, 2, _LONGEST_STALL)
            ended = events.DisposalFailed(str(refusal), retry_at)
        await journal.decide(claim(subject, ended, self.principal, reason))
        return not isinstance(ended, events.DisposalFailed)


def destroy_all(plane: Plane, prefix: str) -> None:
    # Keys first: from then on no copy can be read, whatever becomes of the rest.
    for bucket in (plane.site.buckets.keys, plane.site.buckets.documents):
        plane.store.destroy(bucket, prefix)


async def abandon(plane: Plane, subject: Subject, prefix: str, principal: str, reason: str) -> bool:
    """Deletes objects that nothing refers to, if the fold agrees that nothing does."""
    decision = await plane.journal.decide(claim(subject, events.Abandoned(prefix), principal, reason))
    if decision.applied:
        await asyncio.to_thread(destroy_all, plane, prefix)
    return decision.applied
