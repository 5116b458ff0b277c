"""Comparisons that a probe's figure cannot decide, whatever its value: too few trials, or a level of load in doubt."""

from collections.abc import Callable
from functools import partial

from pydantic import JsonValue

from ledger.plan.comparison import Comparison, is_number
from ledger.plan.load import CAPACITY, Caveat, level_name
from ledger.plan.plan import Plan
from ledger.plan.probes import Load
from ledger.statistics import as_written, thresholds, trials_needed
from ledger.wording import spell
from projections.judge.reason_codes import Code, Reason

Values = Callable[[str], JsonValue]
"""A run's facts by name, with None for one that it lacks."""
_MightHold = Callable[[JsonValue], bool]

_NOISE = ("client.", "host.", "planned", "caveat", "levels")
_OF_A_STEADY_LOAD = ("ttft_ms.", "tpot_ms.", "e2e_ms.", "slo", "within_slo", "goodput_per_s")
_CODES: dict[str, Code] = {
    Caveat.CLIENT_LIMIT: Code.CLIENT_WAS_THE_LIMIT,
    Caveat.CUT_OFF: Code.LOAD_CUT_OFF,
    Caveat.STOPPED_EARLY: Code.LEVEL_STOPPED_EARLY,
    Caveat.TOO_SHORT: Code.LEVEL_TOO_SHORT,
    Caveat.BACKLOG: Code.BACKLOG_GREW,
}


def why_undecided(plan: Plan, value: Values, comparison: Comparison, holds: bool | None) -> Reason | None:
    for fact in comparison.facts:
        role, might_hold = plan.role_of(fact), partial(_might_hold, comparison, value, fact)
        if role in plan.load_probes and (why := _of_load(plan.load_probes[role], role, fact, value, holds, might_hold)):
            return why
        is_bound = role in plan.probes and fact.endswith(".pass_rate_low")
        if is_bound and holds is False and might_hold(high := value(fact.removesuffix("low") + "high")):
            return Reason(Code.RATE_UNDECIDED, (fact,), found=spell(value(fact)), needed=spell(high))
    return None


def level_of(probe: Load, role: str, fact: str) -> str:
    """The start of a load fact's name: `load.c4`, `load.capacity`, or `load` for a total."""
    part = fact.removeprefix(f"{role}.").partition(".")[0]
    return f"{role}.{part}" if part == CAPACITY or (part[0] == probe.axis[0] and part[1:2].isdigit()) else role


def of_a_level(probe: Load, level: str, value: Values) -> Reason | None:
    """Why it has no outcome, or its figures pass nothing."""
    if caveat := value(f"{level}.caveat"):
        return Reason(_CODES.get(str(caveat), Code.LOAD_CUT_OFF), (level,))
    within = value(f"{level}.within_slo")
    if not probe.slo or value(f"{level}.slo") != "undecided" or not is_number(within):
        return None
    share = as_written(probe.slo.share)
    if (allowed := thresholds(probe.requests, share).met_up_to) < 0:
        return Reason(Code.TOO_FEW_REQUESTS, (level,), found=probe.requests, needed=f"{trials_needed(share):,}")
    return Reason(Code.SLO_UNDECIDED, (level,), found=f"{probe.requests - within:,}", needed=f"{allowed:,}")


def _of_load(
    probe: Load, role: str, fact: str, value: Values, holds: bool | None, might_hold: _MightHold
) -> Reason | None:
    level = level_of(probe, role, fact)
    name, caveat = fact.removeprefix(f"{level}."), value(f"{level}.caveat")
    if level == f"{role}.{CAPACITY}":
        return _of_the_capacity(probe, role, name, value, holds, might_hold)
    if name == "slo":
        return of_a_level(probe, level, value) if value(fact) == "undecided" else None
    if not caveat or name.startswith(_NOISE) or (holds is False and caveat != Caveat.CLIENT_LIMIT):
        return None
    is_flattered = caveat not in (Caveat.TOO_SHORT, Caveat.BACKLOG) or name.startswith(_OF_A_STEADY_LOAD)
    return of_a_level(probe, level, value) if is_flattered else None


def _of_the_capacity(
    probe: Load, role: str, name: str, value: Values, holds: bool | None, might_hold: _MightHold
) -> Reason | None:
    """A gate is not broken while a higher level that was undecided might meet it."""

    def levels(fact: str) -> list[tuple[float, str]]:
        listed = value(f"{role}.{fact}")
        numbers = filter(is_number, listed if isinstance(listed, list) else [])
        return [(each, f"{role}.{level_name(probe, each)}") for each in numbers]

    if value(f"{role}.{CAPACITY}.{probe.axis}") is None:
        doubts = (of_a_level(probe, level, value) for level in (role, *(each for _, each in levels("levels"))))
        cause = next(filter(None, doubts), Reason(Code.NOT_CONFIRMED))
        return Reason(Code.NO_CAPACITY, role=role, cause=cause) if value(f"{role}.levels") is not None else None
    for number, level in levels(f"{CAPACITY}.undecided_above") if holds is False else ():
        is_unknown = value(f"{level}.caveat") == Caveat.CLIENT_LIMIT
        if might_hold(number if name == probe.axis else None if is_unknown else value(f"{level}.{name}")):
            cause = of_a_level(probe, level, value) or Reason(Code.LOAD_CUT_OFF, (level,))
            return Reason(
                Code.CAPACITY_MAY_BE_HIGHER, found=spell(value(f"{role}.{CAPACITY}.{probe.axis}")), cause=cause
            )
    return None


def _might_hold(comparison: Comparison, value: Values, fact: str, instead: JsonValue) -> bool:
    """If the fact had another value. None stands for any."""
    left, *right = (instead if name == fact else value(name) for name in comparison.facts)
    return instead is None or comparison.holds(left, right[0] if right else comparison.value)
