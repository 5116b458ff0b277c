"""Listing events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from ledger.events.event import Event
from ledger.index.index import listing
from ledger.state.ledger_state import LedgerState


class LoggedEvent(Output):
    """`body` is null where it was erased or left out of a bundle."""

    id: str
    log: str
    writer: str
    index: int
    kind: str
    time: str
    subjects: list[str]
    body: dict[str, Any] | None
    counts: bool

    @classmethod
    def of(cls, event: Event, objection: str | None, state: LedgerState) -> Self:
        return cls(
            id=event.id,
            log=event.log,
            writer=state.trust.label(event.log),
            index=event.number,
            kind=event.kind,
            time=event.time,
            subjects=list(event.subjects),
            body=event.shown,
            counts=not objection,
        )


class LogOutput(Output):
    """`evidence log --json`."""

    events: list[LoggedEvent]


@dataclass(frozen=True)
class Listing:
    """There may be millions, so they come one by one, and a LogOutput is never held whole."""

    state: LedgerState
    events: Iterator[tuple[Event, str | None]]
    """Each with the reason, if it counts for nothing."""


def log(ledger: Handle, candidate: str | None, kind: str) -> Listing:
    with ledger.index() as index:  # this also brings damage to light before the first event
        state = index.state()
        ids = {entry.candidate.id for entry in index.history().select([candidate]).values()} if candidate else None
    events = listing(ledger.folder, ledger.home, kind)
    return Listing(state, (each for each in events if ids is None or not ids.isdisjoint(each[0].subjects)))
