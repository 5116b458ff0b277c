"""Users' own events, from JSON Lines."""

import json
from typing import Any, BinaryIO

from collectors import text
from ledger import strict_json
from ledger.errors import InputError
from ledger.writer import Writer


def append(writer: Writer, stream: BinaryIO, name: str) -> int:
    """Commit every line or none, and return how many there were."""
    try:
        # All is read before the log is locked, because the other end of a pipe may be slow.
        lines = [(number, line) for number, line in text.lines(stream) if line.strip()]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    with writer.commit() as commit:
        for number, line in lines:
            try:
                commit.add_users(*_kind_and_body(line))
            except InputError as error:
                raise InputError(f"{name} line {number}: {error}") from None
    return len(lines)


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
