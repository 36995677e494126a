"""Between a bundle and the jobs that it was made from. A source is erased only once its bundles are."""

from scanledger.ledger.journal import Decision, Subject, claim
from scanledger.ledger.plane import Plane
from scanledger.schemas.events import BundleLinked, ErasureRequested, Link, SourcesTold
from scanledger.schemas.fold.state import Job
from scanledger.schemas.fold.verdicts import Verdict


async def link(plane: Plane, source: Subject, bundle: str, to: Link, principal: str, reason: str) -> Decision:
    return await plane.journal.decide(claim(source, BundleLinked(bundle, to), principal, reason))


async def erase_bundles(plane: Plane, job: Job, principal: str) -> None:
    """Asks for each one's erasure. Each tells its sources when it is gone."""
    assert job.erasure
    source, reason = Subject.of(job), job.erasure.requested.reason
    for bundle in job.bundles_to_ask:
        # The read model may be stale, so first let the fold confirm that no hold has come.
        if not (await link(plane, source, bundle, Link.DUE, principal, reason)).applied:
            continue
        request = claim(Subject(job.tenant, bundle), ErasureRequested(by_source=True), principal, reason)
        verdict, made = await plane.journal.decide(request)
        left = verdict is not Verdict.CONFLICT and not all(one.sources_told for one in made.jobs.values())
        await link(plane, source, bundle, Link.ASKED if left else Link.ERASED, principal, reason)


async def tell_sources(plane: Plane, bundle: Job, principal: str) -> None:
    """It stays due until `SourcesTold` is on the log, so a crash cannot leave a source waiting."""
    assert bundle.erasure
    reason = bundle.erasure.requested.reason
    for source in {Subject(bundle.tenant, e.document, e.job) for e in bundle.admission.made_from}:
        await link(plane, source, bundle.document, Link.ERASED, principal, reason)
    await plane.journal.decide(claim(Subject.of(bundle), SourcesTold(), principal, reason))
