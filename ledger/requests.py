"""What people ask of a document: holds, erasure and another policy."""

from dataclasses import dataclass

from msgspec.structs import replace

from scanledger.ledger.journal import Decision, Subject, claim, now
from scanledger.ledger.plane import Plane
from scanledger.projections.ledger import entries_of, ledger_of
from scanledger.schemas import events
from scanledger.schemas.control import Definable
from scanledger.schemas.denial import Denied, not_found
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.state import GONE, Document, Job
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.policy import Retention
from scanledger.schemas.views import PolicyMove


async def permitted_retention(plane: Plane, name: str) -> Retention:
    control, region = await plane.reads.control(), plane.site.region
    found = control.retention(name)
    if found is None:
        known = ", ".join(control.names(Definable.POLICY))
        raise Denied(422, "unknown-policy", f"There is no such policy. Choose from: {known}.", field="policy")
    if found.policy.regions and region not in found.policy.regions:
        raise Denied(
            422, "region-not-permitted", f"The policy {name} does not permit {region}.", field="region"
        )
    return found


@dataclass(frozen=True)
class Requests:
    """Each gives the document as it stands afterwards. A dry run asks the same fold, and appends nothing."""

    plane: Plane
    principal: str
    reason: str
    dry_run: bool = False

    async def place_hold(self, document: Document, name: str, for_job: Job | None = None) -> Document:
        verdict, after = await self.decide(document, None, events.HoldPlaced(name))
        if verdict is Verdict.ERASED:
            raise Denied(409, "erasure-begun", "The hold came too late: erasure had already begun.")
        if for_job and name in after.holds and for_job.id in after.holds[name].too_late:
            detail = (
                "The hold came too late for this job, whose deletion had begun. It covers all that remains."
            )
            raise Denied(409, "erasure-begun", detail, job=for_job.id)
        return after

    async def release_hold(self, document: Document, name: str) -> Document:
        verdict, after = await self.decide(document, None, events.HoldReleased(name))
        if verdict is Verdict.UNKNOWN:
            raise not_found("hold on this document")
        return after

    async def erase(self, document: Document, job: Job | None) -> Document:
        return (await self.decide(document, job, events.ErasureRequested())).document

    async def move(self, document: Document, policy: str) -> PolicyMove:
        target, buckets = await permitted_retention(self.plane, policy), self.plane.site.buckets
        moving = [job for job in document.jobs.values() if job.state not in GONE]
        if not moving:
            raise Denied(410, "erased", "The document was erased.")
        doomed, ledgers = [], []
        for job in moving:
            # Taken from a rehearsal, since the real thing may already be deleting when its verdict comes.
            rehearsed = self.rehearse(document, job, events.PolicyChanged(target)).document
            moved = rehearsed.jobs[job.id]
            # What a hold keeps for now is shown too, since it goes as soon as the hold does.
            due = retention.due_by(replace(rehearsed, holds={}), moved, now())
            doomed += entries_of(rehearsed, moved, due, buckets)
            ledgers.append(ledger_of(rehearsed, moved, [], buckets))
            await self.decide(document, job, events.PolicyChanged(target))
        return PolicyMove(f"{target.name}@{target.version}", not self.dry_run, tuple(doomed), tuple(ledgers))

    def _claim(self, document: Document, job: Job | None, fact: events.Fact) -> events.Event:
        some = job or next(iter(document.jobs.values()))
        return claim(
            Subject(some.tenant, some.document, job.id if job else None), fact, self.principal, self.reason
        )

    def rehearse(self, document: Document, job: Job | None, fact: events.Fact) -> Decision:
        after, verdict = fold(document, self._claim(document, job, fact))
        return Decision(verdict, after)

    async def decide(self, document: Document, job: Job | None, fact: events.Fact) -> Decision:
        if self.dry_run:
            return self.rehearse(document, job, fact)
        return await self.plane.journal.decide(self._claim(document, job, fact))
