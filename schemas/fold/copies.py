"""Keeping a job's list of copies."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from msgspec.structs import replace

from scanledger.schemas.artifacts import Artifact
from scanledger.schemas.fold.state import Copy, Disposition, Job


def added(job: Job, artifacts: Iterable[Artifact], time: datetime) -> Job:
    return replace(job, copies=job.copies | {artifact.key: Copy(artifact, time) for artifact in artifacts})


def superseded(job: Job, outdated: Callable[[Artifact], bool]) -> Job:
    changed = {c.artifact.key: replace(c, superseded=True) for c in job.present() if outdated(c.artifact)}
    return replace(job, copies=job.copies | changed)


def renewed(job: Job, artifacts: Collection[Artifact], time: datetime) -> Job:
    """Adds artifacts in place of any earlier ones of the same kind and number."""
    slots = {(artifact.kind, artifact.number) for artifact in artifacts}
    return added(superseded(job, lambda old: (old.kind, old.number) in slots), artifacts, time)


def deleting(job: Job, keys: Collection[str]) -> Job:
    return _moved(job, keys, Disposition.DELETING, None)


def deleted(job: Job, keys: Collection[str], time: datetime) -> Job:
    return _moved(job, keys, Disposition.DELETED, time)


def _moved(job: Job, keys: Collection[str], disposition: Disposition, time: datetime | None) -> Job:
    changed = {
        key: replace(job.copies[key], disposition=disposition, deleted=time)
        for key in keys
        if job.copies[key].disposition is not Disposition.DELETED
    }
    return replace(job, copies=job.copies | changed)
