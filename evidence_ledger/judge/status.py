"""One line for each candidate, in the order of its plan's objective."""

from collections.abc import Iterator, Mapping, Sequence, Set
from operator import attrgetter
from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.orphans import running
from evidence_ledger.base.output import Output
from evidence_ledger.judge.gates import look_up
from evidence_ledger.judge.since_output import Since
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.reviews import REVIEWS
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections import privacy
from projections.documents.gate_document import gates_of
from projections.documents.models.choice import Choice
from projections.documents.models.gates import Gates
from projections.documents.ranking import described
from projections.judge import trace, verdicts
from projections.judge.ranking import Gap, limits_on, ranking_of
from projections.judge.reviews import blockers_of, reviews_of
from projections.report import notices


class Standing(Output):
    """`objective` is the median over the runs that count, and `gap` says how it stands to the best."""

    name: str
    verdict: verdicts.Verdict
    objective: int | float | None
    gap: Gap | None
    runs: int
    retracted: int
    running: int
    promoted: bool
    remarks: list[str]


class PlanStatus(Output):
    """`best`, `goal`, `figure` and `reason` are null for a plan without an objective."""

    best: str | None
    goal: Literal["maximize", "minimize"] | None
    figure: str | None
    reason: str | None
    amended: bool
    candidates: list[Standing]
    limits: SkipJsonSchema[list[float]] = Field(default=[], exclude=True)
    """Those that gates set on the objective, for rounding it."""


class StatusOutput(Output):
    """`evidence status --json`. The wording of `reason` and `remarks` may change. Only `--since` gives `since`."""

    plans: dict[str, PlanStatus]
    since: Since | None = None


def status(ledger: Handle, labels: Sequence[str], pin: Path | None = None) -> StatusOutput:
    """A plan with an objective is ranked whole, whichever of its candidates are shown."""
    history, entries, known = look_up(
        ledger, labels, whole_if=lambda plan: plan.objective is not None, topics=[REVIEWS]
    )
    newer = () if labels else dict.fromkeys(plan.advice for plan in history.newer_plans.values())
    for warning in (*history.state.notes, *known.warnings, *newer):
        ledger.notify(warning)
    if not entries and not newer:
        ledger.notify(f"{history.no_plan}: `evidence plan FILE` freezes one", "note")
    shown, unreadable = {entry.label for entry in entries.values()}, ledger.folder.unreadable(history.objects())
    plans: dict[str, dict[str, PlannedCandidate]] = {entry.plan.name: {} for entry in entries.values()}
    for entry in history.entries().values():
        if entry.plan.name in plans and (entry.plan.objective or entry.label in shown):
            plans[entry.plan.name][entry.name] = entry
    document = gates_of(history, {each.label: each for each in entries.values()}, privacy.in_full, unreadable)
    alive = running(ledger)
    ranked = {plan: _plan(history, plan, each, document, unreadable, alive) for plan, each in plans.items()}
    if pin is None:
        return StatusOutput(plans=ranked)
    from evidence_ledger.judge.since import since

    reached = {(plan, each.name): each.verdict for plan, status in ranked.items() for each in status.candidates}
    return StatusOutput(plans=ranked, since=since(ledger, pin, labels, reached))


def _plan(
    history: History,
    plan: str,
    entries: Mapping[str, PlannedCandidate],
    document: Gates,
    unreadable: Set[ObjectRef],
    running: Set[str],
) -> PlanStatus:
    """`entries` are ranked, by name. `document` has those that are shown, as PLAN/NAME."""
    reviews = reviews_of(history, plan)
    blockers = {name: blockers_of(history, entry, reviews) for name, entry in entries.items()}
    choice = _choice(history, [*entries.values()], unreadable)
    ranked = {each.name: each for each in choice.candidates} if choice else {}
    standings = []
    for name in (name for name in ranked or entries if entries[name].label in document.candidates):
        label = entries[name].label
        candidate, rank = document.candidates[label], ranked.get(name)
        under_way = sum(run.id in running and run.status == "unfinished" for run in candidate.runs)
        remarks = [] if under_way and candidate.verdict == "incomplete" else [*_remarks(document, label)]
        remarks += [f"blocked by {blocker}" for blocker in blockers[name]]
        if rank and rank.why_none and candidate.verdict == "qualified":
            remarks.append(f"not ranked: {rank.why_none}")
        standings.append(
            Standing(
                name=name,
                verdict=candidate.verdict,
                objective=rank.objective if rank else None,
                gap=rank.gap if rank else None,
                runs=len(candidate.runs),
                retracted=len(candidate.retracted),
                running=under_way,
                promoted=candidate.promoted,
                remarks=remarks,
            )
        )
    chosen = {key: getattr(choice, key, None) for key in ("best", "goal", "figure", "reason")}
    limits = limits_on(history.plans[plan][-1].body.plan, choice.figure) if choice else []
    return PlanStatus(**chosen, amended=bool(document.plans[plan].amendments), candidates=standings, limits=limits)


def _choice(history: History, entries: Sequence[PlannedCandidate], unreadable: Set[ObjectRef]) -> Choice | None:
    if not (ranking := ranking_of(history, [verdicts.assess(history, entry, unreadable) for entry in entries])):
        return None
    return Choice.model_validate(trace.plain(described(ranking, len(entries[0].plan.candidates))))


def _remarks(document: Gates, label: str) -> Iterator[str]:
    """The first cause of a verdict other than `qualified`, and what must stand beside a pass."""
    candidate = document.candidates[label]
    for gate, text in notices.causes(document, label)[:1]:
        yield f"{gate}: {text.partition('; ')[0]}" if gate else text
    if candidate.promotions and not candidate.promoted:
        yield "its promotion is stale"
    if candidate.verdict == "qualified":
        if candidate.not_seen:
            yield notices.not_seen_in_words(candidate.not_seen)
        if any(each.more_runs_than_planned for gate in candidate.gates.values() for each in gate.against_baseline):
            yield "more runs than planned"
        if (baseline := candidate.baseline) and baseline.amended and baseline.plan != candidate.plan:
            yield "its baseline's plan was amended"
        if "rejected" in map(attrgetter("verdict"), candidate.other_plans):
            yield "rejected in another plan"
