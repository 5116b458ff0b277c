"""A disposable SQLite index of the verified logs, so that a question about one candidate is quick."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TypeVar

from ledger import limits
from ledger.disk.folder import LedgerFolder, hex_prefix
from ledger.disk.home import PRIVATE_FOLDER, Home
from ledger.disk.log import Log
from ledger.disk.read_state import read_state
from ledger.errors import DamageError, InputError
from ledger.events import versions
from ledger.events.bodies import KINDS
from ledger.events.bodies.plans import PlanFrozen
from ledger.events.bodies.reviews import ReviewRecorded
from ledger.events.event import Event
from ledger.index.tables import SCHEMA, IndexedLog, Tables
from ledger.state.history import History
from ledger.state.ledger_state import LedgerState
from ledger.tlog.note import VerifierKey
from store import durable, locks

T = TypeVar("T")

_OF_WHOLE_PLANS = (PlanFrozen.kind, ReviewRecorded.kind)
"""Once erased, these bear on candidates that their headers do not name."""


@contextmanager
def open_index(folder: LedgerFolder, home: Home) -> Iterator["Index"]:
    """As of the logs' present checkpoints. For a bundle, or where the home cannot be written, it is kept in memory."""
    # What is filed under a topic depends on which kinds a release can read.
    identity = [str(folder.path.resolve()), str(folder.founder), SCHEMA, [*KINDS], versions.NEWEST]
    name = sha256(ascii(identity).encode()).hexdigest()[:32]
    path = None if folder.bundle else home.path / "index" / f"{name}.sqlite"
    with ExitStack() as stack:
        try:
            if path:
                durable.make_folder(home.path, PRIVATE_FOLDER)
                durable.make_folder(path.parent, PRIVATE_FOLDER)
                stack.enter_context(locks.Lock(home.lock_path(name)))
        except OSError:
            path = None
        index = Index(folder, path)
        stack.callback(index.close)
        yield index


def owner_of(folder: LedgerFolder, home: Home) -> VerifierKey:
    if folder.has_one_log():
        return folder.founder
    with open_index(folder, home) as index:
        return index.state().trust.owner


def listing(folder: LedgerFolder, home: Home, kind: str = "*") -> Iterator[tuple[Event, str | None]]:
    """The events committed so far, log by log, each with the reason if it counts for nothing.

    No lock is held while the caller has one, however long that takes.
    """
    with open_index(folder, home) as index:
        found = index.state()
    for origin, head in found.heads.items():
        for first in range(0, head.size, limits.EVENTS_PER_SEGMENT):
            with open_index(folder, home) as index:
                page = [event for event in index.page(origin, first, kind) if event.number < head.size]
            yield from ((found.honoured(event), found.trust.objection(event)) for event in page)


class Index:
    _tables: Tables

    def __init__(self, folder: LedgerFolder, path: Path | None) -> None:
        self._folder, self._path = folder, path
        self._database: sqlite3.Connection | None = None
        self._logs: dict[str, IndexedLog] = {}
        self._state: LedgerState | None = None

    def state(self) -> LedgerState:
        return self._ask(lambda found: found)

    def history(self, candidates: Iterable[str] = ()) -> History:
        """Every plan, and all about these candidate ids."""
        wanted = set(candidates)

        def gather(found: LedgerState) -> History:
            shared = [event for log in self._logs.values() for event in log.for_everyone()]
            plans = [(event, event.body.plan.name) for event in shared if isinstance(event.body, PlanFrozen)]
            # Whether an operator's revision counts depends on the runs under the others, whichever candidate's.
            revised = Counter(name for _, name in plans)
            doubtful = {name for event, name in plans if revised[name] > 1 and not found.trust.may(event, "approver")}
            for target in found.erased_events:
                shared += [event for event in self._starting_with(target) if event.kind in _OF_WHOLE_PLANS]
            return History([*shared, *self._about(wanted | {e.id for e, name in plans if name in doubtful})], found)

        return self._ask(gather)

    def about(self, topics: Iterable[str]) -> list[Event]:
        """The events that count and have one of these among their subjects or topics."""
        wanted = set(topics)
        return self._ask(lambda found: [found.honoured(e) for e in self._about(wanted) if not found.trust.objection(e)])

    def event(self, text: str, of: str = "an event") -> Event:
        """The one with this id or unique prefix."""
        found = self.events_starting_with(hex_prefix(text, of))
        if len(found) != 1:
            raise InputError(
                f"several ids start with {text}: give more digits" if found else f"no event has the id {text}"
            )
        return found[0]

    def events_starting_with(self, prefix: str) -> list[Event]:
        """At most two, as they lie there: a body that is yet to be cut out is still in them."""
        return self._ask(lambda _: self._starting_with(prefix))

    def page(self, origin: str, first: int, kind: str) -> list[Event]:
        return self._ask(lambda _: self._logs[origin].page(first, kind))

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database, self._state, self._logs = None, None, {}

    def _about(self, topics: set[str]) -> list[Event]:
        rows = self._tables.about(topics)
        return [event for origin, log in self._logs.items() if origin in rows for event in log.read(rows[origin])]

    def _starting_with(self, prefix: str) -> list[Event]:
        rows = ((origin, row) for origin, row in self._tables.starting_with(prefix) if origin in self._logs)
        return [event for origin, row in islice(rows, 2) for event in self._logs[origin].read([row])]

    def _ask(self, question: Callable[[LedgerState], T]) -> T:
        """On any fault the index is suspected first. A fault that an index built afresh shows too is the log's."""
        try:
            return question(self._opened())
        except (sqlite3.Error, DamageError, ValueError, TypeError, LookupError, OSError):
            self.close()
            if self._path:
                durable.discard(self._path)
        try:
            return question(self._opened())
        except sqlite3.Error:
            self.close()
            self._path = None
        return question(self._opened())

    def _opened(self) -> LedgerState:
        if self._state is None:
            database = self._database = sqlite3.connect(self._path or ":memory:")
            database.executescript(f"pragma synchronous = off; begin; {SCHEMA} commit;")
            self._tables = Tables(database)

            def scan(log: Log, key: VerifierKey) -> IndexedLog:
                self._logs[log.origin] = IndexedLog(self._tables, log, key)
                return self._logs[log.origin]

            with database:
                self._state = read_state(self._folder, scan)
        return self._state
