"""Gate states as JSON: `PLAN/gates.json`, and what `evidence gates --json` prints."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from ledger.bodies.base import ObjectRef
from ledger.event import Event
from ledger.history import Entry, Evidence, History, Run
from projections import ceilings, reasons, verdicts
from projections.amendments import Amendment, Change, amendments
from projections.evidence import Check, RunView
from projections.gates import GateState, Judgement
from projections.privacy import WITHHELD
from projections.trace import Traced, constant

SCHEMA = "evidence-ledger/gates/v1"

_LAUNCH_KEYS = {"command", "oracle", "env", "url", "devices", "volumes"}


@dataclass(frozen=True)
class GateDocument:
    history: History
    disclose: reasons.Disclosure
    unreadable: Set[ObjectRef] = frozenset()

    def of(self, entries: Mapping[str, Entry]) -> Traced:
        revisions = {entry.plan.name: entry.revision for entry in entries.values()}
        document = {
            "schema": constant(SCHEMA),
            "plans": {name: self._plan(name) for name in revisions},
            "candidates": {label: self._candidate(entry) for label, entry in entries.items()},
        }
        return Traced(document, [revision.event for revision in revisions.values()])

    def _plan(self, name: str) -> Traced:
        revision = self.history.plans[name][-1]
        plan = {
            "revision": revision.id,
            "amendments": [_amendment(amendment) for amendment in amendments(self.history, name)],
            "withdrawn": self._beside(verdicts.withdrawn(self.history, name)),
        }
        return Traced(plan, [revision.event])

    def _candidate(self, entry: Entry) -> Traced:
        standing = verdicts.standing(self.history, entry, self.unreadable)
        amended = amendments(self.history, entry.plan.name)
        verdict, promotions = verdicts.traced(standing), verdicts.promotions(self.history, standing)
        candidate = {
            "id": entry.candidate.id,
            "plan": entry.plan.name,
            "verdict": verdict,
            "amended": Traced(bool(amended), [entry.revision.event, *(each.earlier.event for each in amended)]),
            "retracted": [_retraction(run) for run in standing.retracted],
            "pruned": [_pruning(pruning) for pruning in standing.prunings],
            "promoted": Traced(
                any(not each.stale for each in promotions),
                [*verdict.events, *(each.promoted.event for each in promotions)],
            ),
            "promotions": [_promotion(each, verdict) for each in promotions],
            "gate_state": Traced(standing.digest, verdict.events),
            "gates": {name: self._gate(entry, name, gate) for name, gate in standing.gates.items()},
            "runs": [_run(view) for view in standing.views],
            "doubts": [
                Traced({"event": event.id, "kind": event.kind, "reason": why}, [event])
                for event, why in standing.doubts
            ],
            "earlier_recipes": self._beside(verdicts.earlier_recipes(self.history, entry)),
            "other_plans": self._beside(verdicts.in_other_plans(self.history, entry)),
        }
        return Traced(candidate, [entry.revision.event])

    def _beside(self, entries: Iterable[Entry]) -> list[Traced]:
        """Candidates that have runs and are not being asked about, so that their failures stay in sight."""
        standings = (verdicts.standing(self.history, entry, self.unreadable) for entry in entries)
        return [
            Traced(
                {
                    "plan": standing.entry.plan.name,
                    "name": standing.entry.name,
                    "id": standing.entry.candidate.id,
                    "verdict": verdicts.traced(standing),
                    "runs": [Traced(view.run.id, [view.run.started.event]) for view in standing.views],
                    "retracted": [_retraction(run) for run in standing.retracted],
                },
                [standing.entry.revision.event],
            )
            for standing in standings
            if standing.views or standing.prunings
        ]

    def _gate(self, entry: Entry, name: str, gate: GateState) -> Traced:
        plan = entry.revision.event
        state = {
            "state": gate.state,
            "advisory": Traced(gate.advisory, [plan]),
            "reason": reasons.reason(name, gate, self.disclose),
            "runs": [self._judgement(plan, judgement) for judgement in gate.judgements],
        }
        return Traced(state, [plan, *(event for j in gate.judgements for event in j.view.run.events())], gate.facts)

    def _judgement(self, plan: Event, judgement: Judgement) -> Traced:
        run = judgement.view.run
        judged = {
            "run": Traced(run.id, [run.started.event]),
            "result": "broke" if judgement.broke else "met" if judgement.met else "undecided",
            "counts": judgement.broke or judgement.counts,
            "checks": [self._check(plan, check, judgement) for check in judgement.checks],
        }
        return Traced(judged, [plan, *run.events()], [seen for check in judgement.checks for seen in check.observed])

    def _check(self, plan: Event, check: Check, judgement: Judgement) -> Traced:
        compared: dict[str, Any] = {
            "require": Traced(reasons.requirement(check), [plan]),
            "holds": check.holds,
        }
        for key, seen in (("value", check.left), ("other_value", check.right)):
            if seen:
                compared[key] = Traced(self.disclose(seen, check.required), facts=[seen])
        if samples := reasons.samples_behind(check, judgement):
            compared["samples"] = Traced(samples.value, facts=[samples])
        return Traced(compared, [plan, judgement.view.run.started.event], check.observed)


def _retraction(run: Run) -> Traced:
    assert run.retracted
    event = run.retracted.event
    return Traced({"run": run.id, "reason": run.retracted.body.reason, "event": event.id, "time": event.time}, [event])


def _pruning(pruning: verdicts.Pruning) -> Traced:
    pruned, retracted = pruning
    described = {
        "event": pruned.id,
        "time": pruned.event.time,
        "reason": pruned.body.reason,
        "retracted": Traced(retracted.body.reason, [retracted.event]) if retracted else None,
    }
    return Traced(described, [pruned.event])


def _promotion(promotion: verdicts.Promotion, verdict: Traced) -> Traced:
    event, body = promotion.promoted.event, promotion.promoted.body
    described = {
        "event": event.id,
        "time": event.time,
        "log": event.log,
        "reason": body.reason,
        "gate_state": body.gate_state,
        "stale": Traced(promotion.stale, [event, *verdict.events]),
    }
    return Traced(described, [event])


def _run(view: RunView) -> Traced:
    run = view.run
    sources = {
        role: Traced(
            {
                "object": str(evidence.body.file.object),
                "parser": f"{evidence.body.parser.name} {evidence.body.parser.version}",
                "shared": evidence.body.shared,
                "discrepancies": len(evidence.body.discrepancies),
                "reparsed": [
                    Traced(old.id, [old.event])
                    for old in run.superseded
                    if old.body.role == role and _was_reparsed(old, run)
                ],
            },
            [evidence.event],
        )
        for role, evidence in sorted(run.evidence.items())
    }
    described = {
        "id": run.id,
        "mode": run.mode,
        "time": run.started.event.time,
        "status": Traced(verdicts.run_status(view), run.events()),
        "retracted": Traced(bool(run.retracted), run.events()),
        "sources": sources,
        "warnings": [Traced(text, [view.entry.revision.event], [seen]) for text, seen in ceilings.cannot_fail(view)],
    }
    return Traced(described, [run.started.event])


def _was_reparsed(old: Evidence, run: Run) -> bool:
    """As against facts that a live run replaced as its files grew."""
    new = run.evidence[old.body.role].body
    return (old.body.parser, old.body.definition) != (new.parser, new.definition)


def _amendment(amendment: Amendment) -> Traced:
    event = amendment.revision.event
    described = {"event": event.id, "time": event.time, "changes": [_change(change) for change in amendment.changes]}
    return Traced(described, [amendment.earlier.event, event])


def _change(change: Change) -> dict[str, Any]:
    """How a server is launched or reached names paths and hosts, so only the fact of such a change is told."""
    private = not _LAUNCH_KEYS.isdisjoint(change.key[2:])
    before, after = (WITHHELD if private and value is not None else value for value in (change.before, change.after))
    return Change(change.key, before, after).stored()
