"""The record, beside a key, of the last checkpoint that it signed.

The file has two slots of one disk block each, and a commit overwrites the older. So a power cut can spoil only the
record of a commit that was not yet acknowledged.
"""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from ledger.disk import git
from ledger.disk.conflicts import pulling_from
from ledger.disk.home import PRIVATE_FILE, Home
from ledger.errors import InputError
from ledger.tlog.merkle import Frontier
from ledger.tlog.note import Checkpoint, VerifierKey
from store import durable

_SLOT_BYTES = 4096


class LastSigned(NamedTuple):
    """A checkpoint, and the frontier at the start of its last segment, from where the log can be checked quickly."""

    checkpoint: Checkpoint
    boundary: Frontier
    path: Path
    stored: bytes
    """The whole file."""
    slot: int

    @classmethod
    def create(cls, home: Home, checkpoint: Checkpoint, boundary: Frontier) -> "LastSigned":
        path, stored = home.last_signed_path(checkpoint.origin), _encoded(checkpoint, boundary) * 2
        durable.write(path, stored, PRIVATE_FILE)
        return cls(checkpoint, boundary, path, stored, 0)

    def advance(self, checkpoint: Checkpoint, boundary: Frontier) -> "LastSigned":
        slot, block = 1 - self.slot, _encoded(checkpoint, boundary)
        durable.overwrite(self.path, slot * _SLOT_BYTES, block)
        stored = self.stored[:_SLOT_BYTES] + block if slot else block + self.stored[_SLOT_BYTES:]
        return LastSigned(checkpoint, boundary, self.path, stored, slot)


def _encoded(checkpoint: Checkpoint, boundary: Frontier) -> bytes:
    kept = to_json([checkpoint.note.decode(), boundary.size, boundary.packed()])
    return b"%s %s\n" % (sha256(kept).hexdigest().encode(), kept.ljust(_SLOT_BYTES - 66))


def note_ledger(home: Home, key: VerifierKey, ledger_id: str) -> None:
    """The record does not say which ledger its log is of, and a copy that is old enough does not list that log."""
    if not (path := home.last_signed_path(f"{key.name}.{ledger_id}")).exists():
        durable.write(path, f"{key}\n".encode(), PRIVATE_FILE)


def keys_used_in(home: Home, ledger_id: str) -> Iterator[VerifierKey]:
    for path in sorted(home.path.glob("signed/*.*")):
        if path.suffix == f".{ledger_id}":
            with suppress(ValueError):
                yield VerifierKey.parse(path.read_text().strip())


def way_back(root: Path, home: Home, signed: Checkpoint) -> str:
    """For the copy at `root`, which lacks what this key last signed."""
    with suppress(git.NoAnswerError):
        if branch := git.branch_with(root, signed.note):
            return (
                f"The branch {branch} has them. Go on there until it is merged, as by "
                f"`git merge {shlex.quote(branch)}`. To take in only its events now, "
                f"at the top of the repository run {pulling_from(root, shlex.quote(branch))}"
            )
    return (
        "Bring in the newer copy: `git stash pop`, go back to or merge the branch that has it (`git reflog` finds one "
        "that was reset), git pull, or `evidence pull` from another copy. Only if it is lost for good, and no clone "
        f"will ever merge it, remove {home.last_signed_path(signed.origin)}. The lost events need not be runs, since a "
        "promotion or a bundle adds one too; collect again any that were (`evidence verify` names the files that they "
        "left). Whoever has seen those events, as in a bundle, will then see a fork"
    )


def last_signed(home: Home, key: VerifierKey) -> LastSigned | None:
    path = home.last_signed_path(key.name)
    if not path.exists():
        return None
    data, found = path.read_bytes(), []
    for slot in (0, 1):
        checksum, _, kept = data[slot * _SLOT_BYTES : (slot + 1) * _SLOT_BYTES].rstrip().partition(b" ")
        if sha256(kept).hexdigest().encode() == checksum:
            with suppress(ValueError):
                note, size, nodes = json.loads(kept)
                checkpoint = Checkpoint.open(note.encode(), key)
                found.append(LastSigned(checkpoint, Frontier.unpack(size, nodes), path, data, slot))
    if not found:
        raise InputError(
            f"{path}, the record of what this key last signed, is damaged: "
            "make sure that this is the newest copy of the ledger, then remove that file"
        )
    return max(found, key=lambda each: each.checkpoint.size)
