"""Our trees and notes against what Go's sumdb packages gave for the same inputs. `make_vectors.go` wrote the file."""

import json
from base64 import b64decode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.tlog import merkle
from ledger.tlog.note import Checkpoint, VerifierKey, open_note, sign_note
from tests.support.shared_data import FIXTURES

ROWS = [json.loads(line) for line in (FIXTURES / "tlog-vectors.jsonl").read_bytes().splitlines()]
PRIVATE = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
KEY = VerifierKey.of("log-one", PRIVATE)
# Go opens these. We do not, so that one signature has only one spelling.
STRICTER = {"signed twice": "2 signatures", "stray bits in the base64": "canonical"}


def rows(kind):
    found = [row for row in ROWS if row["kind"] == kind]
    assert found
    return found


def proof_of(row):
    return [b64decode(node) for node in row["proof"]]


LEAVES = [merkle.leaf_hash(b64decode(row["entry"])) for row in rows("root")]
ROOTS = {row["size"]: b64decode(row["root"]) for row in rows("root")}
NOTES = {row["name"]: row for row in rows("note")}


def test_roots():
    assert {size: merkle.root_of(LEAVES[:size]) for size in range(1, 71)} == ROOTS


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16, 32, 64])
def test_a_tree_that_starts_with_a_full_subtree(size):
    frontier = merkle.Frontier()
    frontier.append(merkle.subtree_root(LEAVES[:size]), size)
    assert frontier.root() == ROOTS[size]
    frontier.extend(b"".join(LEAVES[size:]))
    assert frontier.root() == ROOTS[70]


@pytest.mark.parametrize("width", [2, 4, 8])
def test_a_tree_made_of_full_subtrees(width):
    frontier = merkle.Frontier()
    for at in range(0, 64, width):
        frontier.append(merkle.subtree_root(LEAVES[at : at + width]), width)
        assert frontier.root() == ROOTS[at + width]


@pytest.mark.parametrize(
    ("kind", "prove"), [("inclusion", merkle.prove_inclusion), ("consistency", merkle.prove_consistency)]
)
def test_we_give_the_same_proofs(kind, prove):
    honest = [row for row in rows(kind) if row["change"] == "none"]
    assert len(honest) == 36 + 7 + 4
    for row in honest:
        assert prove(LEAVES[: row["size"]], row["at"]) == proof_of(row), row


def test_we_accept_and_refuse_the_same_inclusion_proofs():
    assert {row["holds"] for row in rows("inclusion")} == {True, False}
    for row in rows("inclusion"):
        leaf, root = b64decode(row["part"]), b64decode(row["root"])
        assert merkle.check_inclusion(leaf, row["at"], row["size"], proof_of(row), root) == row["holds"], row


def test_we_accept_and_refuse_the_same_consistency_proofs():
    assert {row["holds"] for row in rows("consistency")} == {True, False}
    for row in rows("consistency"):
        old_root, root = b64decode(row["part"]), b64decode(row["root"])
        assert merkle.check_consistency(row["at"], old_root, row["size"], root, proof_of(row)) == row["holds"], row


def test_we_spell_a_verifier_key_the_same():
    text = NOTES["plain"]["verifier"]
    assert (str(KEY), VerifierKey.parse(text)) == (text, KEY)


@pytest.mark.parametrize("row", rows("checkpoint"), ids=lambda row: str(row["size"]))
def test_checkpoints_open_and_ours_are_the_same_bytes(row):
    expected = Checkpoint("log-one", row["size"], ROOTS[row["size"]], row["note"].encode())
    assert Checkpoint.open(expected.note, KEY) == expected
    assert Checkpoint.sign(KEY, expected.size, expected.root, PRIVATE) == expected


@pytest.mark.parametrize("name", ["plain", "blank lines in the text", "a note inside a note"])
def test_we_sign_the_same_bytes(name):
    assert sign_note(NOTES[name]["text"], KEY, PRIVATE) == b64decode(NOTES[name]["note"])


@pytest.mark.parametrize("name", [name for name, row in NOTES.items() if row["text"] and name not in STRICTER])
def test_a_note_that_go_opens_gives_the_same_text(name):
    assert open_note(b64decode(NOTES[name]["note"]), KEY) == NOTES[name]["text"]


@pytest.mark.parametrize("name", [name for name, row in NOTES.items() if row["text"] is None])
def test_a_note_that_go_refuses_is_refused(name):
    with pytest.raises(ValueError, match=r"signature|not a signed note|control character|base64|utf-8"):
        open_note(b64decode(NOTES[name]["note"]), KEY)


@pytest.mark.parametrize(("name", "reason"), STRICTER.items())
def test_a_second_spelling_of_a_signed_note_is_refused(name, reason):
    assert NOTES[name]["text"] == NOTES["plain"]["text"]
    with pytest.raises(ValueError, match=reason):
        open_note(b64decode(NOTES[name]["note"]), KEY)
