"""One candidate as the report shows it: its verdict and the cause, its gates, runs, forecast and pins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ledger.events.bodies.pins import SourcePinned
from ledger.events.excerpts import Row
from ledger.events.locator import DOCKER_HUB, GITHUB_HOST, HUB_HOST
from ledger.state.history import History
from ledger.wording import spell_range
from projections import privacy, reasons
from projections.documents import explanation
from projections.fit import Measurement, RecordedForecast, forecast_of, modeled_facts
from projections.judge import verdicts
from projections.judge.gates import GateState, State
from projections.pins import pins_for
from projections.report import runs
from projections.report.chains import Chains, Value, shown
from projections.report.screening import GAP
from projections.report.stored import Stored

_PUBLIC_HOSTS = (DOCKER_HUB, GITHUB_HOST, HUB_HOST, "ghcr.io", "quay.io", "nvcr.io", "public.ecr.aws")


class Compared(NamedTuple):
    fact: str
    found: Value
    operator: str
    needed: Value
    holds: bool | None


@dataclass(frozen=True)
class GateCell:
    state: State
    advisory: bool
    reason: str
    chain: str
    compared: list[Compared]
    """In the run that decided it."""
    cited: list[Row]
    """Of a failure, the line that shows it."""
    is_worked_out: bool
    """With arithmetic or a baseline, for which only the reason has the figures."""


@dataclass(frozen=True)
class ForecastSection:
    recorded: RecordedForecast
    chain: str
    lines: list[tuple[str, Value, Value | None, Measurement | None]]
    working: Sequence[tuple[str, Value, str, str]]


class PinLine(NamedTuple):
    label: str
    pin: SourcePinned
    chain: str


@dataclass(frozen=True)
class CandidateSection:
    label: str
    assessment: verdicts.Assessment
    chain: str
    gates: dict[str, GateCell]
    runs: list[runs.RunSection]
    forecast: ForecastSection | None
    pins: list[PinLine]
    unpinned: list[str]


def section(
    history: History, label: str, assessment: verdicts.Assessment, chains: Chains, stored: Stored
) -> CandidateSection:
    gates = {name: _gate(label, assessment, name, chains) for name in assessment.gates}
    keys = {name: gate.chain for name, gate in gates.items()}
    events = verdicts.traced(assessment).events
    pins = pins_for(history, assessment.entry)
    return CandidateSection(
        label,
        assessment,
        chains.claim(f"{label} is {assessment.verdict}", events, gates=[*keys.values()]),
        gates,
        [runs.section(assessment, view, keys, chains, stored) for view in assessment.views],
        _forecast(history, assessment, chains),
        [
            PinLine(name := _label(pin.body), pin.body, chains.claim(f"Pin of {name}", [pin.event]))
            for pin in pins.all()
        ],
        pins.unpinned,
    )


def _gate(label: str, assessment: verdicts.Assessment, name: str, chains: Chains) -> GateCell:
    """The facts that broke it come first in its chain."""
    gate, entry = assessment.gates[name], assessment.entry
    checks = [check for judgement in gate.judgements for check in judgement.checks]
    required = {check.left.fact.name: check.required for check in checks if check.left}
    broken = [seen for check in checks if check.holds is False for seen in check.observed]
    broken += [seen for pair in gate.disagreements for seen in pair]
    facts = [
        chains.fact(seen, required.get(seen.fact.name)).chain
        for seen in (*broken, *explanation.explain(assessment, name, ()).facts)
    ]
    reason = reasons.reason(name, gate, privacy.published)
    requires = entry.plan.gates[name].require if name in entry.plan.gates else []
    advisory = name in entry.plan.gates and entry.plan.gates[name].advisory  # as the plan has it, for a baseline too
    described = {"state": gate.state, "advisory": advisory, "reason": reason, "requires": requires}
    chain = chains.claim(f"{label}, gate {name}", [entry.revision.event], facts, **described)
    chains.decides(chain, [*facts, *(chains.fact(seen).chain for seen in gate.facts)])
    cited = [row for seen in broken[:1] for row in chains.rows(seen) if row.cited]
    compared = [*_compared(assessment, name, gate, chains)] if requires else []
    return GateCell(
        gate.state,
        advisory,
        reason,
        chain,
        compared,
        cited[:2] if gate.state == "failed" else [],
        any(check.terms for check in checks),
    )


def _compared(assessment: verdicts.Assessment, name: str, gate: GateState, chains: Chains) -> Iterator[Compared]:
    broke, counted = [j for j in gate.judgements if j.broke], [j for j in gate.judgements if j.counts]
    for judgement in {"failed": broke[:1], "passed": counted[-1:]}.get(gate.state, []):
        for check in judgement.checks:
            if check.left and check.holds is not None and not check.terms:
                term = f"gates.{name}: {check.fact} {check.operator} threshold"
                plan = assessment.entry.revision.event
                needed = chains.fact(check.right) if check.right else chains.declared(term, shown(check.required), plan)
                yield Compared(check.fact, chains.fact(check.left, check.required), check.operator, needed, check.holds)


def _forecast(history: History, assessment: verdicts.Assessment, chains: Chains) -> ForecastSection | None:
    if not (recorded := forecast_of(history, assessment.entry)):
        return None
    event, cited = recorded.modeled.event, modeled_facts(history, assessment.entry)
    measured = {each.name: each for each in recorded.measurements}

    def modeled(name: str, text: str) -> Value:
        facts = [chains.fact(each).chain for each in cited if each.fact.name == name]
        return Value(text, "modeled", chains.claim(f"{name} = {text}", [event], facts, basis="modeled"))

    lines = []
    for fact in recorded.forecast.facts:
        value, beside = fact.value, measured.get(fact.name)
        text = (
            spell_range(value[0], value[1])
            if isinstance(value, list) and len(value) == 2
            else spell_range(value, value)
        )
        lines.append((fact.name, modeled(fact.name, text), chains.fact(beside.observed) if beside else None, beside))
    working = [
        (
            step.name,
            modeled(step.name, f"{spell_range(step.low, step.high)} {step.unit}".strip()),
            step.status,
            step.how,
        )
        for step in recorded.forecast.working
    ]
    chain = chains.claim(f"Forecast: {recorded.feasibility}", [event], basis="modeled")
    return ForecastSection(recorded, chain, sorted(lines, key=lambda line: line[2] is None), working)


def _label(pin: SourcePinned) -> str:
    """A registry or a site that is not a well-known one may be somebody's own machine."""
    host, _, rest = pin.label.split("://")[-1].partition("/")
    is_public = pin.source in ("hub", "folder") or host in _PUBLIC_HOSTS
    return pin.label if is_public else f"{GAP}/{rest.rpartition('/')[2].partition('?')[0]}"
