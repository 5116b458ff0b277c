"""Checking the end of a log before anything is signed on top of it."""

from dataclasses import dataclass

from ledger.errors import InputError
from ledger.event import segment_of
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
    checkpoint, last = log.checkpoint(key), home.last_signed(key)
    stamp = log.stamp(checkpoint.size - 1)
    if known and (checkpoint, last, stamp) == (known.signed.checkpoint, known.signed, known.stamp):
        return known
    signed = last.checkpoint if last else checkpoint
    if checkpoint.size < signed.size:
        raise _old_copy(log, home, f"it has {checkpoint.size} events, and this key has signed {signed.size}")

    # Only a log that is exactly the one last signed can be picked up at its last segment.
    frontier = last.boundary.copy() if last and checkpoint == signed else Frontier()
    boundary, end, root = frontier.copy(), 0, b""
    for located in log.read(checkpoint, frontier):
        end = located.end
        if frontier.size == segment_of(checkpoint.size - 1):
            boundary = frontier.copy()
        if frontier.size == signed.size:
            root = frontier.root()
    if root != signed.root:
        raise _old_copy(log, home, "it differs from what this key last signed")
    return Tip(LastSigned(checkpoint, boundary), frontier, end, stamp)


def _old_copy(log: Log, home: Home, why: str) -> InputError:
    return InputError(
        f"refusing to sign {log.folder.parent.parent}, an old copy: {why}. Bring in the newer copy (git pull, evidence "
        f"pull, or copy it back). Only if that is lost for good, remove {home.last_signed_path(log.origin)}; "
        "whoever has seen the lost events will then see a fork"
    )
