"""The values that an earlier release quoted in a reason, as in `engine.kv_cache_tokens is 5,760, needs >= 8,192`.

A reason may now round a value, clip it or leave it out, so a quotation is held to the value that gates.json gives.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

from ledger.plan.comparison import is_number
from ledger.pointers import keys_of
from ledger.wording import spell
from projections.documents.capsule.wording import line
from projections.privacy import WITHHELD

_OPERATOR = re.compile(r" (?:[<>=!]=|[<>]|has|lacks) ")
_AFTER_A_VALUE = re.compile(r"$|;|, | \(| in 1 sample| over |…$")
_NEEDS = ", needs"
_RECOGNISED_BY = 80


class _Gate(NamedTuple):
    candidate: str
    opening: str
    """Of its reason, for a document may have no room for all of that."""
    spellings: dict[str, set[str]]
    """By fact."""


class Quotations:
    def __init__(self, gates: Any) -> None:
        """Of a gates.json that this release gives."""
        self._gates = [
            _Gate(label, line(gate["reason"], _RECOGNISED_BY).removesuffix("…"), _spellings(gate))
            for label, candidate in gates.get("candidates", {}).items()
            for gate in candidate["gates"].values()
            if gate["reason"]
        ]

    def are_contradicted(self, place: str, earlier: Any, present: Any) -> bool:
        """Whether the earlier text quotes a value other than that of the gate whose reason now stands there."""
        if not isinstance(earlier, str) or not isinstance(present, str) or " is " not in earlier:
            return False
        earlier, present = _plain(earlier), _plain(present)
        spellings = defaultdict[str, set[str]](set)
        for gate in self._speaking(place, present):
            for name, texts in gate.spellings.items():
                spellings[name] |= texts
        quoted = re.finditer(rf"(?<![\w.-])({'|'.join(map(re.escape, spellings)) or '(?!)'}) is ", earlier)
        changed = (each for each in quoted if f"{earlier[each.start() :].partition(_NEEDS)[0]}{_NEEDS}" not in present)
        return not all(_starts_with_one(earlier[each.end() :], spellings[each[1]]) for each in changed)

    def _speaking(self, place: str, text: str) -> list[_Gate]:
        """Several may have one reason. The place then tells which candidate's it is, if it names one."""
        found = [gate for gate in self._gates if gate.opening in text]
        steps = f"/{'/'.join(keys_of(place))}/"
        return [gate for gate in found if f"/{gate.candidate}/" in steps] or found


def _spellings(gate: Any) -> dict[str, set[str]]:
    found = defaultdict[str, set[str]](set)
    for check in (check for run in _quoted_runs(gate) for check in run["checks"] if "value" in check):
        found[_OPERATOR.split(check["require"])[0]].update(_spelt(check["value"]))
    return found


def _quoted_runs(gate: Any) -> Sequence[Any]:
    """The first that broke a gate that failed, and the last that met one that passed."""
    broke, met = (
        [run for run in gate["runs"] if run["result"] == result and run["counts"]] for result in ("broke", "met")
    )
    quoted: Sequence[Any] = {"failed": broke[:1], "passed": met[-1:]}.get(gate["state"]) or gate["runs"]
    return quoted


def _spelt(value: Any) -> Iterator[str]:
    """A figure had all its digits where thirteen did not tell it from the threshold."""
    yield from (_plain(spell(value)), spell(WITHHELD))
    if is_number(value):
        yield f"{value:,}"


def _plain(text: str) -> str:
    """As an execution profile's documents have it."""
    return line(text, sys.maxsize)


def _starts_with_one(text: str, spellings: Set[str]) -> bool:
    """The document may have clipped the text within the value."""
    clipped = text.removesuffix("…")
    return any(
        (text.startswith(each) and _AFTER_A_VALUE.match(text, len(each)))
        or (clipped != text and each.startswith(clipped))
        for each in spellings
    )
