import json
import os
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import pytest

from scanledger.ledger.audit import merkle

LEAVES = [merkle.leaf_hash(bytes([n])) for n in range(34)]


def tree_hash(leaves):
    """The RFC's definition, word for word."""
    if len(leaves) < 2:
        return leaves[0] if leaves else sha256().digest()
    k = max(2**n for n in range(10) if 2**n < len(leaves))
    return sha256(b"\1" + tree_hash(leaves[:k]) + tree_hash(leaves[k:])).digest()


def subtree(start, width):
    assert width.bit_count() == 1 and start % width == 0
    return tree_hash(LEAVES[start : start + width])


def spoilt(proof):
    yield (*proof, LEAVES[0])
    for n in range(len(proof)):
        yield (*proof[:n], *proof[n + 1 :])
        yield (*proof[:n], bytes(32), *proof[n + 1 :])


def test_a_frontier_has_the_root_of_the_whole_tree():
    for size in range(len(LEAVES)):
        assert merkle.root_of(LEAVES[:size]) == tree_hash(LEAVES[:size])


def test_only_the_right_proof_shows_inclusion():
    for size in range(1, len(LEAVES)):
        root = tree_hash(LEAVES[:size])
        for index in range(size):
            proof = merkle.inclusion_proof(subtree, index, size)
            assert merkle.is_included(LEAVES[index], index, size, root, proof)
            assert not merkle.is_included(LEAVES[index], index ^ 1, size, root, proof)
            assert not any(merkle.is_included(LEAVES[index], index, size, root, p) for p in spoilt(proof))


def test_only_the_right_proof_shows_consistency():
    for size in range(1, len(LEAVES)):
        root = tree_hash(LEAVES[:size])
        for old in range(1, size + 1):
            proof, old_root = merkle.consistency_proof(subtree, old, size), tree_hash(LEAVES[:old])
            assert merkle.is_consistent(old, old_root, size, root, proof)
            assert not merkle.is_consistent(old, bytes(32), size, root, proof)
            assert not any(merkle.is_consistent(old, old_root, size, root, p) for p in spoilt(proof))


def vectors(name):
    if "SCANLEDGER_DATA" not in os.environ:
        pytest.skip("SCANLEDGER_DATA does not name the folder of outside data")
    cases = json.loads((Path(os.environ["SCANLEDGER_DATA"]) / "merkle" / f"{name}.json").read_bytes())
    assert cases
    return [(case, [b64decode(node or "") for node in case["proof"] or ()]) for case in cases]


def test_inclusion_agrees_with_the_published_vectors():
    for case, proof in vectors("inclusion"):
        leaf, root = b64decode(case["leafHash"] or ""), b64decode(case["root"] or "")
        assert merkle.is_included(leaf, case["leafIdx"], case["treeSize"], root, proof) != case["wantErr"], (
            case
        )


def test_consistency_agrees_with_the_published_vectors():
    for case, proof in vectors("consistency"):
        old, new = b64decode(case["root1"] or ""), b64decode(case["root2"] or "")
        assert merkle.is_consistent(case["size1"], old, case["size2"], new, proof) != case["wantErr"], case
