"""A disposable SQLite index that says where verified events lie, so that a question about one candidate is quick.

It holds no event's content. Each event is read from its log again and must hash to the id that was verified, and each
topic's rows are counted twice over, so a damaged index is rebuilt and cannot hide a failure.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from sqlite_utils import Database

from ledger import limits
from ledger.bodies import KINDS
from ledger.bodies.base import EVERYONE
from ledger.errors import DamageError, InputError
from ledger.event import Event
from ledger.folder import LedgerFolder, hex_prefix
from ledger.history import History
from ledger.home import PRIVATE_FOLDER, Home
from ledger.log import Located
from ledger.merkle import Frontier
from store import durable

_SCHEMA = """
create table if not exists segments (first integer primary key, stamp text, size integer, nodes text);
create table if not exists events (number integer primary key, id text, kind text, offset integer);
create index if not exists events_by_id on events (id);
create table if not exists topics (topic text, number integer, primary key (topic, number)) without rowid;
create table if not exists tallies (topic text, number integer, rows integer, primary key (topic, number));
"""

T = TypeVar("T")
Row = tuple[int, str, int]


def _topics(event: Event) -> set[str]:
    if event.is_opaque and not event.subjects:
        return {EVERYONE}
    return {*event.subjects, *(event.body.topics() if event.body else ())}


@contextmanager
def open_index(folder: LedgerFolder, home: Home) -> Iterator["Index"]:
    """The index as of the log's present checkpoint. Where the home cannot be written, it is built in memory."""
    # What is filed under a topic depends on which kinds a release can read.
    identity = [str(folder.path.resolve()), str(folder.owner), _SCHEMA, [(k, b.version) for k, b in KINDS.items()]]
    name = sha256(ascii(identity).encode()).hexdigest()[:32]
    path: Path | None = home.path / "index" / f"{name}.sqlite"
    with ExitStack() as stack:
        try:
            durable.make_folder(home.path, PRIVATE_FOLDER)
            durable.make_folder(home.path / "index", PRIVATE_FOLDER)
            stack.enter_context(durable.locked(home.lock_path(name)))
        except OSError:
            path = None
        index = Index(folder, path)
        stack.callback(index.close)
        yield index


def listing(folder: LedgerFolder, home: Home, kind: str = "*", candidate: str | None = None) -> Iterator[Event]:
    """The events committed so far. No lock is held while the caller has one, however long that takes."""
    after, size = -1, folder.log.checkpoint(folder.owner).size
    while True:
        with open_index(folder, home) as index:
            page = [event for event in index.page(after, kind, candidate) if event.number < size]
        if not page:
            return
        yield from page
        after = page[-1].number


class Index:
    def __init__(self, folder: LedgerFolder, path: Path | None) -> None:
        self._log = folder.log
        self.checkpoint = self._log.checkpoint(folder.owner)
        self._path = path
        self._database: Database | None = None

    def history(self, candidates: Iterable[str] = ()) -> History:
        """Every plan, and all about these candidate ids."""
        return History(self.about({EVERYONE, *candidates}), [self.checkpoint])

    def about(self, topics: Iterable[str]) -> list[Event]:
        """The events that have one of these among their subjects or topics."""
        wanted = set(topics)
        return self._ask(lambda: self._read(sorted({row for topic in wanted for row in self._rows_about(topic)})))

    def event(self, text: str, of: str = "an event") -> Event:
        """The one with this id or unique prefix."""
        prefix = hex_prefix(text, of)
        query = "select number, id, offset from events where id between ? and ? limit 2"
        found = self._ask(lambda: self._read(self._query(query, prefix, f"{prefix}g")))
        if len(found) != 1:
            raise InputError(
                f"several ids start with {text}: give more digits" if found else f"no event has the id {text}"
            )
        return found[0]

    def page(self, after: int, kind: str, candidate: str | None) -> list[Event]:
        """The next events past an index, of the kinds that match a glob pattern."""
        query = (
            "select number, id, offset from events where number > ? and kind glob ? and "
            "(? is null or number in (select number from topics where topic = ?)) order by number limit 1000"
        )
        return self._ask(lambda: self._read(self._query(query, after, kind, candidate, candidate)))

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _ask(self, question: Callable[[], T]) -> T:
        """On any fault the index is suspected first. A fault that an index built afresh shows too is the log's."""
        try:
            return question()
        except (sqlite3.Error, DamageError, ValueError, TypeError, OSError):
            self.close()
            if self._path:
                durable.discard(self._path)
        try:
            return question()
        except sqlite3.Error:
            self.close()
            self._path = None
        return question()

    def _query(self, query: str, *values: object) -> list[Any]:
        if self._database is None:
            self._database = Database(sqlite3.connect(self._path or ":memory:"), execute_plugins=False)
            self._database.executescript(f"pragma synchronous = off; {_SCHEMA}")
            with self._database.conn:
                self._catch_up(self._database.conn)
        return self._database.execute(query, values).fetchall()

    def _rows_about(self, topic: str) -> list[Row]:
        rows = self._query("select number, id, offset from topics join events using (number) where topic = ?", topic)
        [(tally,)] = self._query("select total(rows) from tallies where topic = ?", topic)
        if len(rows) != tally:
            raise sqlite3.IntegrityError("rows are lost")
        return rows

    def _read(self, rows: Sequence[Row]) -> list[Event]:
        events = [self._log.read_at(number, offset) for number, _, offset in rows]
        for event, (number, verified, _) in zip(events, rows, strict=True):
            if event.id != verified:
                raise DamageError(f"{self._log.place(number)}: it changed while it was being read")
        return events

    def _catch_up(self, connection: sqlite3.Connection) -> None:
        """Keep the segments that are untouched, and verify the log from the first that is not."""
        size, step = self.checkpoint.size, limits.EVENTS_PER_SEGMENT
        stamps = {first: f"{min(size, first + step)} {self._log.stamp(first)}" for first in range(0, size, step)}
        frontier = Frontier()
        for first, stamp, end, nodes in connection.execute("select * from segments order by first").fetchall():
            if first != frontier.size or stamp != stamps.get(first):
                break
            frontier = Frontier.unpack(end, nodes)
        if connection.execute("select 1 from events where number >= ? limit 1", [frontier.size]).fetchone():
            connection.execute("delete from segments where first >= ?", [frontier.size])
            for table in ("events", "topics", "tallies"):
                connection.execute(f"delete from {table} where number >= ?", [frontier.size])
        events = self._log.read(self.checkpoint, frontier)
        while segment := list(islice(events, step)):
            first = segment[0].event.number
            _file(connection, first, segment)
            connection.execute(
                "insert into segments values (?, ?, ?, ?)", [first, stamps[first], frontier.size, frontier.packed()]
            )


def _file(connection: sqlite3.Connection, first: int, segment: list[Located]) -> None:
    topics = [(topic, event.number) for event, _, _ in segment for topic in _topics(event)]
    tallies = Counter(topic for topic, _ in topics)
    connection.executemany(
        "insert into events values (?, ?, ?, ?)", ((e.number, e.id, e.kind, at) for e, at, _ in segment)
    )
    connection.executemany("insert into topics values (?, ?)", topics)
    connection.executemany("insert into tallies values (?, ?, ?)", ((t, first, rows) for t, rows in tallies.items()))
