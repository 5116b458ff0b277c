"""Who signed an event, and with which role: as a document's keys, and in words."""

from typing import Any

from ledger.events.bodies.base import Role
from ledger.events.event import Event
from ledger.state.history import History
from projections.judge.trace import Traced


def writer_of(history: History, event: Event) -> Traced:
    listing = history.state.trust.logs[event.log]
    return Traced(listing.label, [event, listing.listed_by])


def signature(history: History, event: Event) -> dict[str, Any]:
    """The role is the one that the writer had at that event. An approver may have become the owner since."""
    writer = writer_of(history, event)
    role = Traced(history.state.trust.role_of(event), writer.events)
    return {"event": event.id, "time": event.time, "log": event.log, "writer": writer, "role": role}


def signed_by(history: History, event: Event) -> str:
    trust = history.state.trust
    return signer_in_words(trust.label(event.log), trust.role_of(event), event.log)


def signer_in_words(name: str, role: Role | None, log: str) -> str:
    """`alice (approver, log-3f9a12c4)`. Two writers may have one name, and one without any goes by its log."""
    details = (None if (name, role) == ("the owner", "owner") else role, None if name == log[:12] else log[:12])
    return f"{name} ({', '.join(filter(None, details))})"
