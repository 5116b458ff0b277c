"""The public Python interface: open a ledger, append to it and read it. See docs/python.md."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ledger.actions import storing, user_events
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.disk.os_errors import storage_error
from ledger.errors import LedgerError
from ledger.index.index import listing, owner_of
from ledger.write import creation
from ledger.write.writer import Writer

__all__ = ["Event", "Ledger", "LedgerError"]


@dataclass(frozen=True)
class Event:
    """A verified event. `body` is None where it was erased."""

    id: str
    log: str
    index: int
    kind: str
    subjects: tuple[str, ...]
    time: str
    body: dict[str, Any] | None


@contextmanager
def _as_ledger_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise storage_error(error) from error


class Ledger:
    """An existing ledger: the one at `path`, else the one that the `evidence` command would use."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        with _as_ledger_errors():
            self._folder = LedgerFolder.find(None if path is None else Path(path))
        self._home = Home()

    @classmethod
    def init(cls, path: str | os.PathLike[str]) -> Self:
        """Make a ledger, and a key if there is none, as `evidence init` does."""
        with _as_ledger_errors():
            return cls(creation.create(Path(path), Home()).path)

    @property
    def owner(self) -> str:
        """The verifier key that an auditor gives to `evidence verify --trust`."""
        with _as_ledger_errors():
            return str(owner_of(self._folder, self._home))

    def append(self, kind: str, body: Mapping[str, Any]) -> str:
        """Commit one event of your own kind (`x.…`) and return its id. It is durable and signed on return."""
        return self.extend([(kind, body)])[0]

    def extend(self, events: Iterable[tuple[str, Mapping[str, Any]]]) -> list[str]:
        """Commit `(kind, body)` pairs, all or none, and return their ids."""
        encoded = [user_events.encoded(kind, body) for kind, body in events]
        with _as_ledger_errors():
            return user_events.append(self._writer, encoded)

    def put(self, file: str | os.PathLike[str]) -> str:
        """Store and record a file's bytes as they are. Returns `blake3:HEX`."""
        with _as_ledger_errors():
            return str(storing.put(self._writer, [Path(file)])[0])

    def read(self, digest: str) -> bytes:
        """An object's bytes, checked against its digest. A unique prefix will do."""
        with _as_ledger_errors():
            return storing.stored_path(self._folder, self._home, digest).read_bytes()

    def events(self, kind: str = "*") -> Iterator[Event]:
        """The events that count, log by log and oldest first. `kind` may hold the wildcards `*` and `?`."""
        with _as_ledger_errors():
            counted = (event for event, objection in listing(self._folder, self._home, kind) if not objection)
            for event in counted:
                yield Event(
                    event.id, event.log, event.number, event.kind, tuple(event.subjects), event.time, event.shown
                )

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self._folder, self._home)
