"""The cited lines or JSON values in their context, screened."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from pydantic import JsonValue

from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.excerpts import CITATIONS_SHOWN, Row, StoredLine, clipped, lines_around, members_around
from ledger.events.exhibits import Item
from ledger.events.facts import Citation, Fact
from ledger.plan.benchmarks import BENCHMARKS
from ledger.pointers import keys_of
from projections.privacy import WITHHELD
from projections.report.screening import Holder, Screen
from projections.report.stored import Stored

_NEIGHBOUR_CHARACTERS = 180
_CITED_CHARACTERS = 520
_OUR_RECORDS = ("probe", "load", "drift")


class Passages:
    """Of one object, which is read once for all the facts that cite it."""

    def __init__(self, stored: Stored, screen: Screen, ref: ObjectRef, format: str, facts: Sequence[Fact]) -> None:
        self._stored, self._screen, self._ref, self._facts = stored, screen, ref, facts
        self._layout = stored.layout(format)
        self._is_benchmark = format in BENCHMARKS
        self._holder: Holder = "our record" if format in _OUR_RECORDS else "record"
        self._screened: dict[tuple[int, bool], str] = {}

    def of(self, fact: Fact) -> list[Row]:
        try:
            rows = [row for citation in fact.citations[:CITATIONS_SHOWN] for row in self._rows(citation, fact)]
        except (InputError, LookupError, ValueError):
            return []
        cited = {row.place: row for row in rows if row.cited}
        merged = list({row.place: cited.get(row.place, row) for row in rows}.values())
        return sorted(merged, key=lambda row: int(row.place)) if all(row.place.isdecimal() for row in rows) else merged

    def of_item(self, item: Item) -> Row:
        place = str(item.place.line) if item.place.line else self._pointer(keys_of(item.place.pointer or ""))
        return Row(place, item.text(lambda value: self._screen.value(value, 3, holder=self._holder)), True)

    def clock(self, fact: Fact) -> str:
        """When the engine wrote the line, by its own clock."""
        line = self._lines.get(fact.citations[0].line or 0)
        return line.clock if line else ""

    @cached_property
    def _lines(self) -> Mapping[int, StoredLine]:
        wanted = {n for fact in self._facts for each in fact.citations[:CITATIONS_SHOWN] for n in self._around(each)}
        try:
            return self._stored.lines(self._ref, wanted, self._layout == "log") if wanted else {}
        except InputError:
            return {}

    @cached_property
    def _document(self) -> JsonValue:
        return self._stored.document(self._ref)

    def _around(self, citation: Citation) -> dict[int, bool]:
        """A table's rows need its header."""
        lines = lines_around(citation)
        return {1: False, **lines} if lines and self._layout == "table" else lines

    def _rows(self, citation: Citation, fact: Fact) -> list[Row]:
        if citation.line is None:
            return self._members(self._document, citation.pointer or "")
        if self._is_benchmark and citation.pointer:  # a whole result on one line, between those of other runs
            return self._members(json.loads(self._lines[citation.line].text.lstrip("\ufeff")), citation.pointer)
        lines = self._around(citation).items()
        rows = (Row(str(n), self._line(n, cited), cited) for n, cited in lines if n in self._lines)
        return [clipped(row, fact, _CITED_CHARACTERS if row.cited else _NEIGHBOUR_CHARACTERS) for row in rows]

    def _members(self, document: JsonValue, pointer: str) -> list[Row]:
        return [self._member(keys, value, cited) for keys, value, cited in members_around(document, pointer)]

    def _member(self, keys: Sequence[str], value: JsonValue, cited: bool) -> Row:
        """What lies in a list is taken for a record."""
        holder = self._holder if any(map(str.isdecimal, keys)) else "settings"
        return Row(self._pointer(keys), self._screen.value(value, key=keys[-1] if keys else "", holder=holder), cited)

    def _pointer(self, keys: Sequence[str]) -> str:
        return "/" + "/".join(map(self._screen.key, keys))

    def _line(self, number: int, cited: bool) -> str:
        if (number, cited) not in self._screened:
            self._screened[number, cited] = self._screen_line(self._lines[number], cited)
        return self._screened[number, cited]

    def _screen_line(self, line: StoredLine, cited: bool) -> str:
        match self._layout:
            case "log":
                return self._screen.log_line(line, cited)
            case "text" | "table":
                return self._screen.text(line.text)
            case "json-lines":
                with suppress(ValueError, RecursionError):
                    return self._screen.value(json.loads(line.text), holder=self._holder)
                if self._is_benchmark and cited:  # a row of a printed table; its neighbours may be anyone's
                    return self._screen.text(line.text)
        return WITHHELD
