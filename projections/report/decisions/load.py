"""Latency against throughput: a line for each candidate, with a point for each level of load."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from ledger.plan.load import CAPACITY, spell_level
from ledger.plan.plan import Plan
from ledger.rounding import figure
from ledger.wording import count, first_few
from projections.judge.run_view import RunView
from projections.report import load_levels
from projections.report.axes import Axis
from projections.report.candidates import CandidateSection
from projections.report.chains import Chains, Value
from projections.report.load_levels import Latency, Level
from projections.report.load_table import slo_in_words

LINES = 6  # on one chart

_STATES = {
    "met": "the SLO was met",
    "missed": "the SLO was missed",
    "undecided": "it decides nothing, or some requests failed",
    "measured": "no SLO was set",
}


class Point(NamedTuple):
    level: Level
    throughput: float
    latency: float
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
        counted = {each.label: _counted(each, role) for each in sections}
        latencies = [*load_levels.latencies(plan, role, [view for views in counted.values() for view in views])]
        lines = [_line(each, role, views, latencies, chains) for each in sections if (views := counted[each.label])]
        lines = [line for line in lines if any(line.points.values())]
        lined = {line.section.label for line in lines}
        drawn = {each: [point for line in lines for point in line.points[each.name]] for each in latencies}
        across = Axis.around([0, *(point.throughput for points in drawn.values() for point in points)])
        charts = [
            Chart(latency, across, Axis.showing([], [*(each.latency for each in points), *latency.limits]))
            for latency, points in drawn.items()
            if len(points) > (role not in plan.load_probes)  # a load tool's lone result is no curve
        ]
        if charts:
            groups = [lines[first : first + LINES] for first in range(0, len(lines), LINES)]
            undrawn = [each.label for each in sections if each.assessment.identities and each.label not in lined]
            yield LoadCharts(role, _levels_are(plan, role), _slo(plan, role), charts, groups, first_few(undrawn, LINES))


def _counted(section: CandidateSection, role: str) -> list[RunView]:
    having = (each for each in section.assessment.identities if role in each.view.run.evidence)
    return [each.view for each in having if not each.discount([f"{role}.failed"])]


def _line(
    section: CandidateSection, role: str, views: Sequence[RunView], latencies: Sequence[Latency], chains: Chains
) -> Line:
    by_level: dict[Level, list[RunView]] = {}
    for view in views:
        for level in load_levels.levels(view, role):
            by_level.setdefault(level, []).append(view)
    points = {
        latency.name: [
            point
            for level in sorted(by_level)
            if (point := _point(section.label, role, level, latency, by_level[level], chains))
        ]
        for latency in latencies
    }
    made = len(section.assessment.identities)
    runs = count(made, "run") if len(views) == made else f"{len(views)} of {count(made, 'run')}"
    return Line(section, runs, *_capacity(section.label, role, views, chains), points)


def _point(
    label: str, role: str, level: Level, latency: Latency, views: Sequence[RunView], chains: Chains
) -> Point | None:
    """At the medians over the runs, in the state of the worst of them."""
    names = (level.prefix + load_levels.throughput(views[0].entry.plan, role), level.prefix + latency.name)
    if not (having := [view for view in views if all(view.number(name) is not None for name in names)]):
        return None
    across, up = (median(view.number(name) or 0 for view in having) for name in names)
    states = {_state(view, level.prefix) for view in views}
    state = next(each for each in ("missed", "undecided", "met", "measured") if each in states)
    figures = f"{figure(up, names[1], latency.limits)}, {figure(across, names[0])}"
    title = f"{label} at {level.label}: {latency.title} {figures}"
    told = (*names, *(level.prefix + name for name in ("slo", "caveat")))
    facts = [chains.fact(seen).chain for view in views for name in told if (seen := view.fact(name))]
    how = f"The medians of {count(len(having), 'run')}. In the worst of them, {_STATES[state]}."
    return Point(level, across, up, state, title, chains.claim(title, [], facts, reason=how))


def _state(view: RunView, prefix: str) -> str:
    if (outcome := view.value(f"{prefix}slo")) in ("met", "missed"):
        return str(outcome)
    return "undecided" if outcome or view.value(f"{prefix}caveat") or view.value(f"{prefix}failed") else "measured"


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
