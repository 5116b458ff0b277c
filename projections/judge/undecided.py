"""Comparisons that the evidence cannot decide: too few trials, a level of load in doubt, a name spelled otherwise."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pydantic import JsonValue

from ledger.plan.comparison import KERNELS, MEMBERSHIP, Comparison, Limit, is_number, items_of
from ledger.plan.expression import Values
from ledger.plan.load import CAPACITY, Caveat, level_name, level_of
from ledger.plan.plan import Plan
from ledger.plan.probes import Load
from ledger.rounding import rounded
from ledger.statistics import as_written, thresholds, trials_needed
from ledger.wording import spell
from projections.judge.reason_codes import Code, Reason

_MightHold = Callable[[JsonValue], bool]

_NOISE = ("client.", "host.", "planned", "cause", "caveat", "levels")
_ALL = ("",)
_BY_THE_SLO = ("within_slo", "goodput_per_s")
_LATENCIES = ("ttft_ms.", "tpot_ms.", "e2e_ms.", *_BY_THE_SLO)


class _Effect(NamedTuple):
    """Of a caveat, on the facts whose names start so."""

    code: Code
    cannot_pass: tuple[str, ...]
    cannot_fail: tuple[str, ...] = ()


_EFFECTS: dict[str, _Effect] = {
    Caveat.CLIENT_LIMIT: _Effect(Code.CLIENT_WAS_THE_LIMIT, _ALL, _ALL),
    Caveat.CUT_OFF: _Effect(Code.LOAD_CUT_OFF, _ALL),
    Caveat.STOPPED_EARLY: _Effect(Code.LEVEL_STOPPED_EARLY, _ALL, ("passed", "within_slo")),
    Caveat.STARVED: _Effect(Code.STREAMS_STARVED, (*_LATENCIES, "pass", "failed")),
    Caveat.TOO_SHORT: _Effect(Code.LEVEL_TOO_SHORT, _LATENCIES, ("requests_per_s", "output_", "goodput_", "joules_")),
    Caveat.BACKLOG: _Effect(Code.BACKLOG_GREW, _LATENCIES),
    Caveat.NOT_STREAMED: _Effect(Code.NOT_STREAMED, (), ("tpot_ms.", *_BY_THE_SLO)),
}


def why_undecided(plan: Plan, value: Values, comparison: Comparison, holds: bool | None) -> Reason | None:
    limit = comparison.limit if comparison.operator in MEMBERSHIP and holds is not None else None
    if limit and (why := _of_a_list(limit, value(limit.fact))):
        return why
    for fact in comparison.facts if plan.probes else ():
        role, might_hold = plan.role_of(fact), partial(_might_hold, comparison, value, fact)
        if role in plan.load_probes and (why := _of_load(plan.load_probes[role], role, fact, value, holds, might_hold)):
            return why
        is_bound = role in plan.probes and fact.endswith(".pass_rate_low")
        if is_bound and holds is False and might_hold(high := value(fact.removesuffix("low") + "high")):
            limits = [*filter(is_number, [comparison.right.constant])]
            found, needed = (rounded(each if is_number(each) else None, fact, limits) for each in (value(fact), high))
            return Reason(Code.RATE_UNDECIDED, (fact,), found=found, needed=needed)
    return None


def _of_a_list(limit: Limit, found: JsonValue) -> Reason | None:
    """Versions of vLLM name one kernel `MARLIN`, `MarlinExperts` and `BATCHED_MARLIN`."""
    if (items := items_of(limit.fact, found)) is None:
        return Reason(Code.NOT_A_LIST)
    if limit.value in items:
        return None
    wanted, *named = (re.sub(r"[\W_]", "", str(each)).casefold() for each in (limit.value, *items))
    if any(wanted in each if limit.fact.startswith(KERNELS) else wanted == each for each in named):
        return Reason(Code.SPELLED_OTHERWISE, needed=spell(limit.value))
    return Reason(Code.ONLY_ONE_MODALITY_LOGGED) if limit.fact == "engine.modalities" and items != ["text"] else None


def ceiling_for(plan: Plan, limit: Limit) -> str | None:
    """The fact that can break a floor on a capacity even where none was shown."""
    probe = plan.load_probes.get(role := plan.role_of(limit.fact))
    is_floor = probe and limit.fact == f"{role}.{CAPACITY}.{probe.axis}" and limit.operator in (">", ">=")
    return f"{role}.{CAPACITY}.at_most" if is_floor else None


def doubts(plan: Plan, value: Values, fact: str) -> tuple[Reason | None, Reason | None]:
    """Whatever it is compared with: why the figure may be too good, and why it may be too bad."""
    if not (probe := plan.load_probes.get(role := plan.role_of(fact))):
        return None, None
    return (
        _of_load(probe, role, fact, value, True, lambda instead: instead == value(fact)),
        _of_load(probe, role, fact, value, False, lambda instead: instead != value(fact)),
    )


def _effect(level: str, value: Values) -> _Effect | None:
    """A caveat of a later release lets nothing pass."""
    caveat = value(f"{level}.caveat")
    return _EFFECTS.get(str(caveat), _EFFECTS[Caveat.CUT_OFF]) if caveat else None


def _why_no_outcome(probe: Load, level: str, value: Values) -> Reason | None:
    if not probe.slo or value(f"{level}.slo") != "undecided":
        return None
    share, within, effect = as_written(probe.slo.share), value(f"{level}.within_slo"), _effect(level, value)
    if (allowed := thresholds(probe.requests, share).met_up_to) < 0 and not (effect and effect.cannot_pass):
        return Reason(Code.TOO_FEW_REQUESTS, (level,), found=probe.requests, needed=f"{trials_needed(share):,}")
    if effect or not is_number(within):
        return Reason(effect.code if effect else Code.LOAD_CUT_OFF, (level,))
    return Reason(Code.SLO_UNDECIDED, (level,), found=f"{probe.requests - within:,}", needed=f"{allowed:,}")


def _of_load(
    probe: Load, role: str, fact: str, value: Values, holds: bool | None, might_hold: _MightHold
) -> Reason | None:
    level = level_of(probe, role, fact)
    name, effect = fact.removeprefix(f"{level}."), _effect(level, value)
    if level == f"{role}.{CAPACITY}" and (why := _of_the_capacity(probe, role, name, value, holds, might_hold)):
        return why
    if name == "slo":
        return _why_no_outcome(probe, level, value)
    if effect and not name.startswith(_NOISE):
        undecided = effect.cannot_fail if holds is False else effect.cannot_pass
        return Reason(effect.code, (level,)) if name.startswith(undecided) else None
    return None


def _of_the_capacity(
    probe: Load, role: str, name: str, value: Values, holds: bool | None, might_hold: _MightHold
) -> Reason | None:
    """A gate is not broken while a higher level that was not missed might meet it, nor met by that hope alone."""
    tried, capacity, most = (
        value(f"{role}.{each}") for each in ("levels", f"{CAPACITY}.{probe.axis}", f"{CAPACITY}.at_most")
    )
    if not isinstance(tried, list) or not is_number(most):
        return None
    above = [each for each in tried if is_number(each) and each > (capacity if is_number(capacity) else 0)]
    levels = {each: f"{role}.{level_name(probe, each)}" for each in above}
    doubts = (_why_no_outcome(probe, level, value) for each, level in levels.items() if each <= most)
    is_cut_off = value(f"{role}.planned") is None
    cause = next(filter(None, doubts), Reason(Code.LOAD_CUT_OFF if is_cut_off else Code.NOT_CONFIRMED, (role,)))
    if capacity is None:
        cause = cause if tried else Reason(Code.NO_LOAD_SENT, (role,))
        return None if holds is False else Reason(Code.NO_CAPACITY, role=role, cause=cause)
    may_be_higher = Reason(Code.CAPACITY_MAY_BE_HIGHER, found=spell(capacity), cause=cause)
    if name == "at_most":
        return may_be_higher if holds and not might_hold(capacity) else None
    if holds is not False or most == capacity:
        return None
    if name == probe.axis:
        possible: list[JsonValue] = [most, *(each for each in above if each <= most)]
    else:  # a level that was never tried lies below the next that was
        highest = min((each for each in above if each >= most), default=most)
        names = [level for each, level in levels.items() if each <= highest]
        is_known = highest in levels and all(value(f"{each}.caveat") != Caveat.CLIENT_LIMIT for each in names)
        possible = [value(f"{each}.{name}") for each in names] if is_known else [None]
    return may_be_higher if any(map(might_hold, possible)) else None


def _might_hold(comparison: Comparison, value: Values, fact: str, instead: JsonValue) -> bool:
    """If the fact had another value. None stands for any."""
    return instead is None or comparison.holds(lambda name: instead if name == fact else value(name)) is not False
