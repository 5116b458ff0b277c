"""A candidate's verdict, and all that must be shown beside it."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from pydantic import JsonValue

from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.decisions import CandidatePromoted, CandidatePruned, PruningRetracted
from ledger.events.event import Signed
from ledger.model import digest_of
from ledger.plan.plan import IDENTITY
from ledger.state.baselines import baseline_of, named_baseline, with_baselines
from ledger.state.blockers import Blocked, VerdictBlocker
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import PlannedCandidate, Run
from ledger.wording import short
from projections.judge.drift import without_their_recording
from projections.judge.gates import GateState, judge
from projections.judge.identity.gate import Identity
from projections.judge.late_runs import against_a_pass, breaks_a_binding_gate
from projections.judge.measurements import Sample
from projections.judge.rules import PRESENT, Correction, Rules
from projections.judge.run_view import RunView
from projections.judge.trace import Traced
from projections.judge.versus import Baseline

Verdict = Literal["qualified", "rejected", "pruned", "incomplete"]
RunStatus = Literal["completed", "interrupted", "unfinished"]


class Pruning(NamedTuple):
    pruned: Signed[CandidatePruned]
    retracted: Signed[PruningRetracted] | None


class Promotion(NamedTuple):
    promoted: Signed[CandidatePromoted]
    stale: bool


@dataclass(frozen=True)
class Assessment:
    entry: PlannedCandidate
    verdict: Verdict
    gates: dict[str, GateState]
    views: Sequence[RunView]
    """Retracted runs too."""
    doubts: Sequence[VerdictBlocker]
    prunings: Sequence[Pruning] = ()
    late: Sequence[Run] = ()
    """Runs that began past their log's closing. They count for nothing."""
    unreadable: Set[ObjectRef] = frozenset()
    """The stored files that were absent or changed when it was judged."""
    baseline: Baseline | None = None
    """Where a gate reads it."""

    @cached_property
    def digest(self) -> str:
        """Of the gate state, as a promotion binds it. Any new evidence, retraction or amendment changes it."""
        state: dict[str, JsonValue] = {
            "candidate": self.entry.candidate.id,
            "plan": digest_of([self.entry.revision.body.amends, self.entry.revision.body.terms()]),
            "verdict": self.verdict,
            "gates": {name: gate.state for name, gate in self.gates.items()},
            "events": [*sorted({event.id for event in traced(self).events} - {self.entry.revision.id})],
        }
        return digest_of(state)

    @property
    def identities(self) -> Sequence[Identity]:
        """Of the runs that are not retracted."""
        return self.gates[IDENTITY].identities

    def sample(self, facts: Sequence[str]) -> Sample:
        """The values that an objective, `compare` and a table of figures take."""
        gone = {run for fact in facts for run in self.without_their_recording(fact)}
        return Sample.of([each for each in self.identities if each.view.run.id not in gone], facts)

    def without_their_recording(self, fact: str) -> set[str]:
        return without_their_recording(self.entry, fact, self.views, self.baseline)

    @property
    def is_whole(self) -> bool:
        """Every run that counts was completed, and every event about it can be read."""
        return _is_whole(self.views, self.doubts)

    @property
    def is_pruned(self) -> bool:
        """Whether or not a failure has rejected it besides."""
        return any(pruning.retracted is None for pruning in self.prunings)

    @property
    def retracted(self) -> list[Run]:
        return [run for run in (*(view.run for view in self.views), *self.late) if run.retracted]

    def retracted_with(self, run: Run, role: str) -> list[Run]:
        """For a run that counts, the retracted ones that had the same file in this role."""
        return [] if run.retracted else self._retracted_files.get((role, run.evidence[role].body.fingerprint), [])

    @cached_property
    def _retracted_files(self) -> dict[tuple[str, str], list[Run]]:
        runs: dict[tuple[str, str], list[Run]] = {}
        for run in self.retracted:
            for role, evidence in run.evidence.items():
                runs.setdefault((role, evidence.body.fingerprint), []).append(run)
        return runs


def run_status(view: RunView) -> RunStatus:
    """A log that stops before its outcome leaves a run as unfinished as a crash does: the rest might be a failure."""
    if view.run.finished is None:
        return "unfinished"
    status = view.run.finished.body.status
    return "unfinished" if status == "completed" and view.is_cut_off else status


def _is_whole(views: Sequence[RunView], doubts: Sequence[VerdictBlocker]) -> bool:
    return not doubts and all(run_status(view) == "completed" for view in views if not view.run.retracted)


_ASSESSED: WeakKeyDictionary[History, dict[tuple[str, str, frozenset[ObjectRef], Rules], Assessment]] = (
    WeakKeyDictionary()
)


def assess(
    history: History, entry: PlannedCandidate, unreadable: Set[ObjectRef] = frozenset(), rules: Rules = PRESENT
) -> Assessment:
    """Every document asks for it, and a history never changes, so it is worked out once."""
    known, key = _ASSESSED.setdefault(history, {}), (entry.revision.id, entry.name, frozenset(unreadable), rules)
    if key not in known:
        known[key] = _assess(history, entry, unreadable, rules)
    return known[key]


def _assess(history: History, entry: PlannedCandidate, unreadable: Set[ObjectRef], rules: Rules) -> Assessment:
    def views_of(each: PlannedCandidate) -> list[RunView]:
        return [RunView(run, each, unreadable, rules) for run in history.runs_of(each)]

    def plainly(each: PlannedCandidate) -> Assessment:
        """By its runs alone. That is enough to fail against, and cannot lead back here as rival revisions could."""
        return judged(each, views_of(each), (), _baseline(history, each, plainly))

    candidate, late = entry.candidate.id, history.late_runs_of(entry)
    undone = {each.body.pruning: each for each in history.of(PruningRetracted) if each.body.candidate == candidate}
    prunings = [Pruning(each, undone.get(each.id)) for each in history.decisions(CandidatePruned, entry)]
    baseline = _baseline(history, entry, lambda named: assess(history, named, unreadable, rules))
    views = views_of(entry)
    failures = [
        run
        for run in late
        if not run.retracted
        and any(
            breaks_a_binding_gate(RunView(each, under, frozenset(), rules), _baseline(history, under, plainly))
            for under in (entry, run.entry)
            for each in run.as_if_counted()
        )
    ]
    if baseline and not failures:
        failures = against_a_pass(entry, views, late, baseline, history.late_runs_of(baseline.entry))
    doubts = [
        *history.doubts_about(candidate),
        *(VerdictBlocker(run.started.event, Blocked.LATE_FAILURE, detail=short(run.id)) for run in failures),
        *(
            VerdictBlocker(review, Blocked.PLAN_REVIEW_REDACTED, detail=entry.plan.name)
            for review in history.erased_reviews(entry.plan.name)
            if candidate not in review.subjects and rules.has(Correction.ERASED_REVIEW_HOLDS_PLAN)
        ),
    ]
    found = judged(entry, views, doubts, baseline, prunings)
    rivals = (_in_a_rival(entry, revision) for revision in history.rivals.get(entry.plan.name, ()))
    # While revisions of the plan are in conflict, none of them can excuse what another rejects.
    if any(plainly(rival).verdict == "rejected" for rival in rivals if rival):
        found = replace(found, verdict="rejected")
    return replace(found, late=[run for run in late if run.late], unreadable=unreadable)


def _in_a_rival(entry: PlannedCandidate, revision: Revision) -> PlannedCandidate | None:
    """Of two names for one recipe, only one may have a baseline."""
    namesake = revision.body.plan.candidates.get(entry.name)
    if namesake and namesake.id == entry.candidate.id:
        return PlannedCandidate(revision, entry.name)
    return PlannedCandidate.of(revision, entry.candidate.id)


def _baseline(
    history: History, entry: PlannedCandidate, assessed: Callable[[PlannedCandidate], Assessment]
) -> Baseline | None:
    is_read = entry.candidate.baseline and any(map(entry.plan.needs_baseline, entry.plan.gates.values()))
    if not is_read or not (named := baseline_of(history, entry)):
        return None
    found = assessed(named)
    return Baseline(named, found.verdict, found.views, traced(found).events, found.identities)


def judged(
    entry: PlannedCandidate,
    views: Sequence[RunView],
    doubts: Sequence[VerdictBlocker],
    baseline: Baseline | None = None,
    prunings: Sequence[Pruning] = (),
) -> Assessment:
    counted = [view for view in views if not view.run.retracted]
    gates = judge(entry, counted, baseline, [view for view in views if view.run.retracted])
    binding = {gate.state for gate in gates.values() if not gate.advisory}

    verdict: Verdict
    if "failed" in binding:
        verdict = "rejected"
    elif any(pruning.retracted is None for pruning in prunings):
        verdict = "pruned"
    elif binding == {"passed"} and _is_whole(views, doubts):
        verdict = "qualified"
    else:
        verdict = "incomplete"
    return Assessment(entry, verdict, gates, views, doubts, prunings, baseline=baseline)


def promotions(history: History, assessment: Assessment) -> list[Promotion]:
    """One holds only while the candidate is qualified in the very gate state that the approver saw."""
    holds = (
        assessment.verdict == "qualified" and assessment.entry.revision == history.plans[assessment.entry.plan.name][-1]
    )
    return [
        Promotion(each, stale=not holds or each.body.gate_state != assessment.digest)
        for each in history.decisions(CandidatePromoted, assessment.entry)
    ]


def is_promoted(history: History, assessment: Assessment) -> bool:
    return any(not promotion.stale for promotion in promotions(history, assessment))


def traced(assessment: Assessment) -> Traced:
    """The verdict rests on the plan, on every run, on the baseline, and on the facts of the binding gates."""
    runs = [event for view in assessment.views for event in view.run.events()]
    decisions = [each.event for pruning in assessment.prunings for each in pruning if each]
    facts = [seen for gate in assessment.gates.values() if not gate.advisory for seen in gate.facts]
    theirs = assessment.baseline.events if assessment.baseline else ()
    return Traced(
        assessment.verdict,
        [assessment.entry.revision.event, *runs, *decisions, *(d.event for d in assessment.doubts), *theirs],
        facts,
    )


def earlier_recipes(history: History, entry: PlannedCandidate) -> list[PlannedCandidate]:
    named = history.recipes_named(entry.plan.name, entry.name)
    return [other for other in named if other.candidate.id != entry.candidate.id]


def in_other_plans(history: History, entry: PlannedCandidate) -> list[PlannedCandidate]:
    """The same recipe in each other plan, in the last revision that had it."""
    return [other for plan, other in history.plans_with(entry.candidate.id).items() if plan != entry.plan.name]


def withdrawn(history: History, plan: str) -> list[PlannedCandidate]:
    """The candidates that amendments took out of a plan, name and recipe both."""
    current = history.plans[plan][-1].body.plan
    return [
        entry
        for entry in history.latest_entries(plan)
        if entry.name not in current.candidates and entry.candidate.id not in current.candidate_ids
    ]


def ids_needed(history: History, entries: Sequence[PlannedCandidate]) -> set[str]:
    """The candidates whose events it takes to show these ones. `history` need hold only the plans.

    Whether a plan is amended depends on every run under its earlier revisions.
    """
    baselines = (named_baseline(history, entry) for entry in entries)
    plans = {entry.plan.name for entry in (*entries, *filter(None, baselines))}
    earlier = (revision for plan in plans for revision in (*history.void_revisions[plan], *history.plans[plan][:-1]))
    own = {entry.candidate.id for entry in entries}
    return with_baselines(history, own.union(*(revision.body.plan.candidate_ids for revision in earlier)))
