"""A copy of a ledger as sync sees it: every log, listed or not, checked against its own key; and what was erased."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ledger.disk.folder import LedgerFolder
from ledger.disk.log import Log
from ledger.disk.read_state import read_state
from ledger.errors import DamageError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.trust import LedgerCreated, LogOpened, Redacted
from ledger.events.event import Event, Signed
from ledger.state.ledger_state import LedgerState
from ledger.tlog.note import VerifierKey
from ledger.verify.full_scan import ScannedLog


def key_of(log: Log, ledger_id: str) -> VerifierKey:
    """The key that a log's first event names. Whether the owner listed that key is for the ledger's state to say."""
    match log.read_at(0, 0).body:
        case LogOpened(ledger=stated, key=key) | LedgerCreated(id=stated, owner=key) if stated == ledger_id:
            if key.startswith(f"{log.origin}+"):
                return VerifierKey.parse(key)
    raise DamageError(f"{log.place(0)}: it does not open a log of this ledger")


@dataclass(frozen=True)
class Copy:
    folder: LedgerFolder
    logs: Mapping[str, ScannedLog]
    state: LedgerState

    @classmethod
    def read(cls, folder: LedgerFolder) -> "Copy":
        signed = (log for log in folder.logs() if log.has_checkpoint())
        return cls.of(folder, {log.origin: ScannedLog(log, key_of(log, folder.id)) for log in signed})

    @classmethod
    def of(cls, folder: LedgerFolder, logs: Mapping[str, ScannedLog]) -> "Copy":
        def scan(log: Log, key: VerifierKey) -> ScannedLog:
            if log.origin not in logs:
                log.checkpoint(key)  # to say that it is absent
            if log.origin not in logs or logs[log.origin].key != key:
                raise DamageError(f"{log.place(0)}: the log is not signed with the key that the owner listed")
            return logs[log.origin]

        for log in logs.values():
            if isinstance(first := log.events[0].body, LogOpened) and first.founder != str(folder.founder):
                raise DamageError(f"{log.log.place(0)}: it does not open a log of this ledger")
        return cls(folder, logs, read_state(folder, scan))

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {origin: log.checkpoint.size for origin, log in self.logs.items()}

    def problems(self, past: Mapping[str, int], erased: "Erased") -> Iterator[str]:
        """What `verify` would hold against the events past these sizes, objects apart."""

        def is_new(event: Event) -> bool:
            return event.log in past and event.number >= past[event.log]

        trust = self.state.trust
        yield from (gap.problem for gap in self.state.gaps if is_new(gap.event))
        yield from (gap.problem for gap, claim in self.state.contests if is_new(gap.event) or is_new(claim))
        for event in (event for log in self.logs.values() for event in log.events if is_new(event)):
            if event.content is None and event.id not in erased.bodies:
                yield f"{event.place}: the body is absent, and no redaction accounts for it"
            if event.log in trust.logs and trust.oversteps(event):
                yield f"{event.place}: {trust.objection(event)}"

    def objects(self, origins: Iterable[str], erased: "Erased") -> dict[ObjectRef, bool]:
        """Those of these logs, each with whether it must be there, which past a closing it need not."""
        found: dict[ObjectRef, bool] = {}
        for origin in origins:
            listing = self.state.trust.logs.get(origin)
            counted = listing.counted if listing else None
            for ref, first in self.logs[origin].objects.items():
                if ref not in erased.objects:
                    found[ref] = found.get(ref) or counted is None or first < counted
        return found


class Erased:
    """What some tombstones cover, and for each the event that is its tombstone."""

    def __init__(self, tombstones: Iterable[Signed[Redacted]], logs: Mapping[str, ScannedLog]) -> None:
        kept = {event.id for log in logs.values() for event in log.events if not event.is_erasable}
        self.objects: dict[ObjectRef, Event] = {}
        self.bodies: dict[str, Event] = {}
        for tombstone in tombstones:
            for ref in tombstone.body.erased:
                self.objects.setdefault(ref, tombstone.event)
            if tombstone.body.event and tombstone.body.event not in kept:
                self.bodies.setdefault(tombstone.body.event, tombstone.event)

    def bodies_in(self, log: ScannedLog) -> dict[int, Event]:
        """By the erased event's index."""
        return {at: tombstone for target, tombstone in self.bodies.items() if (at := log.index_of(target)) is not None}

    def without(self, other: "Erased") -> "Erased":
        rest = Erased([], {})
        rest.objects = {ref: tombstone for ref, tombstone in self.objects.items() if ref not in other.objects}
        rest.bodies = {target: tombstone for target, tombstone in self.bodies.items() if target not in other.bodies}
        return rest
