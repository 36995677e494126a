"""Holds a partition's leaves against what was signed, and says where they first part."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest

from scanledger.ledger.audit.checkpoints import Checkpoint, name_of
from scanledger.ledger.audit.merkle import Frontier, root_of
from scanledger.ledger.audit.notes import Unproven
from scanledger.schemas.audit import Breach, Tampering

Leaves = Callable[[], Iterator[bytes]]

_TOLD: dict[Tampering, str] = {
    "changed": "It is not the record that was sealed here.",
    "removed": "The record that was sealed here is gone.",
    "inserted": "It was not sealed here.",
    "moved": "The record that was sealed here lies later.",
}


def first_miss(partition: int, leaves: Iterator[bytes], checkpoints: Sequence[Checkpoint]) -> Breach | None:
    """Takes as many leaves as the largest checkpoint covers."""
    tree, name = Frontier(), name_of(partition)
    for checkpoint in sorted(checkpoints, key=lambda checkpoint: checkpoint.heads[partition].size):
        (size, root), good = checkpoint.heads[partition], tree.size
        for leaf in islice(leaves, size - good):
            tree.add(leaf)
        signed = f"the checkpoint of {checkpoint.time:%F %T}"
        if tree.size < size:
            return Breach(
                "shortened", f"It has {tree.size} records, and {signed} has {size}.", name, tree.size
            )
        if tree.root != root:
            return Breach("rewritten", f"Its first {size} records are not those of {signed}.", name, good)
    return None


def pinpoint(partition: int, found: Leaves, listed: Leaves, checkpoint: Checkpoint) -> Breach | None:
    """The first record at fault, if the list of leaves has the signed root and so can be believed."""
    try:
        if root_of(listed()) != checkpoint.heads[partition].root:
            return None
    except Unproven:
        return None
    for ordinal, (leaf, sealed) in enumerate(zip_longest(found(), listed())):
        if leaf != sealed:
            comes_later = sealed is None or sealed in islice(found(), ordinal, None)
            belongs_later = leaf is None or leaf in islice(listed(), ordinal, None)
            kind: Tampering
            if comes_later:
                kind = "moved" if belongs_later else "inserted"
            else:
                kind = "removed" if belongs_later else "changed"
            return Breach(kind, _TOLD[kind], name_of(partition), ordinal)
    return None
