"""What opens when a value is chosen: its gates, facts, signed events and cited lines.

The page carries each of these once, as JSON, and its script lays a chain out. A link's fragment is the chain's key.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic import JsonValue

from ledger.errors import InputError
from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.runs import FactsObserved
from ledger.events.event import Event
from ledger.events.excerpts import CITATIONS_SHOWN, Row
from ledger.events.exhibits import Exhibit
from ledger.plan.comparison import is_number
from ledger.rounding import Number, figure
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import Observed
from ledger.wording import short, spell
from projections import privacy
from projections.documents.faults import Fault, faults
from projections.judge.gates import GateState
from projections.judge.trace import Cited
from projections.report.passages import Passages
from projections.report.public import public_texts
from projections.report.screening import Screen
from projections.report.stored import Stored

_GOES_ON = re.compile(r"(?:validation errors? for \w+|:)$")
"""The end of a line that only announces an error, whose cause is on the next."""


class Value(NamedTuple):
    text: str
    basis: str
    chain: str


class Failure(NamedTuple):
    summary: str
    """Such as `12 of 30 counted; these were not`. Empty where the rows speak for themselves."""
    rows: list[Row]


class Chains:
    def __init__(self, history: History, stored: Stored) -> None:
        self._history, self._stored = history, stored
        self.screen = Screen(public_texts(history))
        self._readings: dict[tuple[ObjectRef, str], dict[str, FactsObserved]] = defaultdict(dict)
        """By object and parser, and then by event: each start of a log is a reading of its own."""
        for each in (each for run in history.runs.values() for each in (*run.evidence.values(), *run.superseded)):
            self._readings[each.body.file.object, each.body.parser.name][each.id] = each.body
        self._passages: dict[str, Passages] = {}
        self._workings: dict[tuple[str, str], Mapping[str, Exhibit]] = {}
        self._facts: dict[tuple[str, str, str], str] = {}
        self._chains: dict[str, dict[str, Any]] = {}
        self._events: dict[str, dict[str, Any]] = {}
        self._sources: dict[tuple[str, str], dict[str, Any]] = {}
        self._rows: dict[Row, int] = {}

    def data(self) -> dict[str, Any]:
        logs = dict(sorted(self._history.state.trust.logs.items()))
        return {
            "chains": self._chains,
            "events": [*self._events.values()],
            "sources": [*self._sources.values()],
            "rows": [*self._rows],
            "keys": {origin: str(log.key) for origin, log in logs.items()},
            "writers": {origin: log.label for origin, log in logs.items()},
        }

    def claim(self, title: str, events: Iterable[Event], facts: Iterable[str] = (), **more: Any) -> str:
        """Anything but a fact: a verdict, a gate, a decision, what the plan declares."""
        key = f"c{len(self._chains)}"
        listed = {"events": [*dict.fromkeys(map(self._event, events))], "facts": [*dict.fromkeys(facts)]}
        self._chains[key] = {"title": title, **{name: each for name, each in (listed | more).items() if each}}
        return key

    def declared(self, name: str, text: str, event: Event) -> Value:
        if (found := (event.id, name, text)) not in self._facts:
            self._facts[found] = self.claim(f"{name} = {text}", [event], basis="declared")
        return Value(text, "declared", self._facts[found])

    def fact(self, seen: Observed | Cited, declared: JsonValue = None, against: Iterable[Number] = ()) -> Value:
        """A figure is rounded as far as it keeps its order with `declared` and `against`. Its chain has it exactly."""
        declared = self.screen.declared(declared)
        value = privacy.published(seen, declared) if isinstance(seen, Observed) else seen.fact.value
        if value == privacy.WITHHELD:
            value = self.screen.fact(seen.fact.name, seen.fact.value)
        text = shown(value)
        if (found := (seen.event.id + seen.file.object.blake3, seen.fact.name, text)) not in self._facts:
            self._facts[found] = key = f"f{len(self._chains)}"
            self._chains[key] = {"title": f"{seen.fact.name} = {text}", "source": self._source(seen)}
            self._show(key, seen, self._working(seen))
        if is_number(value):
            text = figure(value, seen.fact.name, [*against, *([declared] if is_number(declared) else [])])
        return Value(text, seen.basis, self._facts[found])

    def failure(self, gate: GateState) -> Failure:
        """What to quote of a gate that failed. From here on, each fact that broke it opens what shows that."""
        found = [(fault, self._exhibited(fault)) for fault in faults(gate)]
        if gate.state != "failed" or not found:
            return Failure("", [])
        first = [(fault, shown) for fault, shown in found if fault.check is found[0][0].check]
        if exhibited := next((shown for _, shown in first if shown), None):
            return exhibited
        is_caused = first[0][0].seen.fact.name == "engine.failure"
        quoted = [row for fault, _ in first[: 1 if is_caused else 2] for row in self._quoted(fault.seen)]
        return Failure("", [*dict.fromkeys(quoted)][:2])

    def decides(self, gate: str, facts: Iterable[str]) -> None:
        for fact in dict.fromkeys(facts):
            self._chains[fact].setdefault("gates", []).append(gate)

    def rows(self, seen: Observed | Cited) -> list[Row]:
        return [] if self.is_erased(seen.file) else self._passages_of(seen).of(seen.fact)

    def clock(self, seen: Observed) -> str:
        return "" if self.is_erased(seen.file) else self._passages_of(seen).clock(seen.fact)

    def revision(self, event: str) -> Revision | None:
        return self._history.revisions.get(event)

    def is_erased(self, file: File) -> bool:
        return file.object in self._history.state.erased_objects

    def _exhibited(self, fault: Fault) -> Failure | None:
        seen, exhibit = fault.seen, self._exhibit(fault)
        if not exhibit:
            return None
        rows = self._show(self.fact(seen).chain, seen, exhibit)
        return Failure(exhibit.summary, self._quoted(seen) if exhibit.items is None else rows)

    def _show(self, key: str, seen: Observed | Cited, exhibit: Exhibit | None) -> list[Row]:
        """The chain opens the exhibit's records, which are returned, or without any, what the fact cites."""
        chain, rows, more = self._chains[key], [], len(seen.fact.citations) - CITATIONS_SHOWN
        if exhibit:
            chain["summary"] = exhibit.summary
            if exhibit.items:
                rows, more = [*map(self._passages_of(seen).of_item, exhibit.items)], exhibit.more
        chain.pop("more", None)
        chain |= {"rows": self._numbered(rows or self.rows(seen)), **({"more": more} if more > 0 else {})}
        return rows

    def _working(self, seen: Observed | Cited) -> Exhibit | None:
        if not isinstance(seen, Observed) or self.is_erased(seen.file):
            return None
        if (key := (seen.event.id, seen.file.object.blake3)) not in self._workings:
            self._workings[key] = {}
            with suppress(InputError):
                self._workings[key] = self._stored.workings(seen.evidence.body)
        return self._workings[key].get(seen.fact.name)

    def _exhibit(self, fault: Fault) -> Exhibit | None:
        with suppress(InputError):
            return None if self.is_erased(fault.seen.file) else self._stored.exhibit(fault.question)
        return None

    def _quoted(self, seen: Observed) -> list[Row]:
        """The ends of all the records that a figure sums up show nothing of it."""
        is_sum = seen.evidence.body.role != "log" and any(each.last_line for each in seen.fact.citations)
        rows = [] if is_sum else self.rows(seen)
        goes_on = [after for row, after in pairwise(rows) if row.cited and _GOES_ON.search(row.text)]
        return [row for row in rows if row.cited or (row in goes_on and seen.evidence.body.role == "log")]

    def _numbered(self, rows: Iterable[Row]) -> list[int]:
        return [self._rows.setdefault(row, len(self._rows)) for row in rows]

    def _passages_of(self, seen: Observed | Cited) -> Passages:
        if not isinstance(seen, Observed):
            readers = (each.body for run in self._history.runs.values() for each in run.evidence.values())
            format = next((body.parser.name for body in readers if body.file.object == seen.file.object), "json")
            return Passages(self._stored, self.screen, seen.file.object, format, [seen.fact])
        body = seen.evidence.body
        if seen.event.id not in self._passages:
            readings = self._readings[body.file.object, body.parser.name] | {seen.event.id: body}
            unread = {event: each for event, each in readings.items() if event not in self._passages}
            facts = [fact for each in unread.values() for fact in each.facts]
            passages = Passages(self._stored, self.screen, body.file.object, body.parser.name, facts)
            self._passages |= dict.fromkeys(unread, passages)
        return self._passages[seen.event.id]

    def _event(self, event: Event) -> int:
        described = {"id": event.id, "kind": event.kind, "time": event.time, "log": event.log, "index": event.number}
        return int(self._events.setdefault(event.id, {"at": len(self._events), **described})["at"])

    def _source(self, seen: Observed | Cited) -> int:
        """A file's name is left out, for people name files after their machines."""
        source = {
            "at": len(self._sources),
            "basis": seen.basis,
            "event": self._event(seen.event),
            "object": str(seen.file.object),
            "erased": self.is_erased(seen.file),
        }
        if isinstance(seen, Observed):
            body, run = seen.evidence.body, self._history.runs[seen.evidence.body.run]
            source |= {"role": body.role, "parser": f"{body.parser.name} {body.parser.version}"}
            source |= {"run": short(run.id), "mode": run.mode, "retracted": bool(run.retracted)}
        at = self._sources.setdefault((seen.event.id, seen.file.object.blake3), source)["at"]
        assert isinstance(at, int)
        return at


def shown(value: JsonValue) -> str:
    text = value if isinstance(value, str) and value else spell(value)
    return text if len(text) <= 200 else text[:200] + "…"
