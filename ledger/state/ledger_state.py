"""The ledger as a whole: which logs count, whether any is absent, cut short or forked, and what was erased."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from ledger.events.bodies.base import Head, ObjectRef, Role
from ledger.events.bodies.trust import BundleMade, Redacted
from ledger.events.event import Event, Signed
from ledger.state.trust import Trust
from ledger.tlog.note import Checkpoint


class Scan(Protocol):
    """One log, verified against its checkpoint."""

    @property
    def checkpoint(self) -> Checkpoint: ...

    @property
    def end(self) -> int:
        """The offset past its last signed event, in that event's file."""

    @property
    def opening(self) -> tuple[str, str, str] | None:
        """The ledger, founder and key in its first event, if that is a `log.opened`."""

    def for_everyone(self) -> Sequence[Event]:
        """Its events with the topic EVERYONE, in order. `ledger.created` is one."""

    def root_at(self, size: int) -> bytes: ...


class Gap(NamedTuple):
    """Something that the ledger lacks, and the event that shows it."""

    event: Event
    problem: str


@dataclass
class LedgerState:
    trust: Trust
    scans: dict[str, Scan]
    gaps: list[Gap] = field(default_factory=list)
    forks: list[Gap] = field(default_factory=list)
    contests: list[tuple[Gap, Event]] = field(default_factory=list)
    """Those of `forks` that are a recovery key's revocation, each with that key's claim to have come first."""
    forked: set[str] = field(default_factory=set)
    """The origins of the logs that have forked, those that the owner has closed since included."""
    unseen: list[Gap] = field(default_factory=list)
    """The listings of logs that were closed without having been seen, and are still absent."""
    settled_forks: dict[str, str] = field(default_factory=dict)
    """By the origin of a writer's log that forked, the id of its closing."""
    vouched: dict[tuple[Role, str], int] = field(default_factory=dict)
    """By a role and the origin of a job's log, the largest size that a `logs.seen` with at least that role gives it."""
    notes: list[str] = field(default_factory=list)
    tombstones: list[Signed[Redacted]] = field(default_factory=list)
    bundle: Signed[BundleMade] | None = None

    @property
    def heads(self) -> dict[str, Head]:
        checkpoints = (scan.checkpoint for scan in self.scans.values())
        return {each.origin: Head(size=each.size, root=each.root.hex()) for each in checkpoints}

    def is_forked(self, origin: str) -> bool:
        """Whether it has forked, and the owner has yet to close it."""
        return origin in self.forked and not self.trust.logs[origin].closed_by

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
