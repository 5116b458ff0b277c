"""The cited lines or JSON values in their context, screened."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from pydantic import JsonValue

from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.facts import Citation, Fact
from ledger.pointers import keys_of
from projections.privacy import WITHHELD
from projections.report.screening import Screen
from projections.report.stored import LOG_FORMATS, Stored, StoredLine

CITATIONS_SHOWN = 3
_CONTEXT = 2
_NEIGHBOUR_CHARACTERS = 180
_CITED_CHARACTERS = 520
_TABLES = ("nvidia-smi", "host-samples")
_JSON_LINES = ("jsonl", "probe")


class Row(NamedTuple):
    place: str
    text: str
    cited: bool


class Passages:
    """Of one object, which is read once for all the facts that cite it."""

    def __init__(self, stored: Stored, screen: Screen, ref: ObjectRef, format: str, facts: Sequence[Fact]) -> None:
        self._stored, self._screen, self._ref, self._format, self._facts = stored, screen, ref, format, facts
        self._screened: dict[tuple[int, bool], str] = {}

    def of(self, fact: Fact) -> list[Row]:
        try:
            rows = [row for citation in fact.citations[:CITATIONS_SHOWN] for row in self._rows(citation, fact)]
        except (InputError, LookupError):
            return []
        cited = {row.place: row for row in rows if row.cited}
        merged = list({row.place: cited.get(row.place, row) for row in rows}.values())
        return sorted(merged, key=lambda row: int(row.place)) if all(row.place.isdecimal() for row in rows) else merged

    def clock(self, fact: Fact) -> str:
        """When the engine wrote the line, by its own clock."""
        line = self._lines.get(fact.citations[0].line or 0)
        return line.clock if line else ""

    @cached_property
    def _lines(self) -> Mapping[int, StoredLine]:
        wanted = {n for fact in self._facts for each in fact.citations[:CITATIONS_SHOWN] for n in self._around(each)}
        try:
            return self._stored.lines(self._ref, wanted, self._format in LOG_FORMATS) if wanted else {}
        except InputError:
            return {}

    @cached_property
    def _document(self) -> JsonValue:
        return self._stored.document(self._ref)

    def _around(self, citation: Citation) -> list[int]:
        """Of a long range, both ends. A table's rows need its header."""
        if citation.line is None:
            return []
        lines = {*range(max(1, citation.line - _CONTEXT), citation.line + _CONTEXT + 1), citation.last_line}
        return sorted(filter(None, lines | {1 if self._format in _TABLES else None}))

    def _rows(self, citation: Citation, fact: Fact) -> list[Row]:
        if citation.line is None:
            return self._beside(citation.pointer or "")
        cited = range(citation.line, (citation.last_line or citation.line) + 1)
        return [
            Row(str(number), _clipped(self._line(number, number in cited), fact, number in cited), number in cited)
            for number in self._around(citation)
            if number in self._lines
        ]

    def _line(self, number: int, cited: bool) -> str:
        if (number, cited) not in self._screened:
            self._screened[number, cited] = self._screen_line(self._lines[number], cited)
        return self._screened[number, cited]

    def _screen_line(self, line: StoredLine, cited: bool) -> str:
        if self._format in LOG_FORMATS:
            return self._screen.log_line(line, cited)
        if self._format not in _JSON_LINES:
            return self._screen.text(line.text)
        try:
            return self._screen.value(json.loads(line.text))
        except (ValueError, RecursionError):
            return WITHHELD

    def _beside(self, pointer: str) -> list[Row]:
        if not pointer:
            return [Row("/", self._screen.value(self._document), True)]
        *steps, last = keys_of(pointer)
        members = _members(self._document)
        for step in steps:
            members = _members(members[step])
        at = {key: at for at, key in enumerate(members)}[last]
        return [
            Row("".join(f"/{self._screen.name(s)}" for s in (*steps, key)), self._screen.value(value), key == last)
            for key, value in islice(members.items(), max(0, at - _CONTEXT), at + _CONTEXT + 1)
        ]


def _members(node: JsonValue) -> dict[str, JsonValue]:
    if isinstance(node, list):
        return {str(at): member for at, member in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _clipped(text: str, fact: Fact, cited: bool) -> str:
    """A config line runs to thousands of characters, so the part that names the fact, or has its value, is shown."""
    room, start = _CITED_CHARACTERS if cited else _NEIGHBOUR_CHARACTERS, 0
    if cited and len(text) > room:
        name, value = re.escape(fact.name.rpartition(".")[2]), re.escape(str(fact.value)[:100])
        found = re.search(rf"\b{name}\w{{0,14}}'?[=:]", text) or re.search(rf"(?<![\w.]){value}(?!\w)", text)
        start = max(0, found.start() // 200 * 200 - 100) if found else 0  # in steps, so that facts share their rows
    return "…" * bool(start) + text[start : start + room] + "…" * (len(text) > start + room)
