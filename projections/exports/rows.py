"""Plans, candidates, gates, runs and facts as plain rows with typed values."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

from pydantic import JsonValue

from ledger.plan.comparison import is_number
from ledger.plan.expression import as_json
from ledger.plan.load import level_name
from ledger.state.history import History
from ledger.state.run import Observed, PlannedCandidate, Run
from ledger.wording import short
from projections import privacy, reasons
from projections.documents.amendments import amendments
from projections.judge import verdicts
from projections.judge.identity.gate import Identity, identify
from projections.judge.measurements import Sample
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import RunView
from projections.judge.side_by_side import numeric_facts
from projections.judge.survivors import survivors
from projections.judge.verdicts import Assessment

Row = dict[str, Any]

FACT_COLUMNS = (
    *("plan", "candidate", "run", "fact", "value", "event", "type", "source", "counts", "caveat"),
    *("retracted", "mode", "status", "verdict", "current", "candidate_id"),
)
_TYPES = {bool: "boolean", int: "number", float: "number", str: "text", type(None): "null"}


def facts(history: History, entries: Iterable[PlannedCandidate]) -> list[Row]:
    """Every fact of every run. A run that has none still gets a row, so that it cannot go unseen."""
    rows = []
    for key, assessment in _assessed(history, entries):
        entry = assessment.entry
        about = {"verdict": assessment.verdict, "current": key["candidate"] == entry.name}
        for view in _views(assessment):
            run = view.run
            shared = key | about | _about_run(view) | {"candidate_id": entry.candidate.id}
            for stated in [*_facts_of(view)] or [{"event": run.id, "counts": False}]:
                row = shared | stated
                rows.append({column: row.get(column) for column in FACT_COLUMNS})
    return rows


def tables(history: History, entries: Iterable[PlannedCandidate]) -> dict[str, list[Row]]:
    entries = list(entries)
    assessed = _assessed(history, entries)
    views = [(key, view) for key, assessment in assessed for view in _views(assessment)]
    return {
        "plans": [
            {"plan": plan, "revision": history.plans[plan][-1].id, "amendments": len(amendments(history, plan))}
            for plan in sorted({entry.plan.name for entry in entries})
        ],
        "candidates": [key | _candidate(history, each, key["candidate"]) for key, each in assessed],
        "matrix": [
            key | {"name": name, "value": value}
            for key, each in assessed
            for name, value in each.entry.candidate.matrix.items()
        ],
        "gates": [
            key
            | {"gate": name, "state": gate.state, "advisory": gate.advisory}
            | {"reason": reasons.reason(name, gate, _disclosed(history))}
            for key, each in assessed
            for name, gate in each.gates.items()
        ],
        "runs": [key | _about_run(view) | _course(view) for key, view in views],
        "levels": [key | level for key, view in views for level in _levels(view.run)],
        "facts": facts(history, entries),
        "figures": [key | figure for key, each in assessed for figure in _figures(each)],
    }


def _assessed(history: History, entries: Iterable[PlannedCandidate]) -> list[tuple[Row, Assessment]]:
    """With their earlier recipes and, of a whole plan, what was withdrawn. Those are named NAME@ID."""
    present = {(entry.plan.name, entry.name): entry for entry in entries}
    former = [each for entry in present.values() for each in verdicts.earlier_recipes(history, entry)]
    for plan in {plan for plan, _ in present}:
        candidates = history.plans[plan][-1].body.plan.candidates
        if all((plan, name) in present for name, each in candidates.items() if history.holds(each.id)):
            former += verdicts.withdrawn(history, plan)
    named = present | {
        (each.plan.name, f"{each.name}@{short(each.candidate.id)}"): each
        for each in former
        if history.holds(each.candidate.id)
    }
    return [
        ({"plan": plan, "candidate": name}, verdicts.assess(history, named[plan, name])) for plan, name in sorted(named)
    ]


def _views(assessment: Assessment) -> list[RunView]:
    return [*assessment.views, *(RunView(run, assessment.entry, frozenset()) for run in assessment.late)]


def _candidate(history: History, assessment: Assessment, name: str) -> Row:
    candidate = assessment.entry.candidate
    return {
        "candidate_id": candidate.id,
        "current": name == assessment.entry.name,
        "verdict": assessment.verdict,
        "promoted": verdicts.is_promoted(history, assessment),
        "doubts": "; ".join(doubt.reason for doubt in assessment.doubts) or None,
        **{key: getattr(candidate, key) for key in ("engine", "model", "revision", "image", "baseline", "matrix")},
        "recipe": candidate.stored(),
    }


def _about_run(view: RunView) -> Row:
    run = view.run
    return {"run": run.id, "mode": run.mode, "status": verdicts.run_status(view), "retracted": bool(run.retracted)}


def _course(view: RunView) -> Row:
    run = view.run
    return {
        "started": run.started.event.time,
        "finished": run.finished.event.time if run.finished else None,
        "retraction": run.retracted.body.reason if run.retracted else None,
        "late": run.late,
        "counts": not (run.retracted or run.late or identify(view).discount([])),
    }


def _levels(run: Run) -> Iterator[Row]:
    for role, probe in run.entry.plan.load_probes.items():
        if (tried := run.observed(role, f"{role}.levels")) and isinstance(tried.value, list):
            for level in dict.fromkeys(filter(is_number, tried.value)):
                prefix = f"{role}.{level_name(probe, level)}."
                yield {"run": run.id, "probe": role, "axis": probe.axis, "level": level, "prefix": prefix}


def _facts_of(view: RunView) -> Iterator[Row]:
    """Where the log and the server both state a fact, each has a row, and the one that the gates read counts."""
    run, identity = view.run, identify(view)
    standing = [run.observed(role, name) for role in sorted(run.evidence) for name in run.evidence[role].body.by_name]
    late = [Observed(fact, evidence) for evidence in run.late_evidence for fact in evidence.body.facts]
    for observed in filter(None, (*standing, *late)):
        name, role = observed.fact.name, observed.evidence.body.role
        read = view.fact(name)
        caveat = _caveat(identity, name)
        value = _value(observed, observed.file.object in run.erased)
        yield {
            "fact": name,
            "value": value,
            "event": observed.event.id,
            "type": _TYPES.get(type(value), "json"),
            "source": role,
            "counts": bool(read and read.event.id == observed.event.id and not (run.retracted or run.late)),
            "caveat": reasons.in_words(caveat) if caveat else None,
        }


def _caveat(identity: Identity, fact: str) -> Reason | None:
    """A sample passes over a run whose failed requests have broken a gate. A table must still say so."""
    if why := identity.discount([fact]):
        return why
    if not identity.view.fact(fact):
        return None
    lost = survivors(identity.view, [fact])
    return next((why for _, why in Sample.of([identity], [fact]).unusable), lost.reason if lost else None)


def _figures(assessment: Assessment) -> Iterator[Row]:
    """From the values that an objective would rank by."""
    for fact in sorted(numeric_facts(assessment)):
        sample = assessment.sample([fact])
        values = sample.numbers() or []
        left_out = {view.run.id: why for view, why in sample.unusable}
        stating = [identity for identity in assessment.identities if identity.view.fact(fact)]
        left_out |= {each.view.run.id: why for each in stating if (why := _caveat(each, fact))}
        gone = assessment.without_their_recording(fact) & {each.view.run.id for each in stating}
        left_out |= dict.fromkeys(gone, Reason(Code.OTHER_RECORDING, role=assessment.entry.plan.role_of(fact)))
        caveats = [*left_out.values(), *(why for _, why in sample.understated)]
        ends = (median(values), min(values), max(values)) if values else ()
        if stating:
            yield dict(zip(("median", "min", "max"), map(as_json, ends), strict=False)) | {
                "verdict": assessment.verdict,
                "fact": fact,
                "runs": len(values),
                "left_out": len(left_out),
                "caveat": reasons.in_words(caveats[0]) if caveats else None,
            }


def _value(observed: Observed, is_redacted: bool) -> JsonValue:
    """Text from a redacted file may be the very thing that it was redacted for."""
    return privacy.published(observed) if is_redacted else observed.value


def _disclosed(history: History) -> reasons.Disclosure:
    erased = history.state.erased_objects
    return lambda seen, _: _value(seen, seen.file.object in erased) if isinstance(seen, Observed) else seen.value
