"""A worker's part in a task: claim the lease, keep it, work, and report."""

import asyncio
import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from scanledger.ledger.backoff import backoff
from scanledger.ledger.disposal import abandon
from scanledger.ledger.journal import Decision, Subject, claim, now
from scanledger.ledger.keys import Lost
from scanledger.ledger.store import StoreRefused
from scanledger.processors import stages
from scanledger.processors.child import whereabouts
from scanledger.processors.sandbox import StepFailed
from scanledger.processors.workshop import Workshop
from scanledger.schemas import events
from scanledger.schemas.events import Fault
from scanledger.schemas.fold.state import Job
from scanledger.schemas.messages import Task
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.schemas.validator import VALIDATOR
from scanledger.services import Outage, SetupError

log = logging.getLogger(__name__)

_LONGEST_BACKOFF = 300
_LONGEST_PAUSE = 20
_SCRATCH_COPIES = 4
_SPARE = 32 * 1024 * 1024


@dataclass
class Worker:
    workshop: Workshop
    principal: str
    lease: timedelta
    first_backoff: float
    _store_in_doubt: bool = False

    async def handle(self, task: Task) -> None:
        plane = self.workshop.plane
        found = await plane.reads.job(task.job)
        if not found or not _is_at(found.job, task.name, task.attempt - 1):
            return
        # No claim while it could not be worked on, or an outage would fill the log.
        if self._store_in_doubt:
            await self._probe_store()
        if (
            shutil.disk_usage(plane.site.spool).free
            < _SCRATCH_COPIES * found.job.admission.source.size + _SPARE
        ):
            log.warning("%s of job %s waits: the spool is too full", task.name, task.job)
            return
        leased = await self._say(found.job, events.Leased(task.name, task.attempt, now() + self.lease), "due")
        job = leased.document.jobs[task.job]
        if not leased.applied or not _is_at(job, task.name, task.attempt):
            return
        report = await self._while_leased(job, task)
        if report and (await self._say(job, *report)).applied:
            return
        # The lease has passed on, or the job is being erased: nothing will ever refer to these objects.
        prefix = job.attempt_prefix(task.name, task.attempt)
        if await asyncio.to_thread(any, plane.store.listing(plane.site.buckets.documents, prefix)):
            await abandon(plane, Subject.of(job), prefix, self.principal, "late")

    async def _while_leased(self, job: Job, task: Task) -> tuple[events.Fact, str] | None:
        attempt = asyncio.create_task(self._attempt(job, task))
        try:
            while not (await asyncio.wait([attempt], timeout=self.lease.total_seconds() / 3))[0]:
                renewal = events.LeaseRenewed(task.name, task.attempt, now() + self.lease)
                with suppress(Outage):
                    event = claim(Subject.of(job), renewal, self.principal, "working")
                    if not (await self.workshop.plane.journal.decide(event)).applied:
                        return None
            return attempt.result()
        finally:
            attempt.cancel()
            await asyncio.wait([attempt])

    async def _attempt(self, job: Job, task: Task) -> tuple[events.Fact, str]:
        try:
            async with self.workshop.bench(job, job.attempt_prefix(task.name, task.attempt)) as bench:
                try:
                    return await stages.perform(bench, task), "done"
                except Refusal as refusal:
                    if refusal.reason is Reason.UNUSUAL_CODEC or job.finished:
                        raise StepFailed(Fault.NEEDS_REVIEW, refusal.reason, refusal.detail) from None
                    return events.Refused(
                        *stages.result_of(bench, task), VALIDATOR, refusal.detail
                    ), refusal.reason
        except Exception as error:
            failure = await self._classified(error)
        log.warning("%s of job %s failed on attempt %d: %s", task.name, job.id, task.attempt, failure.detail)
        longest = _LONGEST_PAUSE if failure.fault is Fault.OUTAGE else _LONGEST_BACKOFF
        retry_at = now() + backoff(task.attempt, self.first_backoff, longest)
        return events.AttemptFailed(
            task.name, task.attempt, failure.fault, failure.detail, retry_at
        ), failure.reason

    async def _probe_store(self) -> None:
        plane, self._store_in_doubt = self.workshop.plane, True
        await asyncio.to_thread(plane.store.probe, plane.site.buckets.documents)
        self._store_in_doubt = False

    async def _classified(self, error: Exception) -> StepFailed:
        if isinstance(error, StoreRefused):
            with suppress(Outage):
                await self._probe_store()  # a store that takes other objects is not having an outage
                return StepFailed(Fault.TRANSIENT, Reason.PROCESSING_ERROR, str(error))
        match error:
            case StepFailed():
                return error
            case Lost():
                return StepFailed(Fault.TRANSIENT, Reason.ARTIFACT_LOST, str(error))
            case SetupError():  # this tenant's key cannot be opened
                return StepFailed(Fault.TRANSIENT, Reason.ARTIFACT_LOST, str(error))
            case Outage():
                self._store_in_doubt = True
                return StepFailed(Fault.OUTAGE, Reason.OUTAGE, str(error))
            case OSError():  # of the worker's own machine: no document is parsed in this process
                return StepFailed(Fault.OUTAGE, Reason.OUTAGE, f"On the worker's machine: {error.strerror}.")
        return StepFailed(Fault.TRANSIENT, Reason.PROCESSING_ERROR, whereabouts(error))

    async def _say(self, job: Job, fact: events.Fact, reason: str) -> Decision:
        return await self.workshop.plane.journal.insist(claim(Subject.of(job), fact, self.principal, reason))


def _is_at(job: Job, name: str, attempt: int) -> bool:
    return name in job.tasks and job.tasks[name].attempt == attempt
