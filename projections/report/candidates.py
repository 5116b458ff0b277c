"""One candidate as the report shows it: its verdict and the cause, its gates, runs, forecast and pins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ledger.events.bodies.pins import SourcePinned
from ledger.plan.comparison import is_number
from ledger.rounding import figure
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.wording import short, spell_range
from projections import privacy, reasons
from projections.documents import explanation
from projections.fit import Measurement, RecordedForecast, forecast_of, modeled_facts
from projections.judge import verdicts
from projections.judge.gates import State
from projections.judge.judgements import Judgement
from projections.judge.reviews import blockers_of, reviews_of
from projections.pins import pins_for
from projections.report import runs
from projections.report.chains import Chains, Failure, Value, shown
from projections.report.screening import GAP, PUBLIC_HOSTS
from projections.report.stored import Stored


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
    run: str
    """Which that is, where there are several."""
    failure: Failure
    is_worked_out: bool
    """With arithmetic or a baseline, for which only the reason has the figures."""


@dataclass(frozen=True)
class ForecastSection:
    recorded: RecordedForecast
    chain: str
    measured: Value | None
    """The class that its runs put it in, where that is another than the arithmetic's."""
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
    findings: list[tuple[str, str]]
    """Those of reviews that block it, each with its chain."""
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
    verdict = chains.claim(f"{label} is {assessment.verdict}", events, gates=[*keys.values()])
    blockers = blockers_of(history, assessment.entry, reviews_of(history, assessment.entry.plan.name))
    return CandidateSection(
        label,
        assessment,
        verdict,
        [(str(each), chains.claim(f"{label} is blocked by {each}", [each.review.event])) for each in blockers],
        gates,
        [runs.section(history, assessment, view, keys, chains, stored) for view in assessment.views],
        _forecast(history, assessment, verdict, chains),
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
    grounds = explanation.explain(assessment, name, ()).facts
    facts = [chains.fact(seen, required.get(seen.fact.name)).chain for seen in grounds]
    reason = reasons.reason(name, gate, privacy.published)
    requires = entry.plan.gates[name].require if name in entry.plan.gates else []
    advisory = name in entry.plan.gates and entry.plan.gates[name].advisory  # as the plan has it, for a baseline too
    described = {"state": gate.state, "advisory": advisory, "reason": reason, "requires": requires}
    chain = chains.claim(f"{label}, gate {name}", [entry.revision.event], facts, **described)
    chains.decides(chain, [*facts, *(chains.fact(seen).chain for seen in gate.facts)])
    broke, counted = [j for j in gate.judgements if j.broke], [j for j in gate.judgements if j.counts]
    deciding = {"failed": broke[:1], "passed": counted[-1:]}.get(gate.state, []) if requires else []
    compared = [each for judgement in deciding for each in _compared(entry, name, judgement, chains)]
    return GateCell(
        gate.state,
        advisory,
        reason,
        chain,
        compared,
        short(deciding[0].view.run.id) if deciding and gate.judgements[1:] else "",
        chains.failure(gate),
        any(check.terms for check in checks),
    )


def _compared(entry: PlannedCandidate, name: str, judgement: Judgement, chains: Chains) -> Iterator[Compared]:
    for check in judgement.checks:
        if check.left and check.holds is not None and not check.terms:
            limit = check.right.value if check.right else check.required
            if check.right:
                needed = chains.fact(check.right, against=filter(is_number, [check.left.value]))
            else:
                text = figure(limit, check.fact, [limit]) if is_number(limit) else shown(limit)
                term = f"gates.{name}: {check.fact} {check.operator} threshold"
                needed = chains.declared(term, text, entry.revision.event)
            found = chains.fact(check.left, check.required, filter(is_number, [limit]))
            yield Compared(check.fact, found, check.operator, needed, check.holds)


def _forecast(
    history: History, assessment: verdicts.Assessment, verdict: str, chains: Chains
) -> ForecastSection | None:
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
    chain = chains.claim(f"Forecast: {recorded.forecast.feasibility}", [event], basis="modeled")
    is_revised = recorded.feasibility != recorded.forecast.feasibility
    revised = Value(recorded.feasibility, "observed", verdict) if is_revised else None
    return ForecastSection(recorded, chain, revised, sorted(lines, key=lambda line: line[2] is None), working)


def _label(pin: SourcePinned) -> str:
    """A registry or a site that is not a well-known one may be somebody's own machine."""
    host, _, rest = pin.label.split("://")[-1].partition("/")
    is_public = pin.source in ("hub", "folder") or host in PUBLIC_HOSTS
    return pin.label if is_public else f"{GAP}/{rest.rpartition('/')[2].partition('?')[0]}"
