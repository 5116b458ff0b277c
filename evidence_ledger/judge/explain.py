"""The events and cited bytes behind a fact, a gate, or a value in a projected document."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from pydantic import JsonValue

from collectors.parsers.excerpts.exhibits import exhibit
from collectors.parsers.excerpts.workings import has_workings, workings
from collectors.plans.checks import producible
from evidence_ledger.base.current import doubted
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output
from evidence_ledger.base.parts import CitedPlace
from evidence_ledger.judge.failures import ProbeFailure, of_probe
from evidence_ledger.judge.gates import look_up
from ledger.disk.folder import LedgerFolder
from ledger.errors import DamageError, InputError, nearest
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.runs import Parser
from ledger.events.exhibits import Exhibit
from ledger.plan.probes import Chat, Needle
from ledger.state.history import History
from ledger.state.run import Observed
from ledger.verify.verification import verified_history
from ledger.wording import short
from projections import privacy, reasons
from projections.documents import explanation, load_curves, timing
from projections.documents.faults import faults
from projections.documents.models.gates import LoadCurve
from projections.fit import modeled_facts
from projections.judge import trace, verdicts
from projections.judge.gates import GateState
from projections.judge.measurements import Sample


class FailingRecord(Output):
    """`text` is for people: what its figures come to, and the start of its JSON with the keys that decided first."""

    place: CitedPlace
    text: str


class ShownFailure(Output):
    """Why a fact broke a gate. `records` is null where its citations show that. `more` counts those not listed."""

    summary: str
    records: list[FailingRecord] | None
    more: int


class ExplainedFact(Output):
    """`run`, `mode` and `parser` are null for a fact that is no run's evidence."""

    name: str
    value: JsonValue
    basis: Literal["declared", "observed", "modeled"]
    run: str | None
    mode: str | None
    retracted: bool
    event: str
    signer: str
    writer: str
    parser: Parser | None
    citations: list[CitedPlace]
    readable: bool
    failure: ShownFailure | None = None


class ExplainedGate(Output):
    state: str
    reason: str


class ExplainedCurve(Output):
    run: str
    probe: str
    curve: LoadCurve


class ExplainOutput(Output):
    """`evidence explain CANDIDATE FACT|GATE|PROBE --json`. `gate` is null for a fact or a probe."""

    candidate: str
    gate: ExplainedGate | None
    facts: list[ExplainedFact]
    notes: list[str]
    load: list[ExplainedCurve] = []
    failures: list[ProbeFailure] = []


class SignedEvent(Output):
    id: str
    kind: str
    signer: str
    writer: str


class ExplainDocumentOutput(Output):
    """`evidence explain FILE POINTER --json`. `value` is the ledger's, and `agrees` says whether the file has it."""

    pointer: str
    value: JsonValue
    agrees: bool
    events: list[SignedEvent]
    facts: list[ExplainedFact]


class Median(NamedTuple):
    """A candidate's figure, as it is ranked, and the value of each run that counts, by the run's id."""

    value: float
    runs: dict[str, float]


@dataclass(frozen=True)
class ExplainedClaim:
    output: ExplainOutput
    history: History
    facts: Sequence[Observed | trace.Cited]
    outcome: Outcome
    workings: Sequence[ShownFailure | None]
    """For each fact, how it follows from its records, in the form in which a failure is shown."""
    median: Median | None
    problems: Mapping[ObjectRef, str]
    """Of the facts' objects, which have all just been checked."""


@dataclass(frozen=True)
class ExplainedValue:
    output: ExplainDocumentOutput
    history: History
    leaf: explanation.Leaf
    outcome: Outcome
    workings: Sequence[ShownFailure | None]
    problems: Mapping[ObjectRef, str]


def explain_claim(ledger: Handle, candidate: str, claim: str) -> ExplainedClaim:
    history, entries, known = look_up(ledger, [candidate])
    entry, label = history.entry(candidate), next(iter(entries))
    assessment = verdicts.assess(history, entry, ledger.folder.unreadable(history.objects()))
    modeled = modeled_facts(history, entry)
    names = [
        *(each.fact.name for each in modeled),
        *explanation.names_in(assessment),
        *entry.plan.probes,
        *producible(entry.plan, entry.candidate),
    ]
    if not any(fnmatchcase(claim, name) for name in names):
        raise InputError(f"{label} has no gate or fact '{claim}'; {nearest(claim, names)}")
    is_counted = claim in entry.plan.probes.keys() - {*entry.plan.load_probes, *assessment.gates}
    asked = f"{claim}.failed" if is_counted else claim
    found = explanation.explain(assessment, asked, modeled)
    gate = None
    if found.gate:
        reason = reasons.reason(claim, found.gate, privacy.in_full, room=sys.maxsize)
        gate = ExplainedGate(state=found.gate.state, reason=reason)
    about = entry.plan.gates[claim].facts if claim in entry.plan.gates else [asked]
    about = [f"{name}.levels" if name in entry.plan.load_probes else name for name in about]
    problems = _problems(ledger.folder, found.facts)
    readable = [seen for seen in found.facts if seen.file.object not in problems]
    shown = _failures(ledger.folder, [found.gate] if found.gate else assessment.gates.values(), readable)
    facts = [_described(history, problems, seen, shown.get((seen.event.id, seen.fact.name))) for seen in found.facts]
    curves = [
        ExplainedCurve(run=view.run.id, probe=role, curve=LoadCurve.model_validate(trace.plain(curve)))
        for view in assessment.views
        for role, curve in load_curves.curves(view).items()
        if role in view.brought(about) and not view.run.retracted
    ]
    failures = [
        failure
        for view in assessment.views
        for role in view.brought(about)
        if role in view.run.entry.plan.probes and not view.run.retracted
        for failure in of_probe(ledger.folder, view, role)
    ]
    stopped = {(each.run, each.probe) for each in failures if each.probe in entry.plan.drift_probes}
    notes = [
        f"{evidence.body.file.name} of run {short(view.run.id)}: {note}"
        for view in assessment.views
        for role in view.brought(about)
        if (view.run.id, role) not in stopped  # whose one note is that failure
        for evidence in [view.run.evidence[role]]
        for note in evidence.body.notes
    ]
    notes += [
        f"run {short(view.run.id)}: {timing.age_in_words(**older)} the plan was frozen"
        for view in assessment.views
        for older in (each.value for each in timing.older_than_plan(view.run, history))
        if older["role"] in view.brought(about)
    ]
    for name in dict.fromkeys(each.probe for each in failures if each.cause == "refused" and not each.error):
        if isinstance(probe := entry.plan.probes.get(name), Chat | Needle) and not probe.keep_text:
            notes.append(f"the server's message may repeat a prompt, so {name} keeps it only with keep_text = true")
    output = ExplainOutput(
        candidate=label, gate=gate, facts=facts, notes=[*notes, *known.warnings], load=curves, failures=failures
    )
    has_evidence = facts or (curves and claim in entry.plan.load_probes)
    outcome: Outcome = "holds" if has_evidence and not known.lacks else "inconclusive"
    middle = None if found.gate or is_counted else _median(assessment.sample([claim]))
    return ExplainedClaim(
        output, history, found.facts, outcome, _workings(ledger.folder, found.facts), middle, problems
    )


def explain_value(ledger: Handle, document: Path, pointer: str) -> ExplainedValue:
    folder = ledger.folder
    try:
        stated = json.loads(document.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{document} is not JSON: {error}") from None
    history, known = doubted(ledger, verified_history(folder))
    for warning in known.warnings:
        ledger.notify(warning)
    leaf, agrees = explanation.leaf_of(history, document.absolute().as_posix(), stated, pointer)
    problems = _problems(folder, leaf.facts)
    output = ExplainDocumentOutput(
        pointer=pointer,
        value=leaf.value,
        agrees=agrees,
        events=[
            SignedEvent(id=e.id, kind=e.kind, signer=history.signer(e), writer=history.state.trust.label(e.log))
            for e in leaf.events
        ],
        facts=[_described(history, problems, seen) for seen in leaf.facts],
    )
    outcome: Outcome = "inconclusive" if known.lacks else "holds" if agrees else "failed"
    return ExplainedValue(output, history, leaf, outcome, _workings(folder, leaf.facts), problems)


def _median(sample: Sample) -> Median | None:
    """None where the runs agree, and as in a ranking, while a run that was asked cannot count."""
    values = sample.numbers()
    if not values or sample.unusable or len(set(values)) < 2:
        return None
    runs = {view.run.id: float(value) for view, value in zip(sample.counted, values, strict=True)}
    return Median(float(median(values)), runs)


def _problems(folder: LedgerFolder, facts: Sequence[Observed | trace.Cited]) -> dict[ObjectRef, str]:
    """Each object is hashed once, though every start of a log cites it."""
    return folder.object_problems([*{seen.file.object for seen in facts}])


def _workings(folder: LedgerFolder, facts: Sequence[Observed | trace.Cited]) -> list[ShownFailure | None]:
    found: dict[str, dict[str, Exhibit]] = {}
    for seen in facts:
        if isinstance(seen, Observed) and seen.event.id not in found and has_workings(seen.evidence.body):
            with suppress(InputError, DamageError), folder.open_object(seen.file.object) as stream:
                found[seen.event.id] = workings(stream, seen.evidence.body)
    return [(each := found.get(seen.event.id, {}).get(seen.fact.name)) and _shown(seen, each) for seen in facts]


def _failures(
    folder: LedgerFolder, gates: Iterable[GateState], facts: Sequence[Observed | trace.Cited]
) -> dict[tuple[str, str], Exhibit]:
    """By its event and name, for each of these facts that broke one of these gates. Their objects are intact."""
    found, asked = {}, {(seen.event.id, seen.fact.name) for seen in facts}
    for seen, question, _ in (fault for gate in gates for fault in faults(gate)):
        if (key := (seen.event.id, seen.fact.name)) in asked:
            with folder.objects.path(seen.file.object.blake3).open("rb") as stream:
                if shown := exhibit(stream, question):
                    found[key] = shown
    return found


def _shown(seen: Observed | trace.Cited, found: Exhibit) -> ShownFailure:
    records = [
        FailingRecord(
            place=CitedPlace(object=str(seen.file.object), **item.place.stored()),
            text=item.text(partial(json.dumps, ensure_ascii=False)).encode(errors="replace").decode(),
        )
        for item in found.items or ()
    ]
    return ShownFailure(summary=found.summary, records=None if found.items is None else records, more=found.more)


def _described(
    history: History, problems: Mapping[ObjectRef, str], seen: Observed | trace.Cited, failure: Exhibit | None = None
) -> ExplainedFact:
    body = seen.evidence.body if isinstance(seen, Observed) else None
    run = history.runs[body.run] if body else None
    return ExplainedFact(
        name=seen.fact.name,
        value=seen.fact.value,
        basis=seen.basis,
        run=run.id if run else None,
        mode=run.mode if run else None,
        retracted=bool(run and run.retracted),
        event=seen.event.id,
        writer=history.state.trust.label(seen.event.log),
        signer=history.signer(seen.event),
        parser=body.parser if body else None,
        citations=[CitedPlace(**place) for place in trace.citations([seen])],
        readable=seen.file.object not in problems,
        failure=failure and _shown(seen, failure),
    )
