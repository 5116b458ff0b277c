import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.tlog import merkle
from ledger.tlog.note import Checkpoint, VerifierKey, open_note, sign_note
from tests.support.shared_data import SHARED, needs_shared

VECTORS = SHARED / "data" / "vectors"
PRIVATE = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
KEY = VerifierKey.of("log-one", PRIVATE)
ROOT = "A" * 43 + "="


@needs_shared
@pytest.mark.parametrize("name", ["note-c2sp.json", "note-go.json"])
def test_published_notes_open(name):
    vector = json.loads((VECTORS / name).read_bytes())
    key, note = VerifierKey.parse(vector["vkey"]), vector["note"]
    assert str(key) == vector["vkey"]
    text = note[: note.rindex("\n\n") + 1]
    assert open_note(note.encode(), key) == text
    assert open_note((note + vector.get("unknown_key_signature_line", "")).encode(), key) == text
    with pytest.raises(ValueError, match="signature is wrong"):
        open_note(b"x" + note.encode(), key)


@needs_shared
def test_a_tessera_logs_checkpoints_open_and_match_its_leaves():
    rows = [json.loads(line) for line in (VECTORS / "tessera-log.jsonl").read_bytes().splitlines()]
    assert len(rows) == 16
    for row in rows:
        checkpoint = Checkpoint.open(row["checkpoint"].encode(), VerifierKey.parse(row["vkey"]))
        tile = bytes.fromhex(row.get("tile_hex", ""))
        leaves = [tile[at : at + 32] for at in range(0, len(tile), 32)]
        assert (checkpoint.size, checkpoint.root) == (row["size"], merkle.root_of(leaves))


def test_no_change_to_one_byte_of_a_checkpoint_opens():
    signed = Checkpoint.sign(KEY, 7, bytes(32), PRIVATE)
    assert Checkpoint.open(signed.note, KEY) == signed
    for at in range(len(signed.note)):
        for bit in range(8):
            changed = bytearray(signed.note)
            changed[at] ^= 1 << bit
            with pytest.raises(ValueError, match=r"."):
                Checkpoint.open(bytes(changed), KEY)


@pytest.mark.parametrize(
    "text",
    [
        *(f"log-one\n{size}\n{ROOT}\n" for size in ("007", "+7", "1_0", "-1", "\N{ARABIC-INDIC DIGIT SEVEN}")),
        f"log-two\n7\n{ROOT}\n",
        f"log-one\n7\n{ROOT}\nextension\n",
        f"log-one\n7\n{'A' * 42}B=\n",
        f"log-one\n7\n{'A' * 44}\n",
    ],
)
def test_a_well_signed_note_that_is_not_this_logs_checkpoint_is_refused(text):
    with pytest.raises(ValueError, match=r"origin|another log|canonical"):
        Checkpoint.open(sign_note(text, KEY, PRIVATE), KEY)


def test_converted_line_ends_are_named():
    note = Checkpoint.sign(KEY, 7, bytes(32), PRIVATE).note
    with pytest.raises(ValueError, match="converted line ends"):
        Checkpoint.open(note.replace(b"\n", b"\r\n"), KEY)


@pytest.mark.parametrize("text", ["", "log-one", str(KEY).replace("log-one", "log-two"), str(KEY)[:-4], f" {KEY}"])
def test_a_malformed_verifier_key_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        VerifierKey.parse(text)
