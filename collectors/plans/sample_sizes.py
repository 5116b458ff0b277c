"""What can be seen beforehand to be undecidable: too few trials for a share, a level that may never be tried."""

from collections.abc import Iterator, Mapping

from collectors.live.probes import cases
from ledger.plan import load
from ledger.plan.comparison import Limit, is_number
from ledger.plan.plan import Plan
from ledger.plan.probes import Chat, Load, Needle, Probe, Task
from ledger.statistics import as_written, trials_needed
from ledger.wording import count, spell


def warnings(plan: Plan, inputs: Mapping[str, Mapping[str, bytes]]) -> Iterator[str]:
    for name, probe in plan.load_probes.items():
        yield from (f"probes.{name}: {problem}" for problem in _of_a_load_probe(plan, name, probe))
    for name, gate in plan.gates.items():
        for limit in gate.limits:
            if probe_ := plan.probes.get(role := plan.role_of(limit.fact)):
                for problem in _of_a_limit(limit, role, probe_, inputs[role]):
                    yield f"gates.{name}: {limit.text} {problem}"


def _of_a_load_probe(plan: Plan, name: str, probe: Load) -> Iterator[str]:
    surely_tried = probe.levels[:1] if probe.is_search else probe.levels
    if probe.rate and (seconds := sum(probe.requests / rate for rate in surely_tried)) > probe.max_duration_s:
        yield f"its arrivals take {seconds:,.0f} s or more, so max_duration_s will cut it off"
    if not (slo := probe.slo):
        return
    share = as_written(slo.share)
    if probe.requests < (needed := trials_needed(share)):
        yield (
            f"{count(probe.requests, 'request')} can never show a share of {spell(slo.share)}, so no level can be met; "
            f"it takes {needed:,} if none misses, and {trials_needed(share, 2):,} to allow for two: "
            "raise requests, or lower slo.share"
        )
    if not slo.ttft_ms and not slo.e2e_ms:
        yield "its slo has neither ttft_ms nor e2e_ms, so a request is within it however long it waits in the queue"
    read = (fact for fact in plan.binding_facts if plan.role_of(fact) == name)
    if not any(f".{load.CAPACITY}." in fact or fact.endswith(("slo", "goodput_per_s")) for fact in read):
        example = f"{name}.{load.CAPACITY}.{probe.axis} >= {load.spell_level(probe.levels[0])}"
        yield f'no required gate reads its slo, so a miss could still be qualified; require "{example}" or more'


def _of_a_limit(limit: Limit, role: str, probe: Probe, files: Mapping[str, bytes]) -> Iterator[str]:
    name, wanted = limit.fact.removeprefix(f"{role}."), limit.value
    is_floor = limit.operator in (">", ">=")
    if name.endswith("pass_rate_low") and is_floor and is_number(wanted) and wanted > 0:
        trials, unit = _trials(probe, name, files)
        if wanted >= 1:
            yield "can never hold: no number of trials brings a lower bound to 1"
        elif trials < (needed := trials_needed(as_written(min(wanted, 1 - 1e-9)))):
            yield f"can never hold with {count(trials, unit)}; it takes {needed:,}, if none fails"
    if not isinstance(probe, Load):
        return
    if name == f"{load.CAPACITY}.{probe.axis}" and is_floor and is_number(wanted):
        enough = [level for level in probe.levels if limit.holds(level)]
        if not enough:
            yield f"can never hold: the highest level of {role} is {load.spell_level(probe.levels[-1])}"
        elif not probe.is_search and limit.operator == ">=" and probe.levels[0] < wanted < enough[0]:
            yield f"holds only if {load.spell_level(enough[0])} is met, since {role} does not list {spell(wanted)}"
    doublings = [load.level_name(probe, level) for level in load.doublings(probe)]
    part = load.level_of(probe, role, limit.fact).removeprefix(role).lstrip(".")
    if probe.is_search and part not in ("", load.CAPACITY, *doublings):
        yield f"reads a level that the search may never try; it doubles through {', '.join(doublings)}"


def _trials(probe: Probe, fact: str, files: Mapping[str, bytes]) -> tuple[int, str]:
    match probe:
        case Chat() if probe.is_sampled:
            return len(cases.load(probe, files.__getitem__)) * probe.repeat, "attempt"
        case Chat():
            return len(cases.load(probe, files.__getitem__)), "case"
        case Needle():
            return len(probe.depths) * probe.repeat, "attempt"
        case Task():
            return probe.cold + probe.warm, "repetition"
        case Load():
            return probe.requests * (1 if "." in fact else load.most_steps(probe)), "request"
    return (3 if probe.kind == "boundary" else 1), "attempt"
