"""Which levels a load probe tries, how far that can go, and the words in its facts.

The probe follows `next_step`, and the reader of its record replays it.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from itertools import pairwise
from typing import Literal, NamedTuple

from ledger.plan.probes import Load
from ledger.statistics import Outcome

Purpose = Literal["listed", "search", "confirm"]

CAPACITY = "capacity"
CONFIRMATIONS = 5
PERCENTILES = (50, 90, 95, 99)
_RATE_STEP = 1.05  # a search for a rate ends when its two sides are this near
_LEAST_RAMP = 256


class Caveat(StrEnum):
    """Why some of a level's figures decide no gate."""

    CLIENT_LIMIT = "client_limit"
    CUT_OFF = "cut_off"
    STOPPED_EARLY = "stopped_early"
    TOO_SHORT = "too_short"
    BACKLOG = "backlog"
    STARVED = "starved"
    NOT_STREAMED = "not_streamed"


class Step(NamedTuple):
    level: float
    purpose: Purpose


def spell_level(level: float) -> str:
    return format(Decimal(repr(level)).normalize(), "f")


def level_name(probe: Load, level: float) -> str:
    """`c4` for a concurrency, and `r2_5` for the rate 2.5."""
    return probe.axis[0] + spell_level(level).replace(".", "_")


def level_of(probe: Load, role: str, fact: str) -> str:
    """The start of a load fact's name: `load.c4`, `load.capacity`, or `load` for a total."""
    part = fact.removeprefix(f"{role}.").partition(".")[0]
    return f"{role}.{part}" if part == CAPACITY or (part[0] == probe.axis[0] and part[1:2].isdigit()) else role


def next_step(probe: Load, tried: Sequence[tuple[Step, Outcome]]) -> Step | None:
    """A search doubles until a level is missed, bisects above the highest that was met, and confirms what it found.

    Where the confirmation fails it bisects once more, and after that only falls back on levels that it has met.
    """
    outcomes = {step.level: outcome for step, outcome in tried}
    if not probe.is_search:
        return next((Step(level, "listed") for level in probe.levels if level not in outcomes), None)
    if "missed" not in outcomes.values() and (untried := [each for each in doublings(probe) if each not in outcomes]):
        return Step(untried[0], "search")
    best, confirmations = capacity(outcomes), [outcome for step, outcome in tried if step.purpose == "confirm"]
    if not best or "met" in confirmations or len(confirmations) == CONFIRMATIONS:
        return None
    above = min((level for level in outcomes if level > best), default=best)
    middle = _between(probe, best, above) if len(confirmations) < 2 else None
    return Step(middle, "search") if middle else Step(best, "confirm")


def capacity(outcomes: Mapping[float, Outcome]) -> float | None:
    """The highest level that was met with none below it missed. 0 if the lowest was missed."""
    best = None
    for at, level in enumerate(sorted(outcomes)):
        if outcomes[level] == "missed":
            return best if at else 0
        best = level if outcomes[level] == "met" else best
    return best


def most_capacity(probe: Load, outcomes: Mapping[float, Outcome]) -> float:
    """What it would be if all that is undecided were met. A search leaves untried what lies above such a level."""
    missed = min((level for level, outcome in outcomes.items() if outcome == "missed"), default=None)
    if missed is None:
        return probe.levels[-1]
    below = max((level for level in outcomes if level < missed), default=0)
    while probe.is_search and below and (middle := _between(probe, below, missed)):
        below = middle
    return below


def doublings(probe: Load) -> list[float]:
    levels = probe.levels[:1]
    while levels[-1] < probe.levels[-1]:
        levels.append(min(2 * levels[-1], probe.levels[-1]))
    return levels


def most_steps(probe: Load) -> int:
    if not probe.is_search:
        return len(probe.levels)

    def bisections(low: float, high: float) -> int:
        middle = _between(probe, low, high)
        return 1 + max(bisections(low, middle), bisections(middle, high)) if middle else 0

    ladder = doublings(probe)
    deepest = max((bisections(*pair) for pair in pairwise(ladder)), default=0)
    return len(ladder) + 2 * deepest + CONFIRMATIONS


def ramp_requests(probe: Load) -> int:
    """In a rate test, the most arrivals before the measured ones, and again after them."""
    return max(probe.requests, probe.warmup, _LEAST_RAMP)


def most_requests(probe: Load) -> int:
    """In all, with those that are not measured."""
    levels = [probe.levels[-1]] * most_steps(probe) if probe.is_search else probe.levels
    if probe.axis == "rate":
        return len(levels) * (1 + probe.requests + 2 * ramp_requests(probe))
    return sum(max(int(level), probe.warmup) + probe.requests + int(level) for level in levels)


def _between(probe: Load, low: float, high: float) -> float | None:
    if probe.axis == "concurrency":
        return (low + high) // 2 if high - low > 1 else None
    return float(f"{(low + high) / 2:.3g}") if high > low * _RATE_STEP else None
