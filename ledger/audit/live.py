"""Verifies a running plane: the log in Kafka against the seals, and the read models against the log."""

from collections.abc import Iterator, Sequence
from functools import partial

from scanledger.ledger.audit.checkpoints import Checkpoint, leaf_of, name_of, open_signed
from scanledger.ledger.audit.comparing import first_miss, pinpoint
from scanledger.ledger.audit.notes import PublicKey, Unproven
from scanledger.ledger.audit.seals import earlier_checkpoints, seal_covering, unsealed
from scanledger.ledger.audit.verify import opened, verification
from scanledger.ledger.plane import Site
from scanledger.projections.audit import entries, sizes_of
from scanledger.projections.audit_twin import Twin, twin_of
from scanledger.projections.session import Session, session
from scanledger.schemas.audit import Breach, Verification

_PATIENCE = 10


def verify_live(site: Site, key: PublicKey, earlier: Sequence[str] = ()) -> Verification:
    with session(site.database) as live:
        sizes = sizes_of(live)
        seal = seal_covering(site, sizes, _PATIENCE)
        try:
            checkpoint, keys = open_signed(seal, key)
            if checkpoint.partitions != site.partitions:
                raise Unproven("The last checkpoint is of a log with other partitions.")
            checkpoints = [
                *opened([*earlier, *earlier_checkpoints(site, seal)], keys, checkpoint),
                checkpoint,
            ]
        except Unproven as error:
            return Verification(False, (Breach("unproven", str(error)),))
        with twin_of(site.database, site.kafka, site.partitions) as twin:
            breaches = [b for p in checkpoint.heads if (b := _against_seals(twin, live, p, checkpoints))]
            breaches += [
                Breach("read-model", f"The table {table} is not what the log implies, first at {row}.")
                for table, row in twin.differences()
            ]
    if behind := unsealed(seal, sizes):
        breaches.append(Breach("unproven", f"{behind} records are not sealed. See the sealer's log."))
    return verification(checkpoint, breaches, checkpoint.records)


def _against_seals(twin: Twin, live: Session, partition: int, checkpoints: list[Checkpoint]) -> Breach | None:
    reached, sealed = twin.positions[partition], checkpoints[-1].heads[partition].size
    found = partial(_leaves, twin.session, partition, reached.records)
    if miss := first_miss(partition, found(), checkpoints):
        # Unless it was rebuilt since, PostgreSQL still has the records as they were sealed.
        return pinpoint(partition, found, partial(_leaves, live, partition, sealed), checkpoints[-1]) or miss
    halted = reached.halted or next((at.halted for at in twin.live if at.partition == partition), None)
    return (
        Breach("unreadable", f"It is halted: {halted}.", name_of(partition), reached.records)
        if halted
        else None
    )


def _leaves(current: Session, partition: int, size: int) -> Iterator[bytes]:
    return (leaf_of(e.number, e.verdict, e.record) for e in entries(current, partition, 0, size))
