"""What an operation has to tell besides its result. The command prints it, and the Python interface logs it."""

import re
from typing import NamedTuple, Protocol

from ledger.wording import first_few, plural

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class Notify(Protocol):
    """Hears of a thing while the operation is under way."""

    def __call__(self, text: str, label: str = "warning") -> None: ...


class Note(NamedTuple):
    """Comes back with a result, so that it can be told after it."""

    text: str
    label: str = "warning"


def plain(text: object) -> str:
    """Text from evidence stays text: it can neither move the cursor nor start a line of its own."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\t", " "))


def masked_on(lines: list[int]) -> str:
    return f"credentials were masked on {plural('line', len(lines))} {first_few(lines, 8)}"
