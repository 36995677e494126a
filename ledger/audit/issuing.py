"""Makes receipts and proofs of growth on a live plane."""

from scanledger.ledger.audit.prover import Prover
from scanledger.ledger.audit.receipts import fold_alone
from scanledger.ledger.audit.seals import Seal, seal_covering, unsealed
from scanledger.ledger.plane import Site
from scanledger.projections.audit import entries_of_document
from scanledger.projections.session import session
from scanledger.schemas import codec
from scanledger.schemas.audit import Entry, Growth, Receipt
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Answered, Derived, Event, Retrieved
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.identity import partition_of
from scanledger.services import Outage

_PATIENCE = 10
_ASIDE = (Retrieved, Derived, Answered)  # a page is drawn in the name of its first reader


def receipt_for(site: Site, job: Job) -> Receipt:
    partition = partition_of(job.stream, site.partitions)
    with session(site.database) as current:
        story = _up_to_promotion(job, entries_of_document(current, job.stream))
        needed = {partition: story[-1].ordinal + 1}
        seal = seal_covering(site, needed, _PATIENCE)
        if unsealed(seal, needed):
            raise Outage("The promotion has not been sealed yet.")
        prover = Prover(current, partition, seal.claim.heads[partition])
        return Receipt(seal.checkpoint, seal.handovers, job.id, partition, tuple(map(prover.proven, story)))


def _up_to_promotion(job: Job, entries: list[Entry]) -> list[Entry]:
    """A receipt is passed on, so it shows no reader, hold or other revision."""
    document, story = Document(), []
    for entry in entries:
        event = codec.decode(entry.record, Event)
        if event.job == job.id and entry.verdict == Verdict.APPLIED and not isinstance(event.fact, _ASIDE):
            after, verdict = fold_alone(document, event)
            if verdict is not Verdict.APPLIED:  # it rests on a record that is not the job's own
                continue
            document = after
            story.append(entry)
            if document.jobs[job.id].promoted:
                return story
    raise Denied(409, "not-promoted", f"The job is in state {job.state}, so it has no receipt.")


def growth_since(site: Site, seal: Seal, sizes: list[int]) -> Growth:
    """A tree that is smaller than it was has no proof, and that is the answer."""
    heads = seal.claim.heads
    if len(sizes) != len(heads):
        raise Denied(
            422, "invalid-request", f"size: give one for each of the {len(heads)} trees.", field="size"
        )
    with session(site.database) as current:
        proofs = tuple(
            Prover(current, partition, head).growth_from(size) if size < head.size else ()
            for (partition, head), size in zip(heads.items(), sizes, strict=True)
        )
    return Growth(seal.checkpoint, seal.handovers, proofs)
