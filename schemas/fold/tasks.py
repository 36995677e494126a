"""The rules of leases, attempts and budgets."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.events import Attempt, AttemptFailed, Event, Fault, Leased, LeaseRenewed, Result
from scanledger.schemas.fold import copies
from scanledger.schemas.fold.state import LIVE, Job, Problem, State, TaskState
from scanledger.schemas.fold.verdicts import Ignored, Verdict, require
from scanledger.schemas.reasons import Reason


def ranged(step: str, count: int) -> list[str]:
    return [f"{step}-{number}" for number in range(1, count + 1)]


def split(task: str) -> tuple[str, int]:
    """A task's step, and its range's number or 0."""
    step, _, number = task.partition("-")
    return step, int(number or 0)


def opened(job: Job, names: Iterable[str], time: datetime) -> Job:
    return replace(
        job, tasks=job.tasks | {name: TaskState(time, job.attempts.get(name, 0)) for name in names}
    )


def cancelled(job: Job, time: datetime) -> Job:
    """Ends every open task. Their workers may still write, so the ledger keeps an entry for each."""
    for name, task in job.tasks.items():
        job = _closed(_lease_ended(job, name, time) if task.leased else job, name)
    return job


def halted(job: Job, state: State, problem: Problem) -> Job:
    finished = problem.time if state is State.REJECTED else None
    return replace(cancelled(job, problem.time), state=state, problem=problem, finished=finished)


def completed(job: Job, event: Event, result: Result, *steps: str) -> Job:
    """Takes the result of one of these steps, if its lease is the current one."""
    _current(job, result)
    require(result.source_sha256 == job.source_sha256, Verdict.WRONG_DIGEST)
    step, number = split(result.task)
    require((f"{step}-" if number else step) in steps, Verdict.MALFORMED)
    return copies.added(_closed(job, result.task), result.artifacts, event.time)


def lease(job: Job, event: Event, claim: Leased) -> Job:
    task = job.tasks.get(claim.task)
    if task is None or claim.attempt != task.attempt + 1 or (task.leased and event.time < task.due):
        raise Ignored(Verdict.STALE_LEASE)
    if task.leased:
        job = _lease_ended(job, claim.task, event.time)
        task = replace(task, started=None, lost_leases=task.lost_leases + 1)
        if task.lost_leases >= job.admission.budget.lost_leases:
            detail = f"{claim.task} lost {task.lost_leases} leases"
            return _given_up(
                _with(job, claim.task, task), claim.task, Problem(Reason.LEASE_LOST, detail, event.time)
            )
    return _with(
        job,
        claim.task,
        replace(task, attempt=claim.attempt, ready=task.due, started=event.time, due=claim.expires),
    )


def renew(job: Job, renewal: LeaseRenewed) -> Job:
    task = _current(job, renewal)
    return _with(job, renewal.task, replace(task, due=max(task.due, renewal.expires)))


def fail(job: Job, event: Event, failure: AttemptFailed) -> Job:
    task = _current(job, failure)
    task = replace(
        task,
        started=None,
        due=failure.retry_at,
        failures=task.failures + (failure.fault is Fault.TRANSIENT),
        crashes=task.crashes + (failure.fault is Fault.CRASH),
    )
    job = _with(_lease_ended(job, failure.task, event.time), failure.task, task)
    problem = Problem(event.reason, failure.detail, event.time)
    budget = job.admission.budget
    if (
        failure.fault is Fault.NEEDS_REVIEW
        or task.failures >= budget.attempts
        or task.crashes >= budget.crashes
    ):
        return _given_up(job, failure.task, problem)
    return replace(job, problem=problem) if job.state in LIVE else job


def _given_up(job: Job, name: str, problem: Problem) -> Job:
    # An archived job's tasks only make previews ahead, and a request can still make those.
    return halted(job, State.REVIEW, problem) if job.state in LIVE else _closed(job, name)


def _current(job: Job, attempt: Attempt) -> TaskState:
    task = job.tasks.get(attempt.task)
    if task is None or not task.leased or task.attempt != attempt.attempt:
        raise Ignored(Verdict.STALE_LEASE)
    return task


def _with(job: Job, name: str, task: TaskState) -> Job:
    return replace(job, tasks=job.tasks | {name: task})


def _closed(job: Job, name: str) -> Job:
    tasks = job.tasks.copy()
    return replace(job, attempts=job.attempts | {name: tasks.pop(name).attempt}, tasks=tasks)


def _lease_ended(job: Job, name: str, time: datetime) -> Job:
    prefix = job.attempt_prefix(name, job.tasks[name].attempt)
    return copies.added(job, [Artifact(Kind.LEFTOVER, prefix, "", 0)], time)
