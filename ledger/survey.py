"""The ledger as a whole: which logs count, whether any is absent, cut short or forked, and what was erased.

A full verification and the index each scan a log in their own way, and share all that follows from it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from ledger import limits
from ledger.bodies.base import Head, ObjectRef
from ledger.bodies.trust import BundleMade, LedgerCreated, LogClosed, LogOpened, Redacted
from ledger.errors import DamageError
from ledger.event import Event, Signed
from ledger.folder import MARKER, LedgerFolder
from ledger.log import Log
from ledger.note import Checkpoint, VerifierKey
from ledger.trust import Listing, Trust


class Scan(Protocol):
    """One log, verified against its checkpoint."""

    @property
    def checkpoint(self) -> Checkpoint: ...

    def for_everyone(self) -> Sequence[Event]:
        """Its events with the topic EVERYONE, in order. The first event of a log is always one."""

    def root_at(self, size: int) -> bytes: ...


class Gap(NamedTuple):
    """Something that the ledger lacks, and the event that shows it."""

    event: Event
    problem: str


@dataclass
class Survey:
    trust: Trust
    scans: dict[str, Scan]
    gaps: list[Gap] = field(default_factory=list)
    forks: list[Gap] = field(default_factory=list)
    unseen: list[Gap] = field(default_factory=list)
    """The listings of logs that were closed without having been seen, and are still absent."""
    settled_forks: dict[str, str] = field(default_factory=dict)
    """By the origin of a writer's log that forked, the id of its closing."""
    notes: list[str] = field(default_factory=list)
    tombstones: list[Signed[Redacted]] = field(default_factory=list)
    bundle: Signed[BundleMade] | None = None

    @property
    def heads(self) -> dict[str, Head]:
        checkpoints = (scan.checkpoint for scan in self.scans.values())
        return {each.origin: Head(size=each.size, root=each.root.hex()) for each in checkpoints}

    @cached_property
    def erased_objects(self) -> frozenset[ObjectRef]:
        return frozenset(ref for tombstone in self.tombstones for ref in tombstone.body.erased)

    @cached_property
    def erased_events(self) -> dict[str, Signed[Redacted]]:
        return {tombstone.body.event: tombstone for tombstone in self.tombstones if tombstone.body.event}

    def honoured(self, event: Event) -> Event:
        """A body is erased from the moment that its tombstone is there, whether or not it has been cut out yet."""
        return event.erased() if event.id in self.erased_events and event.is_erasable else event

    def disagreement(self, origin: str, size: int, root: bytes) -> str | None:
        """How a log fails to extend a size and root that were signed for it."""
        scan = self.scans.get(origin)
        if scan is None:
            return "is absent"
        if scan.checkpoint.size < size:
            return f"has {scan.checkpoint.size:,} events, and once had {size:,}"
        return None if scan.root_at(size) == root else f"has other events than it once had among its first {size:,}"


def survey(folder: LedgerFolder, scan: Callable[[Log, VerifierKey], Scan]) -> Survey:
    """Raises DamageError for a listed log that is there and is not authentic."""
    founder = folder.founder
    scans = {founder.name: scan(folder.log(founder.name), founder)}
    first = scans[founder.name].for_everyone()[0]
    if not isinstance(first.body, LedgerCreated):
        raise DamageError(f"{first.place}: it does not name the ledger's owner")
    found = Survey(Trust(founder, first), scans)
    for owner in found.trust.owners:  # the list grows as the logs hand ownership on
        if _scanned(folder, found, found.trust.logs[owner.name], scan):
            for event in scans[owner.name].for_everyone():
                found.trust.apply(event)
    for listing in found.trust.logs.values():
        if _scanned(folder, found, listing, scan):
            _note_forks(folder, found, listing)
        elif not listing.closed_by:  # of a closed log, its closing says what must be there
            found.gaps.append(
                Gap(listing.listed_by, f"logs/{listing.key.name}: the owner listed this log, and it is absent")
            )
        elif isinstance(closing := listing.closed_by.body, LogClosed) and not closing.head:
            told = f"{listing.key.name[:12]} was closed unseen, so a failure in it would not show: {closing.reason}"
            found.unseen.append(Gap(listing.listed_by, told))
    for event in [event for each in scans.values() for event in each.for_everyone()]:
        if event.body and not found.trust.objection(event):
            _take(folder, found, event)
    if folder.bundle and not found.bundle:
        found.gaps.append(Gap(first, f"{MARKER}: the event that signs this bundle is not in it"))
    found.notes += _unlisted(folder, found.trust)
    return found


def _scanned(folder: LedgerFolder, found: Survey, listing: Listing, scan: Callable[[Log, VerifierKey], Scan]) -> bool:
    log = folder.log(listing.key.name)
    if log.origin not in found.scans and log.is_there():
        scanned = found.scans[log.origin] = scan(log, listing.key)
        opening = [event.body for event in scanned.for_everyone()[:1] if event.number == 0]
        if opening != [LogOpened(ledger=folder.id, founder=str(folder.founder), key=str(listing.key))]:
            raise DamageError(f"{log.place(0)}: it does not open a log of this ledger")
    return log.origin in found.scans


def _take(folder: LedgerFolder, found: Survey, event: Event) -> None:
    for origin, head in event.body.heads().items() if event.body else ():
        # In closing a log that had forked, the owner chose one history, even against what others had seen.
        if origin in found.settled_forks and event.id not in (found.settled_forks[origin], folder.bundle):
            continue
        if wrong := found.disagreement(origin, head.size, bytes.fromhex(head.root)):
            found.gaps.append(Gap(event, f"logs/{origin}: it {wrong}, as {event.place} shows"))
    if isinstance(event.body, Redacted):
        found.tombstones.append(Signed(event, event.body))
    if isinstance(event.body, BundleMade) and event.id == folder.bundle:
        found.bundle = Signed(event, event.body)


def _note_forks(folder: LedgerFolder, found: Survey, listing: Listing) -> None:
    origin = listing.key.name
    for path in folder.rival_checkpoints(origin):
        place = f"forks/{origin}/{path.name}"
        try:
            with path.open("rb") as stream:
                rival = Checkpoint.open(stream.read(limits.CHECKPOINT_BYTES), listing.key)
        except ValueError as error:
            found.notes.append(f"{place}: it proves nothing, and is ignored: {error}")
            continue
        if not rival.size or not found.disagreement(origin, rival.size, rival.root):
            continue
        fork = f"{place}: this log's key has also signed another history, of {rival.size:,} events"
        if listing.closed_by:
            if listing.role != "owner":
                found.settled_forks[origin] = listing.closed_by.id
            found.notes.append(f"{fork}; the owner has closed the log on this one")
        else:
            found.forks.append(Gap(listing.listed_by, fork))


def _unlisted(folder: LedgerFolder, trust: Trust) -> Iterator[str]:
    for log in folder.logs():
        if log.origin not in trust.logs:
            yield f"logs/{log.origin}: the owner has not listed this log, so its events count for nothing"
