"""Checking the end of a log before anything is signed on top of it."""

import os
from pathlib import Path
from typing import NamedTuple

from ledger.disk.home import Home
from ledger.disk.last_signed import LastSigned, last_signed, way_back
from ledger.disk.log import Log, Stamp
from ledger.errors import DamageError, InputError
from ledger.tlog.merkle import Frontier
from ledger.tlog.note import Checkpoint, VerifierKey
from store import durable


class VerifiedTail(NamedTuple):
    checkpoint: Checkpoint
    frontier: Frontier
    boundary: Frontier
    """The frontier at the start of the last segment."""
    end: int
    """The offset in that segment."""
    recorded: LastSigned | None
    stamp: Stamp
    """Of that segment."""

    def still_holds(self, log: Log) -> bool:
        """Whether nobody has touched the end of the log, or the key's record of it."""
        try:
            return (
                self.recorded is not None
                and _holds(log.checkpoint_path, self.checkpoint.note)
                and _holds(self.recorded.path, self.recorded.stored)
                and log.stamp(self.checkpoint.size - 1) == self.stamp
            )
        except (OSError, DamageError):
            return False


def _holds(path: Path, data: bytes) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, len(data) + 1) == data
    finally:
        os.close(descriptor)


def verified_tail(log: Log, key: VerifierKey, home: Home) -> VerifiedTail:
    """Refuses a log that is behind what its key last signed, or differs from it: to sign that would be a fork."""
    checkpoint, last = log.checkpoint(key), last_signed(home, key)
    signed = last.checkpoint if last else checkpoint
    if checkpoint.size < signed.size:
        raise _old_copy(log, home, signed, f"it has {checkpoint.size} events, and this key has signed {signed.size}")

    # Only a log that is exactly the one last signed can be picked up at its last segment.
    frontier = last.boundary.copy() if last and checkpoint == signed else Frontier()
    boundary, before, end, root = frontier.copy(), frontier.copy(), 0, checkpoint.root
    for batch in log.batches(checkpoint, frontier):
        boundary, before, end = before, frontier.copy(), batch.end
        if batch.first < signed.size <= batch.stop and signed.size < checkpoint.size:
            partway = boundary.copy()
            partway.extend(batch.skimmed.leaves[: 32 * (signed.size - batch.first)])
            root = partway.root()
    if root != signed.root:
        raise _old_copy(log, home, signed, "it differs from what this key last signed")
    if not last or last.checkpoint != checkpoint:  # its writer may have died before this sync
        durable.sync_folder(log.folder)
    return VerifiedTail(checkpoint, frontier, boundary, end, last, log.stamp(checkpoint.size - 1))


def _old_copy(log: Log, home: Home, signed: Checkpoint, why: str) -> InputError:
    root = log.folder.parent.parent
    return InputError(f"refusing to sign {root}, an old copy: {why}. {way_back(root, home, signed)}")
