"""`verify --deep`: derive every recorded plan and fact again from the bytes that it cites."""

from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress

from collectors.deep_check import facts
from collectors.parsers.plans import toml_plan
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.documents import DocumentImported
from ledger.events.bodies.files import FolderEntry
from ledger.events.bodies.pins import SourcePinned
from ledger.events.bodies.reviews import ReviewRecorded
from ledger.events.bodies.runs import RunStarted
from ledger.plan.comparison import same
from ledger.plan.plan import NamedFile
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import Run
from ledger.verify.verification import Answer
from ledger.wording import short

Check = Callable[[LedgerFolder, History], tuple[list[str], list[str]]]
"""Gives what is wrong, and what it cannot settle."""

VerdictChanges = Callable[[History, History], Iterable[str]]
"""Says where the judge makes something else of the second history than of the first."""


def rederive(folder: LedgerFolder, history: History, forecasts: Check, verdict_changes: VerdictChanges) -> Answer:
    erased = history.state.erased_objects
    problems = [
        problem
        for revision in history.revisions.values()
        if revision.body.file.object not in erased and not history.state.trust.is_late(revision.event)
        for problem in _plan_problems(folder, revision, erased)
    ]
    checked = facts.rederive(folder, history)
    problems += checked.wrong
    remarks = [*(f"{ref}: could not be checked: it was redacted" for ref in sorted(erased, key=str)), *checked.remarks]
    for check in (*_other_checks(history), forecasts):
        wrong, open_questions = check(folder, history)
        problems += wrong
        remarks += open_questions
    for run in history.runs.values():
        problems += _other_terms(folder, run)
        plan = run.entry.plan
        if probes := (plan.probes.keys() - {*plan.load_probes, *plan.drift_probes}) & run.evidence.keys():
            listed = ", ".join(sorted(probes))
            remarks.append(
                f"run {short(run.id)}: could not be checked: whether each answer was judged rightly in {listed}"
            )

    unsettled = list(checked.unsettled)
    if checked.reread:
        changes = verdict_changes(history, history.with_events(checked.reread))
        unsettled += [f"with all that this release's parsers read, {change}; {facts.REPARSE}" for change in changes]
    # An absent body states no fact, and it is for `complete` to answer for it.
    doubts = [each for each in history.doubts() if each.event.content is not None]
    # Nobody can retract a run whose plan was redacted, and its candidate never qualifies.
    planless = {run.id for run in history.of(RunStarted) if run.body.plan in history.state.erased_events}
    remarks += [f"run {short(run)}: could not be checked: its plan was redacted" for run in sorted(planless)]
    doubts = [each for each in doubts if getattr(each.event.body, "run", each.event.id) not in planless]
    unsettled += [f"{each.event.place}: {each.reason}" for each in doubts]

    counts = (
        f"facts derived again from their bytes: {checked.derived:,}; could not be checked: {len(unsettled + remarks):,}"
    )
    if unsettled and not problems:
        return Answer("inconclusive", [counts, *unsettled, *remarks])
    if checked.reread:
        remarks.append("earlier parsers read some files: of those readings, only the facts' values were checked")
    return Answer.unless(problems, counts, *remarks)


def _other_terms(folder: LedgerFolder, run: Run) -> Iterator[str]:
    """A load record is judged by the SLO and the counts in its head, so those must be the plan's."""
    for role, probe in run.entry.plan.load_probes.items():
        from collectors.parsers.records import load_record

        for evidence in filter(None, (run.evidence.get(role), run.replacements.get(role))):
            if (ref := evidence.body.file.object) not in run.erased:
                with folder.open_object(ref) as stream, suppress(InputError):
                    if not same(load_record.read_head(stream).probe.terms(), probe.terms()):
                        yield f"{evidence.event.place}: {ref} is the record of another probe than the plan's {role}"


def _other_checks(history: History) -> Iterator[Check]:
    """Each is loaded only where there is work for it, so that an auditor has less code to trust."""
    if history.of(FolderEntry):
        from collectors.deep_check import folders

        yield folders.rederive
    if history.of(DocumentImported):
        from collectors.deep_check import documents

        yield documents.rederive
    if history.of(SourcePinned):
        from collectors.deep_check import pins

        yield pins.rederive
    if history.of(ReviewRecorded):
        from collectors.deep_check import reviews

        yield reviews.rederive
    if any(run.entry.plan.drift_probes.keys() & run.evidence.keys() for run in history.runs.values()):
        from collectors.deep_check import drift

        yield drift.rederive


def _plan_problems(folder: LedgerFolder, revision: Revision, erased: Set[ObjectRef]) -> Iterator[str]:
    place, file, plan = revision.event.place, revision.body.file, revision.body.plan
    with folder.open_object(file.object) as stream:
        try:
            if not same(toml_plan.parse(stream.read()).stored(), plan.with_files({}).stored()):
                yield f"{place}: the plan is not what {file.object} says"
        except InputError as error:
            yield f"{place}: {file.object} is no plan: {error}"
    for name, candidate in plan.candidates.items():
        for path, frozen in candidate.files.items():
            stored = revision.body.files.get(name, {}).get(path)
            if stored is None and (frozen.options is not None or frozen.server):
                yield f"{place}: the options of {name} come from no stored file"
            elif stored and stored.object not in erased and not _holds(folder, stored.object, frozen):
                yield f"{place}: a file of {name} is not what {stored.object} says"


def _holds(folder: LedgerFolder, ref: ObjectRef, frozen: NamedFile) -> bool:
    from collectors.parsers.plans import named_file

    with folder.open_object(ref) as stream, suppress(InputError):
        read = named_file.parse(stream.read(), frozen.options is not None, bool(frozen.server))
        return same(read.stored(), frozen.stored())
    return False
