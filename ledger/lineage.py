"""Between a bundle and the jobs that it was made from. A source is erased only once its bundles are."""

from scanledger.ledger.journal import Decision, Subject, claim
from scanledger.ledger.plane import Plane
from scanledger.schemas.events import BundleLinked, ErasureRequested, Link
from scanledger.schemas.fold.state import GONE, Job, State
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
        left = any(one.state is not State.ERASED or one.live_bundles for one in made.jobs.values())
        if left and verdict is not Verdict.CONFLICT:
            await link(plane, source, bundle, Link.ASKED, principal, reason)
        else:
            await _tell(plane, source, bundle, principal, reason)


async def tell_sources(plane: Plane, bundle: Job, principal: str, reason: str) -> None:
    """Before the bundle's own `Erased`, so that a crash cannot leave a source waiting for ever.

    A bundle that expires while its pages live on in another says nothing until that one is gone too.
    """
    if bundle.state in GONE and not bundle.live_bundles:
        for source in {Subject(bundle.tenant, e.document, e.job) for e in bundle.admission.made_from}:
            await _tell(plane, source, bundle.document, principal, reason)


async def _tell(plane: Plane, source: Subject, bundle: str, principal: str, reason: str) -> None:
    _, document = await link(plane, source, bundle, Link.ERASED, principal, reason)
    await tell_sources(plane, document.jobs[source.job or ""], principal, reason)
