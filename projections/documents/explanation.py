"""From a claim back to the facts and events behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ledger.errors import InputError, nearest
from ledger.events.event import Event
from ledger.schemas import workflow
from ledger.state.history import History
from ledger.state.run import Observed
from projections.documents import catalog
from projections.documents.faults import faults
from projections.judge import trace, verdicts
from projections.judge.gates import GateState
from projections.judge.verdicts import Assessment


@dataclass(frozen=True)
class Explanation:
    facts: Sequence[Observed | trace.Cited]
    gate: GateState | None = None


def explain(assessment: Assessment, name: str, modeled: Sequence[trace.Cited]) -> Explanation:
    """A gate's facts come from the runs that count, those that broke it first. A fact comes from every run."""
    if name in assessment.gates:
        gate = assessment.gates[name]
        causes = [
            cause
            for judgement in gate.judgements
            if any(check.fact == "engine.outcome" for check in judgement.checks)
            and (cause := judgement.view.fact("engine.failure"))
        ]
        facts = gate.facts + [cause for cause in causes if cause not in gate.facts]
        broken = {(fault.seen.event.id, fault.seen.fact.name) for fault in faults(gate)}
        return Explanation(sorted(facts, key=lambda seen: (seen.event.id, seen.fact.name) not in broken), gate)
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
    name, document = _original(history, path, stated)
    leaves = {leaf.pointer: leaf for leaf in trace.leaves(document)}
    if pointer not in leaves:
        raise InputError(f"{name} has no single value at '{pointer}'; {nearest(pointer, leaves)}")
    leaf = leaves[pointer]
    in_file = next((each for each in trace.leaves(trace.Traced(stated)) if each.pointer == pointer), None)
    agrees = in_file is not None and (type(in_file.value), in_file.value) == (type(leaf.value), leaf.value)
    grounds = leaf.grounds
    if grounds.also:
        grounds = replace(grounds, events=[*leaves[grounds.also].grounds.events, *grounds.events])
    return Leaf(leaf.value, trace.events_behind(grounds), list(grounds.facts)), agrees


def _original(history: History, path: str, stated: Any) -> tuple[str, trace.Traced]:
    """The document that the path names. Only for a file that was moved or renamed are all of them built."""
    strict = isinstance(stated, dict) and workflow.is_packet(stated) and workflow.is_strict(stated)
    for name, document in catalog.project_for(history, path, strict).documents.items():
        if path.endswith(f"/{name}"):
            return name, document
    documents = catalog.project(history, strict).documents
    for name, document in documents.items():
        if trace.plain(document) == stated:
            return name, document
    raise InputError(f"{path} is not a document of this ledger, which gives {', '.join(documents) or 'none'}")
