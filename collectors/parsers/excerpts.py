"""The bytes that a citation names, with what stands around them."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

from collectors import text
from ledger.events.facts import Citation
from ledger.pointers import escaped

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class Row:
    """A line and its number, or a JSON value and its pointer."""

    place: str
    text: str
    cited: bool


def excerpt(stream: BinaryIO, citation: Citation, context: int = 2) -> list[Row]:
    stream.seek(0)
    if citation.line is None:
        return _beside(json.loads("".join(text.decode(stream))), citation.pointer or "", context)
    first, last = citation.line, citation.last_line or citation.line
    return [
        Row(str(number), _COLOURS.sub("", line).rstrip().replace("\r", " "), first <= number <= last)
        for number, line in islice(text.lines(stream), max(0, first - 1 - context), first + context)
    ]


def _beside(document: Any, pointer: str, context: int) -> list[Row]:
    """The value at a pointer, between its neighbours."""
    if not pointer:
        return [Row("/", json.dumps(document, ensure_ascii=False), True)]
    *steps, last = pointer.split("/")[1:]
    for step in steps:
        document = _children(document)[step]
    children = _children(document)
    at, parent = list(children).index(last), pointer.rpartition("/")[0]
    return [
        Row(f"{parent}/{step}", json.dumps(value, ensure_ascii=False), step == last)
        for step, value in islice(children.items(), max(0, at - context), at + context + 1)
    ]


def _children(node: Any) -> dict[str, Any]:
    pairs = node.items() if isinstance(node, dict) else enumerate(node)
    return {escaped(key): value for key, value in pairs}
