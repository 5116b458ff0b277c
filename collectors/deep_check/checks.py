"""`verify --deep`: derive every recorded plan and fact again from the bytes that it cites."""

import hashlib
from collections.abc import Callable, Iterator

from collectors.deep_check import documents, folders, pins, reviews
from collectors.ingest.observation import Observation, observe, runs_holding
from collectors.parsers import formats
from collectors.parsers.plans import toml_plan
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.runs import FactsReplaced
from ledger.plan.comparison import same
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import FactsEvent, PlannedCandidate, Run
from ledger.verify.verification import Answer
from ledger.wording import short

Check = Callable[[LedgerFolder, History], tuple[list[str], list[str]]]
"""Gives what is wrong, and what it cannot settle."""

_OTHER_CHECKS = (folders.rederive, documents.rederive, pins.rederive, reviews.rederive)


def rederive(folder: LedgerFolder, history: History, forecasts: Check) -> Answer:
    erased = history.state.erased_objects
    plans = [revision for revision in history.revisions.values() if revision.body.file.object not in erased]
    problems = [
        problem
        for revision in plans
        if not history.state.trust.is_late(revision.event)
        for problem in _plan_problems(folder, revision)
    ]
    unsettled, remarks, facts = [], [f"{ref}: not settled: it was redacted" for ref in sorted(erased, key=str)], 0
    for run in history.runs.values():
        for evidence in (*run.superseded, *run.evidence.values(), *run.replacements.values()):
            if evidence.body.file.object in erased:
                continue
            place, parser = evidence.event.place, evidence.body.parser
            format = formats.ALL_FORMATS.get(parser.name)
            if evidence.body.plan in history.state.erased_events:
                remarks.append(f"{place}: not settled: the plan under which it was read was redacted")
            elif format and format.version == parser.version:
                problems += [f"{place}: {problem}" for problem in _fact_problems(folder, history, run, evidence)]
                facts += len(evidence.body.facts)
            elif run.retracted or evidence in run.superseded:
                remarks.append(f"{place}: not settled, and no longer counted: read by {parser.name} {parser.version}")
            else:
                unsettled.append(f"{place}: read by {parser.name} {parser.version}, which this release does not have")
    for check in (*_OTHER_CHECKS, forecasts):
        wrong, open_questions = check(folder, history)
        problems += wrong
        remarks += open_questions
    for run in history.runs.values():
        if probes := run.entry.plan.probes.keys() & run.evidence.keys():
            listed = ", ".join(sorted(probes))
            remarks.append(f"run {short(run.id)}: not settled: whether each answer was judged rightly in {listed}")
    # An absent body states no fact, and it is for `complete` to answer for it.
    unsettled += [f"{each.event.place}: {each.reason}" for each in history.doubts() if each.event.content is not None]

    counts = f"facts derived again from their bytes: {facts:,}; not settled: {len(unsettled) + len(remarks):,}"
    if unsettled and not problems:
        return Answer("inconclusive", [counts, *unsettled, *remarks])
    return Answer.unless(problems, counts, *remarks)


def _plan_problems(folder: LedgerFolder, revision: Revision) -> Iterator[str]:
    place, file = revision.event.place, revision.body.file
    with folder.open_object(file.object) as stream:
        try:
            if not same(toml_plan.parse(stream.read()).stored(), revision.body.plan.stored()):
                yield f"{place}: the plan is not what {file.object} says"
        except InputError as error:
            yield f"{place}: {file.object} is no plan: {error}"


def _fact_problems(folder: LedgerFolder, history: History, run: Run, evidence: FactsEvent) -> Iterator[str]:
    body = evidence.body
    revision = history.revisions.get(body.plan)
    entry = PlannedCandidate.of(revision, body.candidate) if revision else None
    if entry is None or body.definition != entry.definition(body.role, run.mode):
        yield f"its definition of {body.role} is not that of the plan it names"
        return
    try:
        with folder.open_object(body.file.object) as stream:
            starts = observe(entry, run.mode, body.role, body.file, body.scope, stream, str(body.file.object))
    except InputError as error:
        yield str(error)
        return
    start = next((start for start in starts if start.reading.first_line == body.first_line), None)
    if start is None:
        yield f"no start begins at line {body.first_line} of {body.file.object}"
        return
    yield from _differences(evidence, start)
    if isinstance(body, FactsReplaced):
        return
    if run.mode != "asserted" and not _is_made_of_pieces(folder, run, evidence):
        yield f"{body.file.object} is not what the run committed piece by piece"
    others = [other for other in starts if other is not start]
    if not others or history.lacks_bodies_about(body.candidate):  # a start may be in a run whose facts are erased
        return
    runs = [each for each in (*history.runs_of(entry), *history.late_runs_of(entry)) if each is not run]
    for other, holder in zip(others, runs_holding(others, runs), strict=True):
        if not holder:
            yield f"the start at line {other.reading.first_line} of {body.file.object} is in no run"


def _is_made_of_pieces(folder: LedgerFolder, run: Run, evidence: FactsEvent) -> bool:
    """A live run's file is its first pieces, joined. The server's record and a harness's output are stored whole."""
    body, digest = evidence.body, hashlib.sha256()
    if run.entry.plan.harness_of(body.role) or body.role == "server":
        return True
    for piece in run.pieces.get("gpu" if body.role == "gpu.workload" else body.role, []):
        if piece.body.file.object in run.erased:
            return True
        with folder.open_object(piece.body.file.object) as stream:
            digest.update(stream.read())
        if digest.hexdigest() == body.file.object.sha256:
            return True
    return False


def _differences(evidence: FactsEvent, start: Observation) -> Iterator[str]:
    recorded, derived = evidence.body, start.body(evidence.body.run)
    stated, found = ({fact.name: fact.stored() for fact in body.facts} for body in (recorded, derived))
    for name in stated | found:
        if name not in stated:
            yield f"{name} is left out, though {recorded.file.object} gives it"
        elif not same(stated[name], found.get(name)):
            yield f"{name} is not what {recorded.file.object} gives"
    if len(stated) != len(recorded.facts):
        yield "a fact is stated twice"
    for key in ("parser", "fingerprint", "discrepancies"):
        if getattr(recorded, key) != getattr(derived, key):
            yield f"its {key} and what {recorded.file.object} gives do not agree"
