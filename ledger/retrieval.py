"""Reading an artifact. The read is on the log before its first byte leaves."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from scanledger.ledger.journal import Subject, claim
from scanledger.ledger.keys import Lost
from scanledger.ledger.plane import Plane
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.control import Granted
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Retrieved
from scanledger.schemas.fold.custody import readers
from scanledger.schemas.fold.state import GONE, Job
from scanledger.schemas.fold.verdicts import Verdict


class Delivery(NamedTuple):
    artifact: Artifact
    chunks: Iterator[bytes]


async def retrieve(
    plane: Plane,
    caller: Granted,
    job: Job,
    kind: Kind,
    number: int,
    *,
    evaluation: bool = False,
    reason: str = "requested",
) -> Delivery:
    event = claim(
        Subject.of(job), Retrieved(kind, number, caller.scopes, evaluation), caller.principal, reason
    )
    verdict, document = await plane.journal.decide(event)
    job = document.jobs[job.id]
    artifact = job.artifact(kind, number)
    if verdict is not Verdict.APPLIED or artifact is None:
        raise _denial(verdict, job, kind)
    try:
        chunks = (await plane.open_box(job)).chunks(artifact)
        first = await asyncio.to_thread(next, chunks)
    except Lost as lost:
        found = await plane.reads.job(job.id)
        if found and not found.job.artifact(kind, number):
            raise _denial(Verdict.EXPIRED, found.job, kind) from None
        raise Denied(500, "artifact-lost", f"In the store, {lost}. Run `scanledger ledger check`.") from None
    return Delivery(artifact, chain([first], chunks))


def _denial(verdict: Verdict, job: Job, kind: Kind) -> Denied:
    if job.state in GONE:
        return Denied(410, "erased", "The job was erased.")
    if verdict is Verdict.FORBIDDEN:
        scopes = " or ".join(sorted(readers(job, kind)))
        return Denied(
            403, "forbidden", f"The job is in state {job.state}, where its {kind} needs the scope {scopes}."
        )
    if verdict is Verdict.NOT_PERMITTED:
        return Denied(403, verdict, f"The policy {job.policy_label} does not permit evaluation.")
    if verdict is Verdict.UNKNOWN:
        return Denied(404, "no-artifact", f"The job is in state {job.state} and has no such {kind}.")
    return Denied(410, "expired", f"The {kind} was deleted under the retention policy {job.policy_label}.")
