"""Each candidate's gates and verdict, and the one outcome that they add up to."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from evidence_ledger.base.current import doubted
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.notes import Note
from evidence_ledger.base.orphans import running
from evidence_ledger.base.output import Outcome
from ledger.errors import UpgradeError
from ledger.plan.plan import Plan
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.state.siblings import siblings
from ledger.verify.old_copy import Known
from ledger.wording import count
from projections import privacy
from projections.documents.gate_document import gates_of
from projections.documents.models.gates import Gates
from projections.judge import verdicts


@dataclass(frozen=True)
class Judged:
    output: Gates
    notes: Sequence[Note]
    outcome: Outcome


def gates(ledger: Handle, labels: Sequence[str], published: bool = False, partial: bool = True) -> Judged:
    """Of the named candidates, or all. What is to be `published` withholds private text.

    Without `partial`, a plan that only a newer release can read is an error, for a caller that has no exit code.
    """
    alive = running(ledger)  # before the ledger is read too, or a run that ends just then would seem to have died
    history, entries, known = look_up(ledger, labels)
    disclose = privacy.published if published else privacy.in_full
    document = gates_of(history, entries, disclose, ledger.folder.unreadable(history.objects()), siblings(history))
    if not published and (alive := alive | running(ledger)):
        document = _with_running(document, {run.id for run in history.runs.values() if not run.finished} & alive)
    notes = [Note(text) for text in (*history.state.notes, *known.warnings)]
    newer = [] if labels else list(dict.fromkeys(plan.advice for plan in history.newer_plans.values()))
    if newer and (published or not partial):  # the rest would be taken for all that there is
        raise UpgradeError(newer[0])
    notes += map(Note, newer)
    if not entries and not newer:
        notes.append(Note(f"{history.no_plan}: `evidence plan FILE` freezes one", "note"))
    reached: set[str] = {candidate.verdict for candidate in document.candidates.values()}
    if newer:
        reached.add("incomplete")
    if not labels and (lost := history.lost_candidates()):
        notes.append(Note(f"a redacted plan had {count(len(lost), 'candidate')} that can no longer be judged"))
        reached.add("incomplete")
    return Judged(document, notes, outcome_of(reached))


def _with_running(document: Gates, alive: Collection[str]) -> Gates:
    candidates = {}
    for label, candidate in document.candidates.items():
        runs = [run.model_copy(update={"status": "running"}) if run.id in alive else run for run in candidate.runs]
        candidates[label] = candidate.model_copy(update={"runs": runs})
    return document.model_copy(update={"candidates": candidates})


def outcome_of(reached: Collection[str]) -> Outcome:
    """It holds only if there are verdicts, and all are `qualified`."""
    if "rejected" in reached:
        return "failed"
    return "holds" if set(reached) == {"qualified"} else "inconclusive"


def look_up(
    ledger: Handle,
    labels: Sequence[str],
    whole_if: Callable[[Plan], bool] = lambda _: False,
    topics: Sequence[str] = (),
) -> tuple[History, dict[str, PlannedCandidate], Known]:
    """The named candidates, or all, with the events that it takes to show them, and what this copy is known to lack."""
    ledger.refuse_conflict()
    with ledger.index() as index:
        plans = index.history()
        entries = plans.select(labels) if labels else plans.entries()
        names = {entry.plan.name for entry in entries.values() if whole_if(entry.plan)}
        needed = [*entries.values(), *(entry for entry in plans.entries().values() if entry.plan.name in names)]
        left_out = [each for sibling in siblings(plans) for each in sibling.ids]
        history, known = doubted(ledger, index.history([*verdicts.ids_needed(plans, needed), *left_out, *topics]))
    return history, entries, known
