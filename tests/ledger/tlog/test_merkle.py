import base64
import json
from hashlib import sha256

import pytest

from ledger.tlog import merkle
from tests.support.shared_data import SHARED, needs_shared

VECTORS = SHARED / "data" / "vectors"
LEAVES = [merkle.leaf_hash(bytes([n])) for n in range(34)]


def vectors(name):
    return [json.loads(line) for line in (VECTORS / name).read_text().splitlines()]


def raw(text):
    return base64.b64decode(text or "")


def root_by_definition(leaves):
    if len(leaves) == 1:
        return leaves[0]
    half = max(2**power for power in range(10) if 2**power < len(leaves))
    return sha256(b"\1" + root_by_definition(leaves[:half]) + root_by_definition(leaves[half:])).digest()


def damaged(proof):
    for at in range(len(proof)):
        yield [*proof[:at], sha256(proof[at]).digest(), *proof[at + 1 :]]
        yield [*proof[:at], *proof[at + 1 :]]
    yield [*proof, LEAVES[0]]


@needs_shared
def test_published_roots():
    published = json.loads((VECTORS / "merkle-roots.json").read_text())
    leaves = [merkle.leaf_hash(bytes.fromhex(leaf)) for leaf in published["leaves_hex"]]
    assert [merkle.root_of(leaves[:size]).hex() for size in range(9)] == published["root_by_size_hex"]


@needs_shared
def test_published_inclusion_proofs():
    cases = vectors("merkle-inclusion.jsonl")
    assert len(cases) == 98
    for case in cases:
        proof = [raw(node) for node in case["proof"] or []]
        holds = merkle.check_inclusion(
            raw(case["leafHash"]), case["leafIdx"], case["treeSize"], proof, raw(case["root"])
        )
        assert holds != case["wantErr"], case["source"]


@needs_shared
def test_published_consistency_proofs():
    cases = vectors("merkle-consistency.jsonl")
    assert len(cases) == 98
    for case in cases:
        proof = [raw(node) for node in case["proof"] or []]
        holds = merkle.check_consistency(case["size1"], raw(case["root1"]), case["size2"], raw(case["root2"]), proof)
        assert holds != case["wantErr"], case["source"]


@pytest.mark.parametrize("size", range(1, len(LEAVES)))
def test_every_proof_holds_and_no_damaged_one_does(size):
    leaves = LEAVES[:size]
    root = merkle.root_of(leaves)
    assert root == root_by_definition(leaves)
    for index in range(size):
        proof = merkle.prove_inclusion(leaves, index)
        assert merkle.check_inclusion(leaves[index], index, size, proof, root)
        assert not any(merkle.check_inclusion(leaves[index], index, size, bad, root) for bad in damaged(proof))

        old_root, proof = merkle.root_of(leaves[: index + 1]), merkle.prove_consistency(leaves, index + 1)
        assert merkle.check_consistency(index + 1, old_root, size, root, proof)
        assert not merkle.check_consistency(index + 1, LEAVES[-1], size, root, proof)
        assert not any(merkle.check_consistency(index + 1, old_root, size, root, bad) for bad in damaged(proof))


def test_the_root_of_no_leaves_is_the_hash_of_nothing():
    assert merkle.root_of([]) == sha256(b"").digest()


def test_a_leaf_that_is_no_whole_hash_is_in_no_tree():
    """Its last byte, moved to the front of its sibling, would give the same parent."""
    left, right = LEAVES[:2]
    assert not merkle.check_inclusion(left[:-1], 0, 2, [left[-1:] + right], root_by_definition([left, right]))


def test_a_frontier_goes_on_from_its_packed_form():
    frontier = merkle.Frontier()
    for leaf in LEAVES[:13]:
        frontier.append(leaf)
    resumed = merkle.Frontier.unpack(13, frontier.packed())
    resumed.append(LEAVES[13])
    assert resumed.root() == root_by_definition(LEAVES[:14])
    with pytest.raises(ValueError, match="12 leaves"):
        merkle.Frontier.unpack(12, frontier.packed())
