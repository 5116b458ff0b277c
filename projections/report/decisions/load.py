"""Latency against throughput: a line for each candidate, with a point for each level of load."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from ledger.plan.load import CAPACITY, spell_level
from ledger.plan.plan import Plan
from ledger.rounding import figure
from ledger.wording import count, first_few
from projections.judge.copies import without_copies
from projections.judge.ranking import limits_on
from projections.judge.run_view import RunView
from projections.report import load_levels
from projections.report.axes import Axis
from projections.report.candidates import CandidateSection
from projections.report.chains import Chains, Value
from projections.report.load_levels import Latency, Level
from projections.report.load_table import slo_in_words

LINES = 6  # on one chart

_STATES = {
    "missed": "In at least one run it missed the SLO or a gate's limit, or lay above a level that did.",
    "undecided": "In at least one run it was undecided, had failed requests or a caveat, or could pass no gate.",
    "met": "It met the SLO in every run that tried it.",
    "measured": "",
}
"""The worst first."""


class Point(NamedTuple):
    level: Level
    throughput: float
    latency: float
    spread: tuple[float, float]
    """The least and the greatest latency of its runs."""
    state: str
    title: str
    chain: str


@dataclass(frozen=True)
class Line:
    section: CandidateSection
    runs: str
    capacity: float | None
    """The lowest of its runs', if each has one."""
    holds: Value | None
    points: Mapping[str, Sequence[Point]]
    """By the latency's name."""


class Chart(NamedTuple):
    latency: Latency
    across: Axis
    up: Axis


@dataclass(frozen=True)
class LoadCharts:
    role: str
    levels_are: str
    slo: str
    charts: Sequence[Chart]
    groups: Sequence[Sequence[Line]]
    """Each is drawn on the same axes."""
    undrawn: str
    """The candidates that have runs and no line."""


def load_charts(sections: Sequence[CandidateSection], chains: Chains) -> Iterator[LoadCharts]:
    """Of one plan's candidates, in their order."""
    plan = sections[0].assessment.entry.plan
    for role in load_levels.roles(plan):
        counted = {each.label: _runs(each, role) for each in sections}
        latencies = [*load_levels.latencies(plan, role, [view for views in counted.values() for view in views])]
        lines = [_line(each, role, views, latencies, chains) for each in sections if (views := counted[each.label])]
        lines = [line for line in lines if any(line.points.values())]
        lined = {line.section.label for line in lines}
        drawn = {each: [point for line in lines for point in line.points[each.name]] for each in latencies}
        across = Axis.around([0, *(point.throughput for points in drawn.values() for point in points)])
        charts = [
            Chart(
                latency, across, Axis.showing([], [*(end for each in points for end in each.spread), *latency.limits])
            )
            for latency, points in drawn.items()
            if len(points) > (role not in plan.load_probes)  # a load tool's lone result is no curve
        ]
        if charts:
            groups = [lines[first : first + LINES] for first in range(0, len(lines), LINES)]
            undrawn = [each.label for each in sections if each.assessment.identities and each.label not in lined]
            yield LoadCharts(role, _levels_are(plan, role), _slo(plan, role), charts, groups, first_few(undrawn, LINES))


def _runs(section: CandidateSection, role: str) -> list[RunView]:
    """A run that can pass no gate can still fail one, so only one that was asked something else is left out."""
    gates = section.assessment.gates.values()
    failing = {each.view.run.id for gate in gates for each in gate.judgements if each.broke}
    views = [each.view for each in section.assessment.identities if role in each.view.run.evidence]
    return [view for view in views if view.run.id in failing or not view.outdated([f"{role}.failed"])]


def _line(
    section: CandidateSection, role: str, views: Sequence[RunView], latencies: Sequence[Latency], chains: Chains
) -> Line:
    discounted = {each.view.run.id for each in section.assessment.identities if each.discount([f"{role}.failed"])}
    states = [
        {level: _state(view, level, view.run.id in discounted) for level in load_levels.levels(view, role)}
        for view in views
    ]
    points: dict[str, list[Point]] = {latency.name: [] for latency in latencies}
    for level in sorted({level for each in states for level in each}):
        tried = [view for view, each in zip(views, states, strict=True) if level in each]
        found = {each[level] for each in states if level in each}
        if any(
            lower < level and state == "missed" for each in states if level not in each for lower, state in each.items()
        ):
            found.add("missed")  # a search goes no higher than a miss
        for latency in latencies:
            if point := _point(section.label, role, level, latency, tried, found, chains):
                points[latency.name].append(point)
    made = len(section.assessment.identities)
    runs = count(made, "run") if len(views) == made else f"{len(views)} of {count(made, 'run')}"
    cannot_pass = sum(view.run.id in discounted for view in views)
    if outdated := sum(bool(view.outdated([f"{role}.failed"])) for view in views):
        runs += f", {outdated} of them under an earlier probe, whose load or SLO was another"
    if cannot_pass > outdated:
        runs += f", of which {cannot_pass} can pass no gate"
    capacity, holds = _capacity(section.label, role, views, chains)
    return Line(section, runs, None if cannot_pass else capacity, holds, points)


def _point(
    label: str, role: str, level: Level, latency: Latency, views: Sequence[RunView], states: Set[str], chains: Chains
) -> Point | None:
    """At the medians over the runs, in the state of the worst of them."""
    plan = views[0].entry.plan
    names = (level.prefix + load_levels.throughput(plan, role), level.prefix + latency.name)
    if not (having := [view for view in views if all(view.number(name) is not None for name in names)]):
        return None
    having = without_copies(having, names)
    throughputs, latencies = ([view.number(name) or 0 for view in having] for name in names)
    if latency.gated and not all(map(latency.gated.holds, latencies)):
        states = {"missed"}
    across, up, state = median(throughputs), median(latencies), next(each for each in _STATES if each in states)
    figures = f"{figure(up, names[1], latency.limits)}, {figure(across, names[0], limits_on(plan, names[0]))}"
    title = f"{label} at {level.label}: {latency.title} {figures}"
    if any(view.outdated(names) for view in having):
        title += ", with a run under an earlier probe"
    told = (*names, *(level.prefix + name for name in ("slo", "caveat")))
    facts = [chains.fact(seen).chain for view in views for name in told if (seen := view.fact(name))]
    chain = chains.claim(title, [], facts, reason=f"The medians of {count(len(having), 'run')}. {_STATES[state]}")
    return Point(level, across, up, (min(latencies), max(latencies)), state, title, chain)


def _state(view: RunView, level: Level, is_discounted: bool) -> str:
    outcome = view.value(f"{level.prefix}slo")
    if outcome == "missed" or (outcome == "met" and not is_discounted):
        return str(outcome)
    is_open = is_discounted or outcome or view.value(f"{level.prefix}caveat") or view.value(f"{level.prefix}failed")
    return "undecided" if is_open else "measured"


def _capacity(label: str, role: str, views: Sequence[RunView], chains: Chains) -> tuple[float | None, Value | None]:
    if not (probe := views[0].entry.plan.load_probes.get(role)):
        return None, None
    name = f"{role}.{CAPACITY}.{probe.axis}"
    if not (found := sorted(number for view in views if (number := view.number(name)) is not None)):
        return None, None
    text = " to ".join(dict.fromkeys(map(spell_level, (found[0], found[-1]))))
    if len(found) < len(views):
        text += f" in {len(found)} of {count(len(views), 'run')}"
    facts = [chains.fact(seen).chain for view in views if (seen := view.fact(name))]
    value = Value(text, "observed", chains.claim(f"{label}: {name} = {text}", [], facts))
    return found[0] if len(found) == len(views) else None, value


def _levels_are(plan: Plan, role: str) -> str:
    probe = plan.load_probes.get(role)
    return {"concurrency": "streams", "rate": "requests a second"}[probe.axis] if probe else "streams, or the rate"


def _slo(plan: Plan, role: str) -> str:
    probe = plan.load_probes.get(role)
    return slo_in_words(probe.slo.model_dump(exclude_none=True)) if probe and probe.slo else ""
