"""Checking the end of a log before anything is signed on top of it."""

from contextlib import suppress
from dataclasses import dataclass

from ledger.errors import DamageError, InputError
from ledger.home import Home
from ledger.last_signed import LastSigned, last_signed
from ledger.log import Log
from ledger.merkle import Frontier
from ledger.note import Checkpoint, VerifierKey
from store import durable

Stamp = tuple[bytes, bytes, tuple[int, ...]]


@dataclass(frozen=True)
class Tip:
    checkpoint: Checkpoint
    frontier: Frontier
    boundary: Frontier
    """The frontier at the start of the last segment."""
    end: int
    """The offset in that segment."""
    recorded: LastSigned | None
    stamp: Stamp


def stamp_of(log: Log, size: int, home: Home) -> Stamp:
    """Stays the same while nobody touches the end of the log or the key's record of it."""
    try:
        record = home.last_signed_path(log.origin).read_bytes()
    except FileNotFoundError:
        record = b""
    return log.checkpoint_path.read_bytes(), record, log.stamp(size - 1)


def checked_tip(log: Log, key: VerifierKey, home: Home, known: Tip | None) -> Tip:
    """Refuses a log that is behind what its key last signed, or differs from it: to sign that would be a fork."""
    with suppress(OSError, DamageError):
        if known and known.stamp == stamp_of(log, known.checkpoint.size, home):
            return known
    checkpoint, last = log.checkpoint(key), last_signed(home, key)
    signed = last.checkpoint if last else checkpoint
    if checkpoint.size < signed.size:
        raise _old_copy(log, home, f"it has {checkpoint.size} events, and this key has signed {signed.size}")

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
        raise _old_copy(log, home, "it differs from what this key last signed")
    if not last or last.checkpoint != checkpoint:  # its writer may have died before this sync
        durable.sync_folder(log.folder)
    return Tip(checkpoint, frontier, boundary, end, last, stamp_of(log, checkpoint.size, home))


def _old_copy(log: Log, home: Home, why: str) -> InputError:
    return InputError(
        f"refusing to sign {log.folder.parent.parent}, an old copy: {why}. Bring in the newer copy (git pull, evidence "
        f"pull, or copy it back). Only if that is lost for good, remove {home.last_signed_path(log.origin)}; "
        "whoever has seen the lost events will then see a fork"
    )
