"""One run as the report shows it: its timeline, plots, repetitions and facts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from ledger.errors import InputError
from ledger.events.facts import Citation, Fact
from ledger.plan.comparison import is_number
from ledger.plan.probes import Task
from ledger.plan.sources import Source
from ledger.state.history import History
from ledger.state.run import Observed
from ledger.wording import short, spell
from projections import reasons
from projections.documents.repetitions import records_of
from projections.documents.signers import signed_by
from projections.judge import verdicts
from projections.judge.run_view import Check, RunView
from projections.report import load_levels, plots
from projections.report.chains import Chains, Value
from projections.report.plots import ALL_THE_TIME, Extreme, Limit, Plot, Span
from projections.report.stored import Stored

# A series, its title, and whether its least reading is the one that matters.
_SERIES = {
    "gpu.free_mib": ("Free GPU memory, MiB", True),
    "gpu.used_mib": ("Used GPU memory, MiB", False),
    "gpu.power_w": ("GPU power, W", False),
    "gpu.temperature_c": ("GPU temperature, °C", False),
    "gpu.utilization_pct": ("GPU utilization, %", False),
    "host.ram_gib": ("The server's RAM, GiB", False),
    "host.available_gib": ("Available host RAM, GiB", True),
}
_MILESTONES = {
    "engine.version": "starts",
    "engine.weights_gib": "of weights",
    "engine.kv_cache_tokens": "tokens of cache",
    "engine.outcome": "",
}
_OF_A_LEVEL = {"Failed": "failed", "Within the SLO": "within_slo", "SLO": "slo", "Caveat": "caveat"}
_REPETITION_KEYS = ("passed", "ms", "exit_code", "oracle", "peak_ram_gib", "peak_vram_gib", "samples")


class Step(NamedTuple):
    when: str
    label: str
    value: Value | None = None
    failed: bool = False


class LevelTable(NamedTuple):
    role: str
    columns: list[str]
    rows: list[tuple[str, list[Value | None]]]


@dataclass(frozen=True)
class RunSection:
    id: str
    mode: str
    status: str
    time: str
    chain: str
    retraction: str | None
    """By whom, and why."""
    broke: list[str]
    """The binding gates with a comparison that it broke."""
    timeline: list[Step]
    plots: list[Plot]
    unplotted: list[str]
    levels: list[LevelTable]
    repetitions: list[tuple[str, list[Value | None]]]
    facts: list[tuple[str, Value]]


def section(
    history: History,
    assessment: verdicts.Assessment,
    view: RunView,
    gates: Mapping[str, str],
    chains: Chains,
    stored: Stored,
) -> RunSection:
    """`gates` has each gate's chain."""
    run = view.run
    checks = [
        (name, check)
        for name, gate in assessment.gates.items()
        if (judgement := gate.by_run.get(run.id))
        for check in judgement.checks
    ]
    drawn = [_plots(view, role, checks, gates, chains, stored) for role in ("gpu", "host") if role in run.evidence]
    return RunSection(
        run.id,
        run.mode,
        verdicts.run_status(view),
        run.started.event.time,
        chains.claim(f"Run {short(run.id)} of {assessment.entry.name}", run.events()),
        f"by {signed_by(history, run.retracted.event)}: {run.retracted.body.reason}" if run.retracted else None,
        [
            *dict.fromkeys(
                name for name, check in checks if check.holds is False and not assessment.gates[name].advisory
            )
        ],
        [*_timeline(view, chains)],
        [plot for each in drawn if not isinstance(each, str) for plot in each],
        [each for each in drawn if isinstance(each, str)],
        [*_levels(view, chains)],
        [*_repetitions(view, chains)],
        [(seen.fact.name, chains.fact(seen)) for seen in facts_of(view)],
    )


def facts_of(view: RunView) -> list[Observed]:
    """Repetitions have a table of their own."""
    run = view.run
    stated = (run.observed(role, fact.name) for role in sorted(run.evidence) for fact in run.evidence[role].body.facts)
    return [seen for seen in stated if seen and not (seen.fact.name.endswith(".repetitions") and records_of(seen))]


def _timeline(view: RunView, chains: Chains) -> Iterator[Step]:
    run, is_live = view.run, view.run.mode != "asserted"
    if is_live:
        yield Step(f"{run.started.event.time[11:19]} UTC", run.mode)
    logged = [seen for name in _MILESTONES if (seen := run.observed("log", name))]
    for seen in sorted(logged, key=lambda seen: seen.fact.citations[0].line or 0):
        when = chains.clock(seen) or f"line {seen.fact.citations[0].line}"
        yield Step(when, _MILESTONES[seen.fact.name], chains.fact(seen), seen.value == "failed")
    if startup := view.fact("server.startup_ms"):
        yield Step("start-up", "", chains.fact(startup))
    for probe in run.entry.plan.probes:
        passed, planned = view.fact(f"{probe}.passed"), view.fact(f"{probe}.planned")
        if passed and planned:
            yield Step(
                f"probe {probe}", f"of {planned.value} passed", chains.fact(passed), passed.value != planned.value
            )
    if is_live and run.finished:
        yield Step(f"{run.finished.event.time[11:19]} UTC", run.finished.body.status)


def _levels(view: RunView, chains: Chains) -> Iterator[LevelTable]:
    plan = view.entry.plan
    for role in filter(view.run.evidence.__contains__, load_levels.roles(plan)):
        levels = sorted(load_levels.levels(view, role))
        figures = [(each.title, each.name, each.limits) for each in load_levels.latencies(plan, role, [view])]
        others = {"Throughput": load_levels.throughput(plan, role), **_OF_A_LEVEL}
        columns: dict[str, list[Value | None]] = {}
        for title, name, limits in (*figures, *((title, name, []) for title, name in others.items())):
            if any(observed := [view.fact(level.prefix + name) for level in levels]):
                columns[title] = [chains.fact(seen, against=limits) if seen else None for seen in observed]
        if columns:
            rows = [(level.label, [each[at] for each in columns.values()]) for at, level in enumerate(levels)]
            yield LevelTable(role, [*columns], rows)


def _repetitions(view: RunView, chains: Chains) -> Iterator[tuple[str, list[Value | None]]]:
    """Each figure of a repetition cites that repetition's own line."""
    for name, probe in view.run.entry.plan.probes.items():
        seen = view.fact(f"{name}.repetitions") if isinstance(probe, Task) else None
        for record, citation in zip(records_of(seen), seen.fact.citations, strict=False) if seen else ():
            assert seen
            label = f"{name}, {chains.screen.name(str(record.get('kind')))} {spell(record.get('attempt'))}"
            parts = (_part(seen, f"{label}: {key}", record.get(key), citation) for key in _REPETITION_KEYS)
            yield label, [chains.fact(part) if part else None for part in parts]


def _part(whole: Observed, name: str, value: JsonValue, citation: Citation) -> Observed | None:
    is_figure = isinstance(value, int | float)
    return (
        whole._replace(fact=Fact.model_construct(name=name, value=value, citations=[citation])) if is_figure else None
    )


def _place_of(fact: str, view: RunView) -> tuple[str, bool, int] | None:
    """The series that a fact is an extreme of, whether it is the least, and the series' units in one of the fact's."""
    series, _, end = fact.replace("gpu.workload.", "gpu.").rpartition(".")
    if series in _SERIES and end in ("min", "max"):
        return series, end == "min", 1
    if end == "peak_ram_gib" and (series == "host" or series in view.entry.plan.probes):
        return "host.ram_gib", False, 1
    count = view.fact("gpu.count")  # a task's peak is the sum over its GPUs
    is_one_gpus = end == "peak_vram_gib" and series in view.entry.plan.probes and count and count.value == 1
    return ("gpu.used_mib", False, 1024) if is_one_gpus else None


def _plots(
    view: RunView, role: str, checks: list[tuple[str, Check]], gates: Mapping[str, str], chains: Chains, stored: Stored
) -> list[Plot] | str:
    """Or why there are none."""
    run, body = view.run, view.run.evidence[role].body
    file = run.replacements.get(role, run.evidence[role]).body.file
    if chains.is_erased(file):
        return f"Its {role} samples were redacted."
    workload = stored.span(run.evidence["gpu.workload"].body.scope) if "gpu.workload" in run.evidence else None

    def span(fact: str) -> Span:
        return workload if workload and fact.startswith("gpu.workload.") else ALL_THE_TIME

    limits: dict[str, list[Limit]] = {}
    for gate, check in checks:
        threshold = check.sides[1] if check.sides else check.right.value if check.right else check.required
        if (place := _place_of(check.fact, view)) and place[0].startswith(role) and is_number(threshold):
            state = {True: "met", False: "broken", None: "undecided"}[check.holds]
            limit = Limit(
                f"{gate}: {reasons.requirement(check)}", threshold * place[2], state, gates[gate], span(check.fact)
            )
            limits.setdefault(place[0], []).append(limit)
    usual = "host.ram_gib" if role == "host" else "gpu.used_mib" if view.fact("gpu.used_mib.max") else "gpu.free_mib"
    has_memory = role == "gpu" and any(name.endswith("_mib") for name in limits)
    names = [name for name in _SERIES if name in limits or (name == usual and not has_memory)]

    defined = Source(format=body.parser.name)
    if (revision := chains.revision(body.plan)) and run.mode == "asserted":
        defined = revision.body.plan.sources.get(role, defined)
    try:
        series = stored.series(file.object, defined.within(body.scope), names)
    except InputError:
        return f"Its {role} samples cannot be read as a series."

    gated = [check.fact for _, check in checks]
    drawn = []
    for name, points in series.items():
        title, least_matters = _SERIES[name]
        deciding = [fact for fact in gated if fact.startswith(role) and (p := _place_of(fact, view)) and p[0] == name]
        usual_fact = "host.peak_ram_gib" if name == "host.ram_gib" else f"{name}.{'min' if least_matters else 'max'}"
        thresholds = [limit.threshold for limit in limits.get(name, [])]
        extremes = [
            Extreme(fact.endswith(".min"), chains.fact(seen, against=thresholds), span(fact))
            for fact in dict.fromkeys(deciding or [usual_fact])
            if (seen := view.fact(fact))
        ]
        drawn.append(plots.plot(title, points, limits.get(name, []), extremes, workload))
    return drawn
