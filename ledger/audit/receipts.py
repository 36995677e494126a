"""Small proofs that can be checked offline: that a PDF came from a source, and that a log only grew."""

from msgspec.structs import replace

from scanledger.ledger.audit.checkpoints import Checkpoint, leaf_of, name_of, open_signed
from scanledger.ledger.audit.merkle import is_included
from scanledger.ledger.audit.notes import PublicKey, Unproven
from scanledger.schemas.audit import Growth, Provenance, Receipt
from scanledger.schemas.codec import Undecodable
from scanledger.schemas.events import Accepted, Event
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.records import read_record
from scanledger.schemas.fold.state import Act, Document
from scanledger.schemas.fold.verdicts import Verdict


def fold_alone(document: Document, event: Event) -> tuple[Document, Verdict]:
    """Folds a job without its document's other revisions. The sealed verdict vouches for those."""
    if isinstance(event.fact, Accepted):
        event = replace(event, fact=replace(event.fact, reprocessed_from=None))
    return fold(document, event)


def check_receipt(receipt: Receipt, key: PublicKey) -> Provenance:
    """The job's own sealed records, folded again, must lead from its acceptance to its promotion."""
    checkpoint, _ = open_signed(receipt, key)
    document = Document()
    for event in _sealed_events(receipt, checkpoint):
        document, verdict = fold_alone(document, event)
        if event.job != receipt.job or verdict is not Verdict.APPLIED or receipt.job not in document.jobs:
            raise Unproven("The receipt's records are not the story of its job.")
        job = document.jobs[receipt.job]
        if job.promoted:
            return Provenance(
                job.id,
                job.tenant,
                job.document,
                job.revision,
                job.source_sha256,
                job.output_sha256,
                job.accepted,
                Act.of(event),
                job.waiver,
                checkpoint.origin,
                checkpoint.time,
            )
    raise Unproven("The receipt does not show a promotion.")


def _sealed_events(receipt: Receipt, checkpoint: Checkpoint) -> list[Event]:
    head, events = checkpoint.heads.get(receipt.partition), []
    for entry in sorted(receipt.entries, key=lambda entry: entry.ordinal):
        leaf = leaf_of(entry.number, entry.verdict, entry.record)
        if not head or not is_included(leaf, entry.ordinal, *head, entry.proof):
            raise Unproven(f"Record {entry.ordinal} is not in the sealed log.")
        try:
            _, event = read_record(entry.record, receipt.partition, checkpoint.partitions)
        except Undecodable as error:
            raise Unproven(f"Record {entry.ordinal} is {error}.") from None
        if entry.verdict != Verdict.APPLIED or not isinstance(event, Event):
            raise Unproven(f"Record {entry.ordinal} had no effect on the job.")
        events.append(event)
    return events


def check_growth(earlier: str, growth: Growth, key: PublicKey) -> None:
    now, keys = open_signed(growth, key)
    before = Checkpoint.open(earlier, keys)
    if not len(before.heads) == len(now.heads) == len(growth.proofs):
        raise Unproven("The two checkpoints are of logs with different partitions.")
    for (partition, head), proof in zip(before.heads.items(), growth.proofs, strict=True):
        if not head.grew_into(now.heads[partition], proof):
            how = "shortened" if now.heads[partition].size < head.size else "rewritten"
            raise Unproven(f"Partition {name_of(partition)} was {how} since {before.time:%F %T}.")
