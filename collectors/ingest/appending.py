"""Users' own events, from JSON Lines."""

from typing import BinaryIO

from collectors import text
from ledger.actions import user_events
from ledger.errors import InputError
from ledger.write.writer import Writer


def append(writer: Writer, stream: BinaryIO, name: str) -> int:
    """Commit every line or none, and return how many there were."""
    try:
        lines = [(number, line) for number, line in text.lines(stream) if line.strip()]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    try:
        events = user_events.from_json_lines(lines)
    except InputError as error:
        raise InputError(f"{name} {error}") from None
    return len(user_events.append(writer, events))
