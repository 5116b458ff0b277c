"""Gate states. A gate is judged in each run, then over the candidate's runs that were not retracted.

| state   | when                                                                                                |
|---------|-----------------------------------------------------------------------------------------------------|
| failed  | more runs broke a comparison than `allowed_failures`                                                |
| passed  | not failed; `runs` different results met every comparison; and no run that got past `after` is silent |
| not_run | no evidence, and a gate in `after` did not pass                                                     |
| missing | no evidence, or too little                                                                          |

A gate that reads a baseline passes only while that is qualified, and as versus.py and drift.py allow.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Literal

from ledger.events.event import Event
from ledger.plan.comparison import Comparison
from ledger.plan.plan import IDENTITY, Gate
from ledger.state.run import Observed, PlannedCandidate, Run
from projections.judge.copies import different_results
from projections.judge.drift import References, why_no_recording
from projections.judge.identity.gate import Identity, disagreements, identify
from projections.judge.judgements import Judgement, is_stopped_by, judge_run, one_outcome_a_start
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView
from projections.judge.versus import Baseline, Versus, why_it_passes_nobody

State = Literal["passed", "failed", "not_run", "missing"]


@dataclass(frozen=True)
class GateState:
    state: State
    judgements: Sequence[Judgement]
    advisory: bool = False
    obstacle: Reason | None = None
    """Why a gate that did not fail has not passed."""
    disagreements: Sequence[tuple[Observed, Observed]] = ()
    not_seen: Sequence[str] = ()
    """Of `identity`: what the plan declares and none of the runs that count shows."""
    identities: Sequence[Identity] = ()
    """Of `identity`: that of each run."""
    applies: bool = True
    """False for a baseline, of a gate that compares with one."""
    baseline: Baseline | None = None
    """Where the gate reads it."""
    versus: Sequence[Versus] = ()
    runs_short: int = 0
    """How many more runs it takes, if they all go well."""
    baseline_runs_short: int = 0

    @cached_property
    def by_run(self) -> dict[str, Judgement]:
        return {judgement.view.run.id: judgement for judgement in self.judgements}

    @cached_property
    def facts(self) -> list[Observed]:
        """Every fact that was compared, once."""
        checked = (seen for judgement in self.judgements for check in judgement.checks for seen in check.observed)
        theirs = (seen for versus in self.versus for seen in versus.theirs.observed)
        every = (*checked, *theirs, *(seen for pair in self.disagreements for seen in pair))
        return list({(seen.evidence.id, seen.fact.name): seen for seen in every}.values())

    @cached_property
    def events(self) -> list[Event]:
        """Those of the runs that it was judged on, and all that the baseline's verdict rests on."""
        own = (event for judgement in self.judgements for event in judgement.view.run.events())
        return [*own, *(self.baseline.events if self.baseline else ())]


def judge(
    entry: PlannedCandidate,
    views: Sequence[RunView],
    baseline: Baseline | None = None,
    retracted: Sequence[RunView] = (),
) -> dict[str, GateState]:
    """`identity`, then the plan's gates in the plan's order."""
    identities = [identify(view) for view in views]
    states = {IDENTITY: replace(_identity_state(identities), identities=identities)}
    for name in entry.plan.gate_order():
        gate = entry.plan.gates[name]
        earlier = [[states[each].judgements[at] for each in gate.after] for at in range(len(views))]
        not_passed = [each for each in gate.after if states[each].state != "passed" and states[each].applies]
        if not entry.plan.binds(gate, entry.name):
            states[name] = _of_the_baseline_itself(entry, gate, views, earlier)
        elif entry.plan.needs_baseline(gate):
            states[name] = _against_a_baseline(entry, gate, identities, earlier, not_passed, baseline, retracted)
        else:
            judgements = [
                judge_run(gate.facts, [*map(identity.view.compare, gate.comparisons)], identity, before)
                for identity, before in zip(identities, earlier, strict=True)
            ]
            states[name] = _state(gate, gate.facts, judgements, not_passed)
    return {name: states[name] for name in (IDENTITY, *entry.plan.gates)}


def settled(entry: PlannedCandidate, run: Run) -> dict[str, bool | None]:
    """For a run under way: whether it has met each gate, broken it, or neither yet. No baseline is looked at."""
    judged = {name: gate.judgements[0] for name, gate in judge(entry, [RunView(run, entry, frozenset())]).items()}
    return {name: False if judgement.broke else judgement.met or None for name, judgement in judged.items()}


def _of_the_baseline_itself(
    entry: PlannedCandidate, gate: Gate, views: Sequence[RunView], earlier: Sequence[Sequence[Judgement]]
) -> GateState:
    """The gate does not bind it. But that must not be how a server that crashed comes to qualify."""
    passed_over = [
        Judgement(view, [], all(each.met for each in before), is_stopped=is_stopped_by(before))
        for view, before in zip(views, earlier, strict=True)
    ]
    crashed = tuple(view.run.id for view in views if view.value("engine.outcome") == "failed")
    if crashed and not gate.advisory and not entry.plan.minds_crashes(entry.name):
        return GateState("missing", passed_over, False, Reason(Code.BASELINE_CRASHED, runs=crashed), applies=False)
    return GateState("not_run", passed_over, True, Reason(Code.IS_THE_BASELINE), applies=False)


def _against_a_baseline(
    entry: PlannedCandidate,
    gate: Gate,
    identities: Sequence[Identity],
    earlier: Sequence[Sequence[Judgement]],
    not_passed: Sequence[str],
    baseline: Baseline | None,
    retracted: Sequence[RunView],
) -> GateState:
    plan = entry.plan
    facts = [fact for fact in gate.facts if not plan.of_the_baseline(fact)] or ["engine.outcome"]
    versus = {
        each.text: Versus.of(entry, each, gate.runs, identities, retracted, baseline)
        for each in gate.comparisons
        if any(map(plan.of_the_baseline, each.facts))
    }
    roles = dict.fromkeys(plan.role_of(fact) for fact in facts if plan.is_drift(fact))
    references = {role: References.of(entry, role, baseline) for role in roles}

    def check(view: RunView, comparison: Comparison) -> Check:
        found = versus[comparison.text].check(view) if comparison.text in versus else view.compare(comparison)
        for fact in filter(plan.is_drift, comparison.facts):
            found = references[plan.role_of(fact)].hold(view, found)
        return found

    judgements = [
        judge_run(facts, [check(identity.view, each) for each in gate.comparisons], identity, before)
        for identity, before in zip(identities, earlier, strict=True)
    ]
    found, compared = _state(gate, facts, judgements, not_passed), [*versus.values()]
    found = replace(
        found,
        baseline=baseline,
        versus=compared,
        baseline_runs_short=max(
            [0, *(gate.runs - each.theirs.results for each in compared)]
            + [1 for each in references.values() if not each.can_pass]
        ),
    )
    if found.state == "failed" or any(each.is_bounded and each.outcome == "failed" for each in compared):
        return replace(found, state="failed", obstacle=None)
    # Where every pair must meet it, a run that broke it is left to `allowed_failures`.
    open_ones = [each for each in compared if each.obstacle and not each.is_broken_by_runs]
    if open_ones:
        found = replace(found, runs_short=max(0, *(gate.runs - each.own.results for each in open_ones)))
    unrecorded = (why_no_recording(entry, role, baseline) for role, each in references.items() if not each.can_pass)
    obstacle = why_it_passes_nobody(entry, baseline) or next(chain(unrecorded, _obstacles(open_ones)), None)
    is_waiting = found.state == "not_run" and not any(each.own.counted for each in compared)
    return replace(found, state="missing", obstacle=obstacle) if obstacle and not is_waiting else found


def _obstacles(compared: Sequence[Versus]) -> list[Reason]:
    """One that names a run also names those that hold up the gate's other comparisons."""
    obstacles = [each.obstacle for each in compared if each.obstacle]
    runs = [run for each in obstacles for run in each.runs]
    return [replace(each, runs=tuple(dict.fromkeys([*each.runs, *runs]))) if each.runs else each for each in obstacles]


def _state(gate: Gate, facts: Sequence[str], judgements: Sequence[Judgement], not_passed: Sequence[str]) -> GateState:
    def result(state: State, obstacle: Reason | None = None) -> GateState:
        return GateState(state, judgements, gate.advisory, obstacle, runs_short=max(0, gate.runs - passes))

    judgements = one_outcome_a_start(judgements)
    passes = different_results([judgement.view for judgement in judgements if judgement.counts], facts)
    silent = [judgement for judgement in judgements if judgement.silence]
    has_evidence = any(check.holds is not None for judgement in judgements for check in judgement.checks)

    if sum(judgement.broke for judgement in judgements) > gate.allowed_failures:
        return result("failed")
    if passes >= gate.runs and not silent:
        return result("passed")
    if not has_evidence and not_passed:
        return result("not_run", Reason(Code.WAITS_FOR_GATES, tuple(not_passed)))
    if silent:
        code = Code.HELD_UP_ONLY_BY_RUNS if passes >= gate.runs else Code.HELD_UP_BY_RUN
        return result("missing", Reason(code, runs=tuple(each.view.run.id for each in silent), cause=silent[0].silence))
    return result("missing", _shortfall(gate, facts, judgements, passes))


def _shortfall(gate: Gate, facts: Sequence[str], judgements: Sequence[Judgement], passes: int) -> Reason:
    for judgement in judgements:
        if judgement.met and judgement.discounted:
            return Reason(Code.RUN_DOES_NOT_COUNT, runs=(judgement.view.run.id,), cause=judgement.discounted)
    if passes or any(judgement.broke for judgement in judgements):
        has_copies = passes < sum(judgement.counts for judgement in judgements)
        code = Code.TOO_FEW_DIFFERENT_PASSES if has_copies else Code.TOO_FEW_PASSES
        return Reason(code, found=passes, needed=gate.runs)
    for judgement in judgements:
        for why in filter(None, (check.because for check in judgement.checks)):
            return Reason(Code.HELD_UP_BY_RUN, runs=(judgement.view.run.id,), cause=why)
    absent = tuple(fact for fact in facts if not any(judgement.view.fact(fact) for judgement in judgements))
    return Reason(Code.NO_EVIDENCE, absent) if absent else Reason(Code.FACTS_IN_DIFFERENT_RUNS, tuple(facts))


def _identity_state(identities: Sequence[Identity]) -> GateState:
    judgements = [Judgement(each.view, each.checks, each.recognised, each.obstacle) for each in identities]
    differing = list(disagreements([identity.view for identity in identities]))
    if differing or any(identity.contradicted for identity in identities):
        return GateState("failed", judgements, disagreements=differing)
    if passed := [identity for identity in identities if identity.passed]:
        checks = [check for identity in passed for check in identity.checks]
        seen = {check.subject for check in checks if check.holds}
        unseen = tuple(dict.fromkeys(check.subject for check in checks if check.subject not in seen))
        if unseen and passed[0].view.entry.plan.identity == "strict":
            return GateState("missing", judgements, obstacle=Reason(Code.NEVER_SEEN, unseen), not_seen=unseen)
        return GateState("passed", judgements, not_seen=unseen)
    if not identities:
        return GateState("missing", judgements, obstacle=Reason(Code.NO_RUNS))
    last = identities[-1]
    obstacle = Reason(Code.HELD_UP_BY_RUN, runs=(last.view.run.id,), cause=last.obstacle)
    return GateState("missing", judgements, obstacle=obstacle)
