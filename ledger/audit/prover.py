"""Proofs from the read models. A proof reads a few tiles of records; the hashes above them are cached."""

from functools import lru_cache

from msgspec.structs import replace

from scanledger.ledger.audit.checkpoints import Head, leaf_of
from scanledger.ledger.audit.merkle import consistency_proof, inclusion_proof, is_included, node_hash
from scanledger.projections.audit import entries
from scanledger.projections.session import Session
from scanledger.schemas.audit import Entry
from scanledger.schemas.denial import Denied

_TILE = 256


def _unprovable() -> Denied:
    return Denied(
        500,
        "unprovable",
        "The read models are not what was sealed. Run `scanledger audit verify`, then `replay`.",
    )


class Prover:
    def __init__(self, session: Session, partition: int, head: Head) -> None:
        self._session, self._partition, self._head = session, partition, head
        self._tile, self._subtree = lru_cache(8)(self._read_tile), lru_cache(16 * _TILE)(self._hash)
        session.run("subtrees_table")

    def proven(self, entry: Entry) -> Entry:
        proof = inclusion_proof(self._subtree, entry.ordinal, self._head.size)
        if not is_included(
            leaf_of(entry.number, entry.verdict, entry.record), entry.ordinal, *self._head, proof
        ):
            raise _unprovable()
        return replace(entry, proof=proof)

    def growth_from(self, size: int) -> tuple[bytes, ...]:
        return consistency_proof(self._subtree, size, self._head.size)

    def _hash(self, start: int, width: int) -> bytes:
        if width == 1:
            return self._tile(start - start % _TILE)[start % _TILE]
        place = {"partition": self._partition, "start": start, "width": width}
        if width >= _TILE and (kept := self._session.run("subtree", **place).fetchone()):
            return bytes(kept[0])
        half = width // 2
        found = node_hash(self._subtree(start, half), self._subtree(start + half, half))
        if width >= _TILE:
            self._session.run("keep_subtree", **place, hash=found)
        return found

    def _read_tile(self, start: int) -> list[bytes]:
        end = min(start + _TILE, self._head.size)
        tile = [
            leaf_of(e.number, e.verdict, e.record)
            for e in entries(self._session, self._partition, start, end)
        ]
        if len(tile) != end - start:
            raise _unprovable()
        return tile
