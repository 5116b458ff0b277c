"""The figures of one level of load, between being found and becoming facts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from collectors.parsers.results import json_values
from collectors.parsers.results.aggregations import AbsentError, Aggregate, Location, Match, is_finite
from collectors.parsers.results.findings import Findings
from ledger.plan.benchmarks import INCOMPLETE

OUTCOMES = ("completed", "failed", INCOMPLETE)
_POWERS_OF_TEN = {"ns": -9, "us": -6, "ms": -3, "s": 0, "sec": 0}


def is_amount(value: object) -> bool:
    return is_finite(value) and 0 <= value < 2**53


def are_amounts(values: list[Any]) -> bool:
    """Whether each is an amount, without a call for each. Only the sum is sure to show a NaN."""
    if not set(map(type, values)) <= {int, float}:
        return False
    return not values or (min(values) >= 0 and max(values) < 2**53 and not math.isnan(sum(values)))


def converted(value: float, unit: object, wanted: str) -> float:
    """The decimal point is moved, so that 0.09 s is 90 ms and no neighbour of it."""
    if unit == wanted:
        return value
    if not isinstance(unit, str) or not {unit, wanted} <= _POWERS_OF_TEN.keys():
        raise AbsentError(f"its unit is {json_values.brief(unit)}, which cannot be turned into {wanted}")
    return float(Decimal(repr(value)).scaleb(_POWERS_OF_TEN[unit] - _POWERS_OF_TEN[wanted]))


@dataclass
class Level:
    findings: Findings
    place: Location = ()
    rounding: Mapping[str, float] = field(default_factory=dict)
    """Of a printed table: by key, how far the true figure may lie from the printed one."""
    found: dict[str, Aggregate] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)

    def at(self, paths: str) -> Match | None:
        """The first of these paths that has a value."""
        for path in paths.split():
            location = (*self.place, *(int(step) if step.isdecimal() else step for step in path.split(".")))
            if (value := json_values.at(self.findings.root, *location)) is not None:
                return Match(location, value)
        return None

    def stated(self, paths: str) -> Any:
        return match.value if (match := self.at(paths)) else None

    def value(self, name: str) -> Any:
        return self.found[name].value if name in self.found else None

    def values(self) -> dict[str, Any]:
        return {name: each.value for name, each in self.found.items()}

    def ended(self) -> float:
        """The requests that have an outcome."""
        return sum(self.value(name) or 0 for name in OUTCOMES)

    def grounds(self, *names: str) -> list[Location]:
        return [location for name in names if name in self.found for location in self.found[name].grounds]

    def give(self, name: str, value: Any, *grounds: Location) -> None:
        self.absent.pop(name, None)
        self.found[name] = Aggregate(value, grounds)

    def omit(self, name: str, reason: str) -> None:
        self.found.pop(name, None)
        self.absent[name] = reason
