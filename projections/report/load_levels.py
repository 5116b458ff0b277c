"""The levels of load in one run, whether a load probe sent them or a load tool did."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ledger.plan.benchmarks import BENCHMARKS
from ledger.plan.comparison import Limit, is_number
from ledger.plan.load import PERCENTILES, level_name, spell_level
from ledger.plan.plan import Plan
from projections.judge.run_view import RunView

_LATENCIES = {"ttft": "TTFT", "tpot": "TPOT", "e2e": "End-to-end latency"}
_OF_A_TOOL = ("p95", "p99", "p90", "median")
_UNLIMITED = "no limit"
_LEVEL = re.compile(r"([cr])([0-9]+(?:_[0-9]+)?)")


class Level(NamedTuple):
    order: float
    streams: float
    """Where a rate has a limit on them too."""
    label: str
    """`4`, or `2.5/s` for a rate."""
    prefix: str
    """Of its facts' names."""


class Latency(NamedTuple):
    title: str
    name: str
    """The rest of its facts' names."""
    limit: float | None
    """The SLO's, or else the gate's."""
    gated: Limit | None = None

    @property
    def limits(self) -> list[float]:
        return [] if self.limit is None else [self.limit]


def roles(plan: Plan) -> list[str]:
    return [*plan.load_probes, *(role for role, source in plan.sources.items() if source.format in BENCHMARKS)]


def throughput(plan: Plan, role: str) -> str:
    return "output_tokens_per_s" if role in plan.load_probes else "output_throughput"


def levels(view: RunView, role: str) -> list[Level]:
    if probe := view.entry.plan.load_probes.get(role):
        tried = view.value(f"{role}.levels")
        names = [level_name(probe, each) for each in tried if is_number(each)] if isinstance(tried, list) else []
    elif not (names := [each.removesuffix(".") for each in view.levels(role)]):
        rate, streams = view.number(f"{role}.request_rate"), view.number(f"{role}.max_concurrency")
        label = ", ".join(filter(None, [f"{spell_level(rate)}/s" if rate else "", str(streams or "")]))
        return [Level(rate or streams or math.inf, streams or 0, label or _UNLIMITED, f"{role}.")]
    return [_level(role, name, at) for at, name in enumerate(names)]


def latencies(plan: Plan, role: str, views: Sequence[RunView]) -> Iterator[Latency]:
    """Those of the SLO, at the highest percentile that it covers, so that a level which met it lies under its line."""
    if probe := plan.load_probes.get(role):
        limits, share = (probe.slo.limits_ms, probe.slo.share) if probe.slo else ({}, 0.95)
        percent = max((each for each in PERCENTILES if each / 100 <= share), default=PERCENTILES[0])
        for kind, title in _LATENCIES.items():
            if kind != "e2e" or "e2e_ms" in limits:
                yield Latency(f"{title} p{percent}", f"{kind}_ms.p{percent}", limits.get(f"{kind}_ms"))
        return
    gated = {
        limit.fact: limit for gate in plan.gates.values() for limit in gate.limits if limit.operator in ("<", "<=")
    }
    prefixes = [(view, level.prefix) for view in views for level in levels(view, role)]
    for kind in ("ttft", "tpot"):
        given = [each for each in _OF_A_TOOL if any(view.fact(f"{at}{each}_{kind}_ms") for view, at in prefixes)]
        for which in sorted(given, key=lambda each: f"{role}.{each}_{kind}_ms" not in gated)[:1]:
            limit = gated.get(f"{role}.{(name := f'{which}_{kind}_ms')}")
            value = limit.value if limit and is_number(limit.value) else None
            yield Latency(f"{_LATENCIES[kind]} {which}", name, value, limit)


def _level(role: str, name: str, place: int) -> Level:
    if not (found := _LEVEL.fullmatch(name)):
        return Level(math.inf, place, _UNLIMITED if name == "rinf" else name, f"{role}.{name}.")
    number = found[2].replace("_", ".")
    return Level(float(number), 0, number if found[1] == "c" else f"{number}/s", f"{role}.{name}.")
