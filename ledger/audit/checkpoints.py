"""What is signed: the size and root of every partition's tree at one moment."""

import re
from base64 import b64decode
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from scanledger.ledger.audit.merkle import EMPTY, is_consistent, leaf_hash
from scanledger.ledger.audit.notes import PublicKey, Unproven, base64, lineage, text_of
from scanledger.schemas.audit import Signed
from scanledger.schemas.fold.records import CONTROL, CONTROL_PARTITION

_FORM = re.compile(r"(\S+)\ntime (\S+)\n(?:cites (\S+ \S+)\n)?((?:tree \w+ \d{1,18} \S+\n){2,})")


def leaf_of(number: int, verdict: str, record: bytes) -> bytes:
    return leaf_hash(f"{number} {verdict}\n".encode() + record)


def name_of(partition: int) -> str:
    return CONTROL if partition == CONTROL_PARTITION else str(partition)


class Head(NamedTuple):
    size: int
    root: bytes

    def grew_into(self, later: "Head", proof: Sequence[bytes]) -> bool:
        return is_consistent(*self, *later, proof) if self.size else self.root == EMPTY


class Checkpoint(NamedTuple):
    origin: str
    time: datetime
    cites: str | None
    """After a restore, the last checkpoint of the origin before."""
    heads: dict[int, Head]

    @classmethod
    def parse(cls, note: str) -> "Checkpoint":
        """Without looking at the signature."""
        try:
            if found := _FORM.fullmatch(text_of(note)):
                origin, time, cites, trees = found.groups()
                lines = enumerate(map(str.split, trees.splitlines()), CONTROL_PARTITION)
                heads = {
                    partition: Head(int(size), b64decode(root)) for partition, (_, _, size, root) in lines
                }
                checkpoint = cls(origin, datetime.fromisoformat(time), cites, heads)
                if checkpoint.text == found[0]:
                    return checkpoint
        except ValueError:
            pass
        raise Unproven("That is not a checkpoint.")

    @classmethod
    def open(cls, note: str, keys: Sequence[PublicKey]) -> "Checkpoint":
        checkpoint = cls.parse(note)
        if not any(key.signed(note) for key in keys):
            raise Unproven(f"The checkpoint of {checkpoint.time:%F %T} is not signed by the key {keys[-1]}.")
        return checkpoint

    @property
    def text(self) -> str:
        lines = [self.origin, f"time {self.time:%Y-%m-%dT%H:%M:%SZ}"]
        lines += [f"cites {self.cites}"] if self.cites else []
        lines += [
            f"tree {name_of(p)} {size} {base64(root)}" for p, (size, root) in sorted(self.heads.items())
        ]
        return "".join(f"{line}\n" for line in lines)

    @property
    def citation(self) -> str:
        return f"{self.origin} {base64(sha256(self.text.encode()).digest())}"

    @property
    def partitions(self) -> int:
        return len(self.heads) - 1

    @property
    def records(self) -> int:
        return sum(head.size for head in self.heads.values())


def open_signed(signed: Signed, trusted: PublicKey) -> tuple[Checkpoint, list[PublicKey]]:
    """A key that has handed over can no longer sign the newest checkpoint."""
    keys = lineage(trusted, signed.handovers)
    return Checkpoint.open(signed.checkpoint, keys[-1:]), keys
