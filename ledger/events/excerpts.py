"""What stands at a citation and around it, for `explain` and the report. The caller reads the file."""

import re
from itertools import islice
from typing import Literal, NamedTuple

from pydantic import JsonValue

from ledger.events.facts import Citation, Fact
from ledger.pointers import keys_of

CITATIONS_SHOWN = 3
CONTEXT = 2

Layout = Literal["text", "table", "json-lines", "log"]
"""What the lines of a file are. A table's first line is its header. A file that is cited by pointers is `text`."""


class Row(NamedTuple):
    """A line and its number, or a JSON value and its pointer, as it is shown."""

    place: str
    text: str
    cited: bool


class StoredLine(NamedTuple):
    """Of an engine's log, `text` is the message: the prefixes that may name a host or a pod are gone."""

    text: str
    process: str = ""
    level: str = ""
    clock: str = ""


class Member(NamedTuple):
    keys: list[str]
    value: JsonValue
    cited: bool


def lines_around(citation: Citation, context: int = CONTEXT) -> dict[int, bool]:
    """The numbers of the lines to show, in order, each with whether it is cited. Of a long range, both ends."""
    if citation.line is None:
        return {}
    first, last = citation.line, citation.last_line or citation.line
    numbers = {*range(max(1, first - context), first + context + 1), last}
    return {number: first <= number <= last for number in sorted(numbers)}


def members_around(document: JsonValue, pointer: str, context: int = CONTEXT) -> list[Member]:
    """The value at a pointer, between its neighbours. Raises LookupError if the document has no such value."""
    if not pointer:
        return [Member([], document, True)]
    *steps, last = keys_of(pointer) or [pointer]
    members = _members(document)
    for step in steps:
        members = _members(members[step])
    at = {key: at for at, key in enumerate(members)}[last]
    near = islice(members.items(), max(0, at - context), at + context + 1)
    return [Member([*steps, key], value, key == last) for key, value in near]


def _members(node: JsonValue) -> dict[str, JsonValue]:
    if isinstance(node, list):
        return {str(at): member for at, member in enumerate(node)}
    return node if isinstance(node, dict) else {}


def clipped(row: Row, fact: Fact, room: int, ellipsis: str = "…") -> Row:
    """A config line runs to thousands of characters, so of a cited row the part that states the fact is kept."""
    if len(row.text) <= room:
        return row
    step = room // 3  # in steps, so that facts which stand close together share a row
    start = max(0, (_place_of(fact, row.text) // step - 1) * step) if row.cited else 0
    before = ellipsis if start else ""
    after = ellipsis if len(row.text) > start + room else ""
    return row._replace(text=before + row.text[start : start + room] + after)


def _place_of(fact: Fact, text: str) -> int:
    """Of its name with its value, else of its name as a key, else of its value."""
    name, value = re.escape(fact.name.rpartition(".")[2]), re.escape(str(fact.value)[:100])
    patterns = (
        rf"\b{name}\w{{0,14}}\W{{1,4}}[\w.]{{0,8}}?{value}",
        rf"\b{name}\w{{0,14}}'?[=:]",
        rf"(?<![\w.]){value}(?!\w)",
    )
    return next((found.start() for pattern in patterns if (found := re.search(pattern, text))), 0)
