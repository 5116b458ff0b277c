"""One log in the index: where its verified events lie, kept up with the log as it grows.

No event's content is held. Each is read from the log again and must hash to the id that was verified, and each
topic's rows are tallied apart, so that damage to the index is noticed and cannot hide a failure.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from blake3 import blake3

from ledger import limits
from ledger.disk.log import Batch, Log
from ledger.errors import DamageError
from ledger.events.bodies.base import EVERYONE
from ledger.events.bodies.trust import LogOpened
from ledger.events.event import Event, segment_of
from ledger.tlog.merkle import Frontier
from ledger.tlog.note import Checkpoint, VerifierKey

SCHEMA = """
create table if not exists logs (log primary key, public, note, stamps, end, ledger, founder, key);
create table if not exists segments (log, first, stamp, size, nodes, end, digest, primary key (log, first));
create table if not exists events (log, number, id, kind, offset, primary key (log, number)) without rowid;
create index if not exists events_by_id on events (id);
create table if not exists topics (topic, log, number, primary key (topic, log, number)) without rowid;
create table if not exists tallies (topic, log, number, tally, primary key (topic, log, number)) without rowid;
"""
Row = tuple[int, str, int]


def _weight(event_id: str) -> int:
    return int(event_id[:12], 16)


class Tables:
    """Questions to all logs at once, so that their cost does not grow with the number of logs."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.verified = {log: rest for log, *rest in connection.execute("select * from logs")}
        self.for_everyone = self.about([EVERYONE])

    def about(self, topics: Iterable[str], log: str | None = None) -> dict[str, list[Row]]:
        """By origin. That includes logs which were once indexed here and have gone, as on another branch."""
        rows: dict[str, set[Row]] = defaultdict(set)
        for topic in topics:
            where, values = ("topic = ? and log = ?", [topic, log]) if log else ("topic = ?", [topic])
            query = f"select log, number, id, offset from topics join events using (log, number) where {where}"
            found = self.connection.execute(query, values).fetchall()
            tallies = self.connection.execute(f"select log, tally from tallies where {where}", values)
            owed = Counter[str]()
            for origin, weight in (*((row[0], _weight(row[2])) for row in found), *((o, -n) for o, n in tallies)):
                owed[origin] += weight
            if any(owed.values()):
                raise sqlite3.IntegrityError("rows are lost or changed")
            for origin, number, event_id, offset in found:
                rows[origin].add((number, event_id, offset))
        return {origin: sorted(each) for origin, each in rows.items()}

    def starting_with(self, prefix: str) -> Iterator[tuple[str, Row]]:
        query = "select log, number, id, offset from events indexed by events_by_id where id between ? and ?"
        for origin, number, event_id, offset in self.connection.execute(query, [prefix, f"{prefix}g"]):
            yield origin, (number, event_id, offset)


class IndexedLog:
    def __init__(self, tables: Tables, log: Log, key: VerifierKey) -> None:
        self._connection, self._log, self._name = tables.connection, log, log.origin
        self.opening: tuple[str, str, str] | None = None
        self.end = 0
        self._reached = Frontier()
        """Where `root_at` last stopped. Stamps and bundles ask for one size after another."""
        if self._is_untouched(tables.verified.get(self._name), key):
            self._for_everyone = self.read(tables.for_everyone.get(self._name, ()))
            return
        self.checkpoint = log.checkpoint(key)
        stamps = self._stamps()  # taken first, so that a later change shows
        self._catch_up()
        first = self.page(0, LogOpened.kind, stop=1)
        self.opening = first[0].body.opening if first and isinstance(first[0].body, LogOpened) else None
        row = [self._name, key.public, self.checkpoint.note, stamps, self.end, *(self.opening or [None] * 3)]
        self._connection.execute("insert or replace into logs values (?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._for_everyone = self.read(tables.about([EVERYONE], self._name).get(self._name, ()))

    def _is_untouched(self, verified: Sequence[Any] | None, key: VerifierKey) -> bool:
        """Whether its files are those that were verified under this key, which spares checking the signature."""
        if verified is None:
            return False
        public, note, stamps, end, ledger, founder, opened_with = verified
        if public != key.public or note != self._log.glance("checkpoint", len(note) + 1):
            return False
        self.checkpoint = Checkpoint.verified_before(note)
        self.end, self.opening = end, (ledger, founder, opened_with) if ledger else None
        return bool(stamps == self._stamps())

    def _stamps(self) -> str:
        return " ".join(map(self._stamp, range(0, self.checkpoint.size, limits.EVENTS_PER_SEGMENT)))

    def for_everyone(self) -> Sequence[Event]:
        return self._for_everyone

    def page(self, first: int, kind: str, stop: int | None = None) -> list[Event]:
        """The events of one segment whose kinds match a glob pattern."""
        stop = stop or min(first + limits.EVENTS_PER_SEGMENT, self.checkpoint.size)
        query = "select number, id, offset, kind glob ? from events where log = ? and number >= ? and number < ?"
        rows = self._connection.execute(query, [kind, self._name, first, stop]).fetchall()
        if [row[0] for row in rows] != list(range(first, stop)):
            raise sqlite3.IntegrityError("rows are lost or changed")
        return self.read([row[:3] for row in rows if row[3]])

    def root_at(self, size: int) -> bytes:
        if size == self.checkpoint.size:
            return self.checkpoint.root
        if not segment_of(size) <= self._reached.size <= size:
            self._reached = self._frontier_before(segment_of(size))
        frontier = self._reached
        query = "select id from events where log = ? and number >= ? and number < ? order by number"
        for (event_id,) in self._connection.execute(query, [self._name, frontier.size, size]):
            frontier.append(bytes.fromhex(event_id))
        return frontier.root()

    def _frontier_before(self, first: int) -> Frontier:
        query = "select size, nodes from segments where log = ? and size = ?"
        row = self._connection.execute(query, [self._name, first]).fetchone()
        return Frontier.unpack(*row) if row else Frontier()

    def read(self, rows: Sequence[Row]) -> list[Event]:
        events = [self._log.read_at(number, offset) for number, _, offset in rows]
        for event, (_, verified, _) in zip(events, rows, strict=True):
            if event.id != verified:
                raise DamageError(f"{event.place}: it changed while it was being read")
        return events

    def _stamp(self, first: int) -> str:
        return f"{min(self.checkpoint.size, first + limits.EVENTS_PER_SEGMENT)} {tuple(self._log.stamp(first))}"

    def _digest(self, first: int, end: int) -> str:
        with self._log.segment(first).open("rb") as stream:
            return blake3(stream.read(end)).hexdigest()

    def _catch_up(self) -> None:
        """Keep the segments that are untouched, and the start of one that has only grown. Verify all the rest."""
        frontier, offset, size = Frontier(), 0, self.checkpoint.size
        query = "select first, stamp, size, nodes, end, digest from segments where log = ? order by first"
        for first, stamp, reached, nodes, end, digest in self._connection.execute(query, [self._name]).fetchall():
            if first != frontier.size or reached > size:
                break
            touched = stamp != self._stamp(first)
            if touched and (reached == segment_of(reached) or digest != self._digest(first, end)):
                break
            frontier, offset = Frontier.unpack(reached, nodes), end * (reached != segment_of(reached))
            self.end = end
        self._forget_from(frontier.size)
        firsts = range(segment_of(frontier.size), size, limits.EVENTS_PER_SEGMENT)
        stamps = {first: self._stamp(first) for first in firsts}  # taken first, so that a later change shows
        for batch in self._log.batches(self.checkpoint, frontier, offset):
            self._file(batch)
            self.end = batch.end
            first = segment_of(batch.first)
            row = [
                self._name,
                first,
                stamps[first],
                batch.stop,
                frontier.packed(),
                batch.end,
                self._digest(first, batch.end),
            ]
            self._connection.execute("insert or replace into segments values (?, ?, ?, ?, ?, ?, ?)", row)

    def _forget_from(self, number: int) -> None:
        at = [self._name, number]
        if self._connection.execute("select 1 from events where log = ? and number >= ? limit 1", at).fetchone():
            self._connection.execute("delete from segments where log = ? and size > ?", at)
            for table in ("events", "topics", "tallies"):
                self._connection.execute(f"delete from {table} where log = ? and number >= ?", at)

    def _file(self, batch: Batch) -> None:
        name, tallies = self._name, Counter[str]()
        topics = [(topic, event) for event in batch.events for topic in event.topics()]
        for topic, event in topics:
            tallies[topic] += _weight(event.id)
        ids, kinds = batch.skimmed.leaves.hex(), {event.number: event.kind for event in batch.events}
        rows = (
            (name, batch.first + at, ids[64 * at : 64 * at + 64], kind.decode() or kinds[batch.first + at], offset)
            for at, (kind, offset) in enumerate(zip(batch.skimmed.kinds, batch.skimmed.offsets, strict=False))
        )
        insert = self._connection.executemany
        insert("insert into events values (?, ?, ?, ?, ?)", rows)
        insert("insert into topics values (?, ?, ?)", ((topic, name, event.number) for topic, event in topics))
        insert(
            "insert into tallies values (?, ?, ?, ?)", ((topic, name, batch.first, n) for topic, n in tallies.items())
        )
