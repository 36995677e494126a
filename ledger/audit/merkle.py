"""Merkle trees and their proofs, as in RFC 6962."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256

EMPTY = sha256().digest()

Subtree = Callable[[int, int], bytes]
"""The hash of the `width` leaves from `start`, where the width is a power of two that divides the start."""


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


class Frontier:
    """A growing tree that keeps only the hashes of its largest whole subtrees."""

    def __init__(self, size: int = 0, hashes: Iterable[bytes] = ()) -> None:
        self.size, self.hashes = size, list(hashes)

    def add(self, node: bytes) -> None:
        carries = self.size
        while carries & 1:
            node = node_hash(self.hashes.pop(), node)
            carries >>= 1
        self.hashes.append(node)
        self.size += 1

    @property
    def root(self) -> bytes:
        root = self.hashes[-1] if self.hashes else EMPTY
        for left in reversed(self.hashes[:-1]):
            root = node_hash(left, root)
        return root


def root_of(leaves: Iterable[bytes]) -> bytes:
    tree = Frontier()
    for leaf in leaves:
        tree.add(leaf)
    return tree.root


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _range_hash(subtree: Subtree, start: int, end: int) -> bytes:
    if (end - start).bit_count() == 1:
        return subtree(start, end - start)
    middle = _split(start, end)
    return node_hash(subtree(start, middle - start), _range_hash(subtree, middle, end))


def _descent(index: int, size: int, *, to_leaf: bool) -> tuple[int, list[tuple[int, int]]]:
    """Goes down to a leaf, or to the first subtree that ends with it. Gives its start, and the siblings."""
    start, end, siblings = 0, size, []
    while end - start > 1 if to_leaf else end > index + 1:
        middle = _split(start, end)
        siblings.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return start, siblings[::-1]


def inclusion_proof(subtree: Subtree, index: int, size: int) -> tuple[bytes, ...]:
    return tuple(_range_hash(subtree, *sibling) for sibling in _descent(index, size, to_leaf=True)[1])


def consistency_proof(subtree: Subtree, old_size: int, size: int) -> tuple[bytes, ...]:
    if old_size == 0:
        return ()
    start, siblings = _descent(old_size - 1, size, to_leaf=False)
    ranges = [(start, old_size), *siblings] if start else siblings
    return tuple(_range_hash(subtree, *covered) for covered in ranges)


def is_included(leaf: bytes, index: int, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 <= index < size or any(len(node) != len(EMPTY) for node in (leaf, *proof)):
        return False
    _, siblings = _descent(index, size, to_leaf=True)
    for (start, _), node in zip(siblings, proof, strict=False):
        leaf = node_hash(node, leaf) if start < index else node_hash(leaf, node)
    return len(proof) == len(siblings) and leaf == root


def is_consistent(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    """The RFC has no proof from an empty tree."""
    if not 0 < old_size <= size:
        return False
    start, siblings = _descent(old_size - 1, size, to_leaf=False)
    nodes = list(proof) if start else [old_root, *proof]
    if len(nodes) != len(siblings) + 1 or any(len(node) != len(EMPTY) for node in proof):
        return False
    old = new = nodes[0]
    for (begins, _), node in zip(siblings, nodes[1:], strict=True):
        old, new = (
            (node_hash(node, old), node_hash(node, new)) if begins < start else (old, node_hash(new, node))
        )
    return (old, new) == (old_root, root)
