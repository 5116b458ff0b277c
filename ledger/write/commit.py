"""Events and objects that will enter a log together, or not at all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from ledger.errors import InputError
from ledger.events import encoding, versions
from ledger.events.bodies.base import ROLES, Body, ObjectRef, Role
from ledger.events.event import Event, decode, segment_of
from ledger.state.trust import Trust
from ledger.tlog.merkle import Frontier
from store import durable
from store.objects import Digests, ObjectStore


class Commit:
    def __init__(self, origin: str, role: Role, frontier: Frontier, boundary: Frontier, objects: ObjectStore) -> None:
        self.frontier = frontier.copy()
        self.boundary = boundary
        self.lines: dict[int, list[bytes]] = defaultdict(list)
        """By the index that names their segment."""
        self.referenced: dict[ObjectRef, Path] = {}
        self.origin, self.role = origin, role
        self._objects = objects
        self._staged: dict[ObjectRef, Path] = {}
        self._time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def store(self, chunks: Iterable[bytes]) -> ObjectRef:
        """Take in an object. It is kept only if an event of this commit refers to it."""
        return self._keep(*self._objects.stage(chunks))

    def store_file(self, path: Path) -> ObjectRef:
        return self._keep(*self._objects.stage_file(path))

    def _keep(self, digests: Digests, staged: Path) -> ObjectRef:
        ref = ObjectRef(**digests._asdict())
        if self._staged.setdefault(ref, staged) != staged:
            durable.discard(staged)
        return ref

    @property
    def has_staged(self) -> bool:
        return bool(self._staged)

    def open(self, ref: ObjectRef) -> BinaryIO:
        """Read back an object that `store` took in."""
        return self._staged[ref].open("rb")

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
        self.referenced |= {ref: self._staged[ref] for ref in body.objects() if ref in self._staged}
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
