"""GPU samples that someone brought, and that cannot be of the start whose log came with them."""

import re
from calendar import timegm

from ledger.plan.comparison import is_number
from projections.judge.identity.findings import Findings
from projections.judge.identity.hardware import LARGEST_MACHINE, are_different_products, is_usable_part
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import RunView

_ZONES_APART_S = 26 * 3600
_TIME = re.compile(r"(?:(\d{4})-)?(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)")
_OF_THE_LOAD = ("gpu.free_mib.", "gpu.used_mib.", "gpu.utilization_pct.", "gpu.power_w.", "gpu.temperature_c.")


def of_another_start(view: RunView) -> Findings:
    doubt = view.run.mode == "asserted" and (_other_time(view) or _other_gpu(view) or _without_the_server(view))
    return Findings(doubtful_roles={"gpu": doubt} if doubt else {})


def _other_time(view: RunView) -> Reason | None:
    sampled, logged = _span(view, "gpu"), _span(view, "log")
    if not sampled or not logged or not sampled[0][1]:
        return None
    first, last = (_seconds(moment, 0) for moment in sampled)
    wraps = logged[1][0] < logged[0][0]
    for year in range(int(sampled[0][1]) - 1, int(sampled[1][1]) + 2):  # vLLM writes no year
        began, ended = _seconds(logged[0], year), _seconds(logged[1], year + wraps)
        if began - _ZONES_APART_S <= last and first <= ended + _ZONES_APART_S:
            return None
    return Reason(Code.OF_ANOTHER_TIME, role="gpu", found=_days(sampled), needed=_days(logged))


def _span(view: RunView, role: str) -> list[re.Match[str]]:
    facts = (view.fact(f"{role}.{end}_time") for end in ("first", "last"))
    moments = [found for each in facts if each and (found := _TIME.match(str(each.value)))]
    return moments if len(moments) == 2 else []


def _seconds(moment: re.Match[str], year: int) -> int:
    stated, *rest = map(int, moment.groups(str(year)))
    return timegm((min(max(stated, 1), 9999), *rest))


def _days(span: list[re.Match[str]]) -> str:
    return " to ".join(dict.fromkeys(moment[0].partition("T")[0] for moment in span))


def _other_gpu(view: RunView) -> Reason | None:
    logged, sampled = view.fact("engine.gpu_model"), view.fact("gpu.model")
    if logged and sampled and are_different_products(logged.value, sampled.value):
        return Reason(Code.OF_ANOTHER_SERVER, ("the GPU's model",), "gpu")
    match [each and each.value for each in map(view.fact, ("engine.gpu_memory_gib", "gpu.total_mib.min"))]:
        case [gib, mib] if is_number(gib) and is_number(mib) and not is_usable_part(gib, mib / 1024):
            return Reason(Code.OF_ANOTHER_SERVER, ("the GPU's memory",), "gpu")
    return None


def _without_the_server(view: RunView) -> Reason | None:
    """A job script prints its GPUs while they are still idle. That shows the hardware, and is under any ceiling."""
    samples, log = (view.run.evidence.get(role) for role in ("gpu", "log"))
    gated = (fact for gate in view.entry.plan.gates.values() for fact in gate.facts)
    if not samples or not log or not any(fact.startswith(_OF_THE_LOAD) for fact in gated):
        return None
    match [each and each.value for each in map(view.fact, ("engine.weights_gib", "gpu.used_mib.max"))]:
        # A log may give the sum over its GPUs.
        case [gib, mib] if is_number(gib) and is_number(mib) and mib * LARGEST_MACHINE < gib * 1024:
            return Reason(Code.OF_ANOTHER_SERVER, ("the memory in use",), "gpu")
    match [view.fact(f"gpu.{name}") for name in ("used_mib.max", "free_mib.min", "utilization_pct.max")]:
        case [None, None, busiest] if busiest and busiest.value == 0:
            return Reason(Code.OF_ANOTHER_SERVER, ("the GPU's load",), "gpu")
    sampled = [fact.citations[0].line or 0 for fact in samples.body.facts if fact.name.startswith(_OF_THE_LOAD)]
    logged = [fact.citations[0].line or 0 for fact in log.body.facts if fact.name.startswith("engine.")]
    if samples.body.file.object == log.body.file.object and sampled and logged and max(sampled) < min(logged):
        return Reason(Code.OF_ANOTHER_SERVER, ("time",), "gpu")
    return None
