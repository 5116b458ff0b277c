"""One pass over every byte of the listed logs, with nothing taken from an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ledger import limits
from ledger.disk.folder import LedgerFolder
from ledger.disk.log import Log
from ledger.disk.read_state import read_state
from ledger.events.bodies.base import EVERYONE, ObjectRef
from ledger.events.bodies.files import ObjectStored
from ledger.events.bodies.runs import FactsObserved
from ledger.events.bodies.trust import LogOpened
from ledger.events.event import Event
from ledger.state.history import History
from ledger.state.ledger_state import LedgerState
from ledger.tlog.merkle import Frontier
from ledger.tlog.note import VerifierKey


class ScannedLog:
    def __init__(self, log: Log, key: VerifierKey, folded: bool = False) -> None:
        self.log, self.key, self.checkpoint = log, key, log.checkpoint(key)
        self.end = 0
        self.events: list[Event] = []
        """All but those that come in bulk and bear on no verdict: users' own, and stored files."""
        self.objects: dict[ObjectRef, int] = {}
        """With the index of the first event that refers to each."""
        self._leaves, self._frontiers = bytearray(), [Frontier()]
        frontier, self._reached = Frontier(), Frontier()
        for batch in log.batches(self.checkpoint, frontier, folded=folded):
            self.end = batch.end
            self._leaves += batch.skimmed.leaves
            self._frontiers.append(frontier.copy())
            for event in batch.events:
                for ref in event.body.objects() if event.body else ():
                    self.objects.setdefault(ref, event.number)
                if event.content is None or not (event.is_users or isinstance(event.body, ObjectStored)):
                    self.events.append(event)
        first = self.events[0].body if self.events and not self.events[0].number else None
        self.opening = first.opening if isinstance(first, LogOpened) else None
        others = (event for event in self.events if not isinstance(event.body, FactsObserved))  # which stay folded
        self._for_everyone = [event for event in others if EVERYONE in event.topics()]

    def for_everyone(self) -> Sequence[Event]:
        return self._for_everyone

    def leaves(self) -> list[bytes]:
        return [bytes(self._leaves[at : at + 32]) for at in range(0, len(self._leaves), 32)]

    def index_of(self, event_id: str) -> int | None:
        at = self._leaves.find(bytes.fromhex(event_id))
        return at // 32 if at % 32 == 0 else None

    def root_at(self, size: int) -> bytes:
        """It goes on from where it last stopped, since stamps and bundles ask for one size after another."""
        start = self._frontiers[size // limits.EVENTS_PER_SEGMENT]
        frontier = self._reached = self._reached if start.size <= self._reached.size <= size else start.copy()
        frontier.extend(bytes(self._leaves[32 * frontier.size : 32 * size]))
        return frontier.root()


@dataclass(frozen=True)
class FullScan:
    state: LedgerState
    logs: dict[str, ScannedLog]

    @property
    def events(self) -> list[Event]:
        return [event for log in self.logs.values() for event in log.events]

    @cached_property
    def history(self) -> History:
        return History(self.events, self.state)

    def objects(self) -> list[ObjectRef]:
        """Those that must be there: an event before its log's closing refers to them, and no tombstone does."""
        needed: dict[ObjectRef, None] = {}
        for origin, log in self.logs.items():
            counted = self.state.trust.logs[origin].counted
            needed.update((ref, None) for ref, first in log.objects.items() if counted is None or first < counted)
        return [ref for ref in needed if ref not in self.state.erased_objects]


def full_scan(folder: LedgerFolder, folded: bool = False) -> FullScan:
    """Raises DamageError for a log that is not authentic. For `folded`, see Event.folded."""
    logs: dict[str, ScannedLog] = {}
    state = read_state(folder, lambda log, key: logs.setdefault(log.origin, ScannedLog(log, key, folded)))
    return FullScan(state, logs)
