"""Events of users' own kinds. Their bodies are made before the log is locked, and on every core if they are many."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ledger import limits, strict_json
from ledger.errors import InputError
from ledger.events import encoding
from ledger.events.event import USER_KIND
from ledger.write.writer import Writer
from store import progress
from store.cores import in_processes

Encoded = tuple[str, bytes]
"""A kind and a body."""
Line = tuple[int, str]


def encoded(kind: str, content: Mapping[str, object]) -> Encoded:
    """The content lies one level down, where `v` and `salt` are free as keys."""
    if not isinstance(kind, str) or not USER_KIND.fullmatch(kind):
        raise InputError(f"the kind {kind!r} is not `x.` and then 1 to 62 of a-z, 0-9, `.`, `_` and `-`")
    if not isinstance(content, (dict, Mapping)):
        raise InputError(f"the body of a {kind} event must be a JSON object")
    return kind, encoding.encode_body(kind, 1, {"data": dict(content)})


def from_json_lines(lines: Sequence[Line]) -> list[Encoded]:
    """Raises InputError for the first line that is wrong, starting with its number."""
    size, events = limits.EVENTS_PER_SEGMENT, list[Encoded]()
    for part in in_processes(_encoded_lines, [lines[at : at + size] for at in range(0, len(lines), size)]):
        events += part
        progress.advance("events", len(part))
    return events


def append(writer: Writer, events: Iterable[Encoded]) -> list[str]:
    """Commit all or none, and return their ids."""
    with writer.commit() as commit:
        return [commit.add_encoded(kind, (), body) for kind, body in events]


def _encoded_lines(lines: Sequence[Line]) -> list[Encoded]:
    events = []
    for number, line in lines:
        try:
            events.append(encoded(*_kind_and_body(line)))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    return events


def _kind_and_body(line: str) -> tuple[Any, Any]:
    try:
        given = strict_json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at column {error.pos + 1}: {error.msg}") from None
    except ValueError as error:
        raise InputError(str(error)) from None
    if not isinstance(given, dict) or given.keys() != {"kind", "body"}:
        raise InputError('each line must be {"kind": "x.NAME", "body": {...}}, with no other key')
    return given["kind"], given["body"]
