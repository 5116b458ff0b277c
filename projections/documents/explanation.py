"""From a claim back to the facts and events behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ledger.errors import InputError, nearest
from ledger.events.event import Event
from ledger.state.history import History
from ledger.state.run import Observed
from projections.documents import catalog
from projections.judge import trace, verdicts
from projections.judge.gates import GateState
from projections.judge.verdicts import Assessment


@dataclass(frozen=True)
class Explanation:
    facts: Sequence[Observed | trace.Cited]
    gate: GateState | None = None


def explain(assessment: Assessment, name: str, modeled: Sequence[trace.Cited]) -> Explanation:
    """A gate's facts come from the runs that count. A fact comes from every run, those that count first."""
    if name in assessment.gates:
        gate = assessment.gates[name]
        causes = [
            cause
            for judgement in gate.judgements
            if any(check.fact == "engine.outcome" for check in judgement.checks)
            and (cause := judgement.view.fact("engine.failure"))
        ]
        return Explanation(gate.facts + [cause for cause in causes if cause not in gate.facts], gate)
    views = sorted(assessment.views, key=lambda view: bool(view.run.retracted))
    return Explanation(
        [seen for view in views for seen in view.stated(name)] or [each for each in modeled if each.fact.name == name]
    )


def names_in(assessment: Assessment) -> list[str]:
    """Every gate, and every fact that some run has."""
    evidence = (each for view in assessment.views for each in view.run.evidence.values())
    return [*assessment.gates, *dict.fromkeys(fact.name for each in evidence for fact in each.body.facts)]


def gates_resting_on(history: History, events: Sequence[Event]) -> dict[str, list[str]]:
    """By candidate, the gates that were judged on facts in these events. One that they concern may have none."""
    ids, subjects = {event.id for event in events}, {subject for event in events for subject in event.subjects}
    return {
        label: [
            name
            for name, gate in verdicts.assess(history, entry).gates.items()
            if any(seen.event.id in ids for seen in gate.facts)
        ]
        for label, entry in history.entries().items()
        if entry.candidate.id in subjects
    }


@dataclass(frozen=True)
class Leaf:
    value: Any
    events: list[Event]
    facts: Sequence[Observed | trace.Cited]


def leaf_of(history: History, path: str, stated: Any, pointer: str) -> tuple[Leaf, bool]:
    """What the ledger gives at a pointer of a projected file, and whether the file says the same."""
    projected = {name: trace.unfold(document) for name, document in catalog.project(history).documents.items()}
    by_path = [name for name in projected if path.endswith(f"/{name}")]
    names = by_path or [name for name, (value, _) in projected.items() if value == stated]
    if not names:
        raise InputError(f"{path} is not a document of this ledger, which gives {', '.join(projected) or 'none'}")
    leaves = projected[names[0]][1]
    if pointer not in leaves:
        raise InputError(f"{names[0]} has no single value at '{pointer}'; {nearest(pointer, leaves)}")
    leaf, in_file = leaves[pointer], trace.unfold(trace.Traced(stated))[1].get(pointer)
    agrees = in_file is not None and (type(in_file.value), in_file.value) == (type(leaf.value), leaf.value)
    return Leaf(leaf.value, trace.events_behind(leaf), list(leaf.facts)), agrees
