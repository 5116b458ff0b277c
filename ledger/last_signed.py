"""The record, beside a key, of the last checkpoint that it signed.

The file has two slots of one disk block each, and a commit overwrites the older. So a power cut can spoil only the
record of a commit that was not yet acknowledged.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256

from ledger.errors import InputError
from ledger.home import PRIVATE_FILE, Home
from ledger.merkle import Frontier
from ledger.note import Checkpoint, VerifierKey
from store import durable

_SLOT_BYTES = 4096


@dataclass(frozen=True)
class LastSigned:
    """A checkpoint, and the frontier at the start of its last segment, from where the log can be checked quickly."""

    checkpoint: Checkpoint
    boundary: Frontier
    slot: int = 0

    def _encoded(self) -> bytes:
        kept = json.dumps([self.checkpoint.note.decode(), self.boundary.size, self.boundary.packed()]).encode()
        return b"%s %s" % (sha256(kept).hexdigest().encode(), kept.ljust(_SLOT_BYTES - 66)) + b"\n"

    def create(self, home: Home) -> "LastSigned":
        durable.write(home.last_signed_path(self.checkpoint.origin), self._encoded() * 2, PRIVATE_FILE)
        return self

    def advance(self, home: Home, checkpoint: Checkpoint, boundary: Frontier) -> "LastSigned":
        newer = replace(self, checkpoint=checkpoint, boundary=boundary, slot=1 - self.slot)
        durable.overwrite(home.last_signed_path(checkpoint.origin), newer.slot * _SLOT_BYTES, newer._encoded())
        return newer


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
                found.append(LastSigned(Checkpoint.open(note.encode(), key), Frontier.unpack(size, nodes), slot))
    if not found:
        raise InputError(
            f"{path}, the record of what this key last signed, is damaged: "
            "make sure that this is the newest copy of the ledger, then remove that file"
        )
    return max(found, key=lambda each: each.checkpoint.size)
