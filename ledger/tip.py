"""Checking the end of a log before anything is signed on top of it."""

from contextlib import suppress
from dataclasses import dataclass

from ledger.errors import DamageError, InputError
from ledger.home import Home, LastSigned
from ledger.log import Log
from ledger.merkle import Frontier
from ledger.note import VerifierKey


@dataclass(frozen=True)
class Tip:
    """`end` is the offset in the last segment, and `stamp` that file's when it was checked."""

    signed: LastSigned
    frontier: Frontier
    end: int
    stamp: tuple[int, ...]


def checked_tip(log: Log, key: VerifierKey, home: Home, known: Tip | None) -> Tip:
    """Refuses a log that is behind what its key last signed, or differs from it: to sign that would be a fork."""
    if known and _still_holds(known, log, home):
        return known
    checkpoint, last = log.checkpoint(key), home.last_signed(key)
    stamp = log.stamp(checkpoint.size - 1)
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
    return Tip(LastSigned(checkpoint, boundary), frontier, end, stamp)


def _still_holds(tip: Tip, log: Log, home: Home) -> bool:
    """Whether all is as this writer left it. Bytes that it signed itself need no signature checked."""
    with suppress(OSError, DamageError):
        return (
            log.checkpoint_path.read_bytes() == tip.signed.checkpoint.note
            and home.last_signed_path(log.origin).read_bytes() == tip.signed.encode()
            and log.stamp(tip.frontier.size - 1) == tip.stamp
        )
    return False


def _old_copy(log: Log, home: Home, why: str) -> InputError:
    return InputError(
        f"refusing to sign {log.folder.parent.parent}, an old copy: {why}. Bring in the newer copy (git pull, evidence "
        f"pull, or copy it back). Only if that is lost for good, remove {home.last_signed_path(log.origin)}; "
        "whoever has seen the lost events will then see a fork"
    )
