"""The ledger as it was at some heads, such as those that a report or a pin file names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ledger.disk.folder import LedgerFolder
from ledger.disk.log import Log
from ledger.disk.read_state import read_state
from ledger.events.bodies.base import Head
from ledger.events.event import Event
from ledger.verify.full_scan import FullScan, ScannedLog


def is_within(event: Event, heads: Mapping[str, Head]) -> bool:
    return event.log in heads and event.number < heads[event.log].size


def as_of(folder: LedgerFolder, scanned: FullScan, heads: Mapping[str, Head], bundle: str | None = None) -> FullScan:
    """The ledger must extend the heads, and the founder's log be among them. `bundle` is the id of a `bundle.made`.

    Who might write is worked out afresh. A body that has been erased since is absent, and has no tombstone.
    Nothing tells when a fork came to light, so it counts only if its log had been closed.
    """
    closings = {origin: scanned.state.trust.logs[origin].closed_by for origin in scanned.state.forked}
    forked = {origin for origin, closing in closings.items() if closing and is_within(closing, heads)}
    logs: dict[str, ScannedLog] = {}
    state = read_state(
        _EarlierFolder(folder, heads, forked, bundle),
        lambda log, _: logs.setdefault(log.origin, _EarlierLog(scanned.logs[log.origin], heads[log.origin])),
    )
    return FullScan(state, logs)


class _EarlierFolder(LedgerFolder):
    def __init__(self, folder: LedgerFolder, heads: Mapping[str, Head], forked: set[str], bundle: str | None) -> None:
        vars(self).update(vars(folder), bundle=bundle)
        self._heads, self._forked = heads, forked

    def origins(self) -> list[str]:
        return sorted(self._heads)

    def log(self, origin: str) -> Log:
        return super().log(origin) if origin in self._heads else Log(self.root / "absent" / origin)

    def with_rivals(self) -> set[str]:
        return self._forked


class _EarlierLog(ScannedLog):
    """Nobody need have kept the checkpoint of that size, so this one has no note."""

    def __init__(self, whole: ScannedLog, head: Head) -> None:
        vars(self).update(vars(whole))
        self.checkpoint = replace(whole.checkpoint, size=head.size, root=bytes.fromhex(head.root), note=b"")
        self.events = [event for event in whole.events if event.number < head.size]
        self.objects = {ref: first for ref, first in whole.objects.items() if first < head.size}

    def for_everyone(self) -> Sequence[Event]:
        return [event for event in super().for_everyone() if event.number < self.checkpoint.size]
