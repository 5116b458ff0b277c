"""Gate states as JSON: `PLAN/gates.json`, and what `evidence gates --json` prints."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.trust import Redacted
from ledger.events.event import Event, Signed
from ledger.plan.expression import as_json
from ledger.plan.plan import IDENTITY
from ledger.plan.probes import Load
from ledger.pointers import pointer_of
from ledger.state import stamps
from ledger.state.history import History
from ledger.state.run import FactsEvent, PlannedCandidate, Run
from ledger.state.siblings import Sibling
from projections import privacy, reasons
from projections.documents import ceilings, load_curves, timing
from projections.documents.amendments import Amendment, Change, amendments
from projections.documents.models.gates import Gates, OtherCandidate
from projections.documents.signers import signature, writer_of
from projections.documents.versions import VERSIONS
from projections.judge import corrections, verdicts
from projections.judge.gates import GateState
from projections.judge.judgements import Judgement
from projections.judge.run_view import Check, RunView
from projections.judge.trace import Traced, constant, plain
from projections.judge.versus import Versus
from projections.privacy import WITHHELD

SCHEMA = "evidence-ledger/gates/v1"

_Other = TypeVar("_Other")

# Of a candidate or a probe, the other keys name paths, hosts, devices or prompts, or may come to.
_PUBLIC_KEYS = {
    "candidates": {
        "engine",
        "engine_version",
        "model",
        "revision",
        "settings",
        "hardware",
        "expect",
        "machine_class",
        "rollback",
        "baseline",
        "license",
    },
    "probes": {
        "kind",
        "repeat",
        "max_tokens",
        "timeout_s",
        "depths",
        "context_tokens",
        "output_reserve",
        "margin",
        "cold",
        "warm",
        "prompts",
        "tokens",
        "stream",
        "files",
        *Load.model_fields.keys() - {"request", "cases_file"},
    },
}


def gates_of(
    history: History,
    entries: Mapping[str, PlannedCandidate],
    disclose: reasons.Disclosure = privacy.published,
    unreadable: Set[ObjectRef] = frozenset(),
    left_out: Sequence[Sibling] = (),
) -> Gates:
    """The gate document of these candidates, each under its label."""
    return GateDocument(history, disclose, unreadable, left_out).typed(entries)[0]


@dataclass(frozen=True)
class GateDocument:
    history: History
    disclose: reasons.Disclosure
    unreadable: Set[ObjectRef] = frozenset()
    left_out: Sequence[Sibling] = ()
    """Not for a file, which is the same whether it is made from a ledger or from its bundle."""
    _by_recipe: dict[str, dict[str, Traced]] = field(default_factory=dict, init=False)

    def of(self, entries: Mapping[str, PlannedCandidate]) -> Traced:
        return self._with_other_plans(self._without_other_plans(entries), entries)

    def typed(self, entries: Mapping[str, PlannedCandidate]) -> tuple[Gates, Traced]:
        """The document as a model, and as `of` gives it. Plans that share a recipe share what is said of each."""
        traced = self._without_other_plans(entries)
        document = Gates.model_validate(plain(traced))
        models = {
            recipe: {plan: OtherCandidate.model_validate(plain(each)) for plan, each in self._in_plans(recipe).items()}
            for recipe in {entry.candidate.id for entry in entries.values()}
        }
        for candidate in document.candidates.values():
            candidate.other_plans.extend(_apart_from(candidate.plan, models[candidate.id]))
        return document, self._with_other_plans(traced, entries)

    def _with_other_plans(self, document: Traced, entries: Mapping[str, PlannedCandidate]) -> Traced:
        for label, entry in entries.items():
            others = _apart_from(entry.plan.name, self._in_plans(entry.candidate.id))
            document.value["candidates"][label].value["other_plans"] = others
        return document

    def _in_plans(self, recipe: str) -> dict[str, Traced]:
        """By plan, how a recipe stands there."""
        if recipe not in self._by_recipe:
            beside = self._beside(self.history.plans_with(recipe).values())
            self._by_recipe[recipe] = {each.value["plan"]: each for each in beside}
        return self._by_recipe[recipe]

    def _without_other_plans(self, entries: Mapping[str, PlannedCandidate]) -> Traced:
        revisions = {entry.plan.name: entry.revision for entry in entries.values()}
        document: dict[str, Any] = {
            "schema": constant(SCHEMA),
            "versions": constant(VERSIONS),
            "plans": {name: self._plan(name) for name in revisions},
            "candidates": {label: self._candidate(label, entry) for label, entry in entries.items()},
        }
        if others := self.history.other_redactions(entries.values()):
            document["other_redactions"] = [*map(self._redaction, others)]
        return Traced(document, [revision.event for revision in revisions.values()])

    def _assessment(self, entry: PlannedCandidate) -> verdicts.Assessment:
        return verdicts.assess(self.history, entry, self.unreadable)

    def _plan(self, name: str) -> Traced:
        revision = self.history.plans[name][-1]
        plan: dict[str, Any] = {
            "revision": revision.id,
            "amendments": [self._amendment(amendment) for amendment in amendments(self.history, name)],
            "withdrawn": self._beside(verdicts.withdrawn(self.history, name)),
        }
        if left_out := [{"name": each.name, "runs": each.runs} for each in self.left_out if each.plan == name]:
            plan["left_out"] = left_out
        return Traced(plan, [revision.event])

    def _amendment(self, amendment: Amendment) -> Traced:
        event, changes = amendment.revision.event, amendment.changes
        shown = changes if self.disclose is privacy.in_full else map(_public, changes)
        described = {**signature(self.history, event), "changes": [change.stored() for change in shown]}
        return Traced(described, [amendment.earlier.event, event])

    def _candidate(self, label: str, entry: PlannedCandidate) -> Traced:
        assessment = self._assessment(entry)
        amended = amendments(self.history, entry.plan.name)
        verdict, promotions = verdicts.traced(assessment), verdicts.promotions(self.history, assessment)
        identity = assessment.gates[IDENTITY]
        candidate = {
            "id": entry.candidate.id,
            "plan": entry.plan.name,
            "verdict": verdict,
            "not_seen": Traced([*identity.not_seen], verdict.events),
            "amended": Traced(bool(amended), [entry.revision.event, *(each.earlier.event for each in amended)]),
            "retracted": [self._retraction(run) for run in assessment.retracted],
            "pruned": [self._pruning(pruning) for pruning in assessment.prunings],
            "promoted": Traced(
                any(not each.stale for each in promotions),
                [*verdict.events, *(each.promoted.event for each in promotions)],
            ),
            "promotions": [self._promotion(each, assessment, verdict) for each in promotions],
            "gate_state": Traced(assessment.digest, verdict.events),
            "gates": {name: self._gate(label, entry, name, gate) for name, gate in assessment.gates.items()},
            "runs": [self._run(view, assessment) for view in assessment.views],
            "doubts": [_remark(doubt.event, doubt.reason) for doubt in assessment.doubts],
            "before_amendments": [
                Traced(
                    {"revision": earlier.revision.id, "verdict": verdicts.traced(self._assessment(earlier))},
                    [earlier.revision.event],
                )
                for amendment in amended
                if (earlier := PlannedCandidate.of(amendment.earlier, entry.candidate.id))
            ],
            "earlier_rules": [
                _corrected(each, verdict) for each in corrections.corrected_verdicts(self.history, assessment)
            ],
            "redactions": [self._redaction(each) for each in self.history.redactions_about(entry)],
            "disregarded": [_remark(*each) for each in self.history.disregarded_about(entry.candidate.id)],
            "earlier_recipes": self._beside(verdicts.earlier_recipes(self.history, entry)),
            "other_plans": [],
        }
        if baseline := assessment.baseline:
            other = self._other(self._assessment(baseline.entry))
            events = [each.revision.event for each in amendments(self.history, baseline.entry.plan.name)]
            described = {**other.value, "amended": Traced(bool(events), baseline.events)}
            if events:
                described["amended_by"] = [*map(self._signature, events)]
            candidate["baseline"] = Traced(described, other.events)
        return Traced(candidate, [entry.revision.event])

    def _signature(self, event: Event, **said: Any) -> Traced:
        return Traced({**signature(self.history, event), **said}, [event])

    def _redaction(self, tombstone: Signed[Redacted]) -> Traced:
        body = tombstone.body
        return self._signature(
            tombstone.event,
            reason=body.reason,
            erased=[*map(str, body.erased), *filter(None, [body.event])],
            replacement=str(body.replacement.object) if body.replacement else None,
        )

    def _retraction(self, run: Run) -> Traced:
        assert run.retracted
        event = run.retracted.event
        return Traced({"run": run.id, "reason": run.retracted.body.reason, **signature(self.history, event)}, [event])

    def _pruning(self, pruning: verdicts.Pruning) -> Traced:
        pruned, retracted = pruning
        if not retracted:
            return self._signature(pruned.event, reason=pruned.body.reason, retracted=None)
        return self._signature(
            pruned.event,
            reason=pruned.body.reason,
            retracted=Traced(retracted.body.reason, [retracted.event]),
            retraction=self._signature(retracted.event),
        )

    @cached_property
    def _stamps(self) -> dict[str, stamps.Stamp]:
        return stamps.standing(self.history)

    def _run(self, view: RunView, assessment: verdicts.Assessment) -> Traced:
        run = view.run
        described = {
            "id": run.id,
            "mode": run.mode,
            "log": run.started.event.log,
            "writer": writer_of(self.history, run.started.event),
            "time": run.started.event.time,
            "status": Traced(verdicts.run_status(view), run.events()),
            "retracted": Traced(bool(run.retracted), run.events()),
            "sources": _sources(run, assessment),
            "warnings": [Traced(text, [view.entry.revision.event], [s]) for text, s in ceilings.cannot_fail(view)],
        }
        optional = {
            "load": load_curves.curves(view),
            "stamp": timing.stamp_before(run, self.history, self._stamps),
            "older_than_plan": [*timing.older_than_plan(run, self.history)],
        }
        return Traced(described | {key: value for key, value in optional.items() if value}, [run.started.event])

    def _beside(self, entries: Iterable[PlannedCandidate]) -> list[Traced]:
        """Candidates that have runs and are not being asked about, so that their failures stay in sight."""
        return [self._other(each) for each in map(self._assessment, entries) if each.views or each.prunings]

    def _other(self, assessment: verdicts.Assessment) -> Traced:
        verdict = verdicts.traced(assessment)
        described = {
            "plan": assessment.entry.plan.name,
            "name": assessment.entry.name,
            "id": assessment.entry.candidate.id,
            "verdict": verdict,
            "runs": [Traced(view.run.id, [view.run.started.event]) for view in assessment.views],
            "retracted": [self._retraction(run) for run in assessment.retracted],
            **({"pruned": [*map(self._pruning, assessment.prunings)]} if assessment.prunings else {}),
            "promotions": [
                self._promotion(each, assessment, verdict) for each in verdicts.promotions(self.history, assessment)
            ],
        }
        return Traced(described, [assessment.entry.revision.event])

    def _promotion(self, promotion: verdicts.Promotion, assessment: verdicts.Assessment, verdict: Traced) -> Traced:
        event, body = promotion.promoted.event, promotion.promoted.body
        causes = corrections.made_stale_by(self.history, assessment, promotion)
        return self._signature(
            event,
            reason=body.reason,
            gate_state=body.gate_state,
            stale=Traced(promotion.stale, [event, *verdict.events]),
            corrections=Traced([*map(str, causes)], [event, *verdict.events] if causes else [event]),
        )

    def _gate(self, label: str, entry: PlannedCandidate, name: str, gate: GateState) -> Traced:
        plan = entry.revision.event
        # Where pairs of runs decide, a run's result rests on the other runs too. Only the state lists them.
        also = pointer_of(["candidates", label, "gates", name, "state"]) if gate.baseline else None
        state: dict[str, Any] = {
            "state": gate.state,
            "advisory": Traced(gate.advisory, [plan]),
            "reason": reasons.reason(name, gate, self.disclose),
            "runs": [self._judgement(plan, judgement, also) for judgement in gate.judgements if gate.applies],
        }
        if not gate.applies:
            state["applies"] = Traced(False, [plan])
        if gate.versus:
            state["against_baseline"] = [*map(_versus, gate.versus)]
        return Traced(state, [plan, *gate.events], gate.facts)

    def _judgement(self, plan: Event, judgement: Judgement, also: str | None) -> Traced:
        run = judgement.view.run
        judged = {
            "run": Traced(run.id, [run.started.event]),
            "result": "broke" if judgement.broke else "met" if judgement.met else "undecided",
            "counts": judgement.broke or judgement.counts,
            "checks": [self._check(plan, check, judgement, also) for check in judgement.checks],
        }
        facts = [seen for check in judgement.checks for seen in check.observed]
        return Traced(judged, [plan, *run.events()], facts, also=also)

    def _check(self, plan: Event, check: Check, judgement: Judgement, also: str | None) -> Traced:
        check = reasons.disclosed(check, judgement, self.disclose)
        compared: dict[str, Any] = {
            "require": Traced(reasons.requirement(check), [plan]),
            "holds": check.holds,
        }
        for key, seen in (("value", check.left), ("other_value", check.right)):
            if seen:
                compared[key] = Traced(self.disclose(seen, check.required), facts=[seen])
        for key, side in zip(("value", "other_value"), check.sides or (), strict=False):
            compared.setdefault(key, side)
        if check.between_starts:
            compared["baseline_against_itself"] = [
                Traced(self.disclose(s, None), facts=[s]) for s in check.between_starts
            ]
        if samples := reasons.samples_behind(check, judgement):
            compared["samples"] = Traced(samples.value, facts=[samples])
        return Traced(compared, [plan, judgement.view.run.started.event], check.observed, also=also)


def _apart_from(plan: str, by_plan: Mapping[str, _Other]) -> list[_Other]:
    others = dict(by_plan)
    others.pop(plan, None)
    return [*others.values()]


def _versus(versus: Versus) -> dict[str, Any]:
    return {
        "require": versus.comparison.text,
        "outcome": versus.outcome,
        "ratio": versus.ratio and as_json(versus.ratio.median),
        "bounds": versus.bounds and [*map(as_json, versus.bounds)],
        "runs": len(versus.own.counted),
        "baseline_runs": len(versus.theirs.counted),
        "planned_runs": versus.planned,
        "more_runs_than_planned": versus.has_more_than_planned,
    }


def _remark(event: Event, reason: str) -> Traced:
    return Traced({"event": event.id, "kind": event.kind, "reason": reason}, [event])


def _corrected(earlier: corrections.CorrectedVerdict, verdict: Traced) -> Traced:
    described = {
        "rules": earlier.rules_version,
        "verdict": earlier.verdict,
        "corrections": [*map(str, earlier.corrections)],
        "reason": reasons.corrections_in_words(earlier.corrections),
    }
    return Traced(described, verdict.events)


def _sources(run: Run, assessment: verdicts.Assessment) -> dict[str, Traced]:
    return {
        role: Traced(
            {
                "object": str(evidence.body.file.object),
                "parser": f"{evidence.body.parser.name} {evidence.body.parser.version}",
                "shared": evidence.body.shared,
                "scope": _scope(evidence),
                "also_in_retracted": [
                    Traced(other.id, other.events()) for other in assessment.retracted_with(run, role)
                ],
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


def _scope(evidence: FactsEvent) -> dict[str, Any]:
    """The rows that were chosen. A device that is not named by its index may be named by its UUID."""
    scope = evidence.body.scope
    devices = [device if isinstance(device, int) else WITHHELD for device in scope.devices]
    return scope.stored() | ({"devices": devices} if devices else {})


def _was_reparsed(old: FactsEvent, run: Run) -> bool:
    """As against facts that a live run replaced as its files grew."""
    new = run.evidence[old.body.role].body
    return (old.body.parser, old.body.definition) != (new.parser, new.definition)


def _public(change: Change) -> Change:
    """Where the values are private, only the fact of the change is told."""
    table, key = change.key[0], change.key[2] if change.key[2:] else None
    if key is None or (key in _PUBLIC_KEYS[table] if table in _PUBLIC_KEYS else key != "devices"):
        return change
    return Change(change.key, *(None if value is None else WITHHELD for value in (change.before, change.after)))
