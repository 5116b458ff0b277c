"""Ids, numbers, counts and lists as messages and documents spell them."""

import json
from collections.abc import Sequence

from pydantic import JsonValue

from ledger.limits import MIB


def short(digest: str) -> str:
    """The start of an id. Every command that takes an id accepts it."""
    return digest[:8]


def spell(value: JsonValue) -> str:
    """`5,760`, `0.3` or `'ready'`. A float has 13 digits at most, which leaves out the noise of its arithmetic."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.13g}" if isinstance(value, float) else f"{value:,}"
    return f"'{value}'" if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def mode_in_words(mode: str) -> str:
    """How a run came to be: `launched`, `attached`, or `collected` for one that was made of files."""
    return "collected" if mode == "asserted" else mode


def spell_range(low: JsonValue, high: JsonValue, unknown: str = "?") -> str:
    """`4 to 16`, or one value where the ends are the same."""
    ends = (unknown if end is None else end if isinstance(end, str) else spell(end) for end in (low, high))
    return " to ".join(dict.fromkeys(ends))


def spell_size(size: int) -> str:
    return f"{spell(size / MIB)} MiB"


def spell_duration(seconds: int) -> str:
    """Rounded down, to the largest unit that it has two of."""
    size, unit = next((each for each in ((86_400, "day"), (3600, "hour")) if seconds >= 2 * each[0]), (60, "minute"))
    return count(seconds // size, unit)


def plural(noun: str, number: int) -> str:
    return noun if number == 1 else f"{noun}s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {plural(noun, number)}"


def and_more(number: int) -> str:
    """The end of a list from which so many were left out, which may be none."""
    return f" and {number:,} more" if number > 0 else ""


def first_few(items: Sequence[object], most: int) -> str:
    """`3, 7, 9 and 12 more`."""
    return ", ".join(map(str, items[:most])) + and_more(len(items) - most)
