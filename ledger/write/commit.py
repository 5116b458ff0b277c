"""Events and objects that will enter a log together, or not at all."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from ledger.errors import InputError
from ledger.events import encoding, versions
from ledger.events.bodies.base import ROLES, Body, ObjectRef, Role
from ledger.events.event import Event, decode, segment_of
from ledger.state.trust import Trust
from ledger.tlog.merkle import Frontier
from ledger.write.incoming import Incoming
from store.objects import ObjectStore


class Commit(Incoming):
    def __init__(self, origin: str, role: Role, frontier: Frontier, boundary: Frontier, objects: ObjectStore) -> None:
        super().__init__(objects)
        self.frontier = frontier.copy()
        self.boundary = boundary
        self.lines: dict[int, list[bytes]] = defaultdict(list)
        """By the index that names their segment."""
        self.referenced: dict[ObjectRef, Path] = {}
        self.origin, self.role = origin, role
        self._time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def require(self, role: Role, action: str) -> None:
        if ROLES.index(self.role) < ROLES.index(role):
            raise InputError(
                f"only {'the' if role == 'owner' else 'an'} {role} may {action}, and your key's role is {self.role}"
            )

    def require_suited(self, trust: Trust) -> None:
        """For a log that may hold less than its role allows."""
        for event in self.events():
            if trust.oversteps(event):
                raise InputError(f"cannot record a {event.kind} event with this key: {trust.objection(event)}")

    def add(self, body: Body, at_least: int = 1) -> str:
        """Returns the event's id, so that a later event of the same commit can name it.

        `at_least` is the version of the plan's revision for a body that `verify --deep` derives from one, or that
        amends one. A release that could read the body without the plan would call it wrong.
        """
        self.require(body.needs, f"record a {body.kind} event")
        self.referenced |= {ref: self.staged[ref] for ref in body.objects() if ref in self.staged}
        return self.add_encoded(
            body.kind,
            body.subjects(),
            encoding.encode_body(body.kind, versions.to_write(body, at_least), body.stored()),
        )

    def events(self) -> list[Event]:
        return [decode(line) for lines in self.lines.values() for line in lines]

    def abandon(self) -> None:
        """End the block with this, and nothing is written."""
        self.lines.clear()

    def add_encoded(self, kind: str, subjects: Sequence[str], body: bytes) -> str:
        index = self.frontier.size
        leaf, line = encoding.encode(self.origin, index, self._time, kind, subjects, body)
        if index == (segment := segment_of(index)):
            self.boundary = self.frontier.copy()
        self.lines[segment].append(line)
        self.frontier.append(leaf)
        return leaf.hex()
