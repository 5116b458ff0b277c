"""Gate states. A gate is judged in each run, then over the candidate's runs that were not retracted.

| state   | when                                                                                                |
|---------|-----------------------------------------------------------------------------------------------------|
| failed  | more runs broke a comparison than `allowed_failures`                                                |
| passed  | not failed; `runs` different results met every comparison; and no run that got past `after` is silent |
| not_run | no evidence, and a gate in `after` did not pass                                                     |
| missing | no evidence, or too little                                                                          |
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ledger.events.facts import MASK
from ledger.plan.plan import IDENTITY, LIVE_FORMATS, Gate
from ledger.state.run import Observed, PlannedCandidate, Run
from projections.judge.copies import different_results, starts_that_broke
from projections.judge.identity.gate import Identity, disagreements, identify
from projections.judge.reason_codes import Code, Reason
from projections.judge.rules import Correction
from projections.judge.run_view import Check, RunView
from projections.judge.survivors import survivors

State = Literal["passed", "failed", "not_run", "missing"]


@dataclass(frozen=True)
class Judgement:
    """One gate in one run."""

    view: RunView
    checks: Sequence[Check]
    met: bool
    discounted: Reason | None = None
    """Why it is no pass even where it is met."""
    silence: Reason | None = None
    """How the run got past `after` and brought the gate's source without an answer in it. That might be a failure."""
    is_stopped: bool = False
    """Whether the run broke a gate that comes before this one."""

    @property
    def broke(self) -> bool:
        return any(check.holds is False for check in self.checks)

    @property
    def counts(self) -> bool:
        return self.met and not self.discounted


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
    runs_short: int = 0
    """How many more of this candidate's runs the gate needs."""
    baseline_runs_short: int = 0

    @cached_property
    def by_run(self) -> dict[str, Judgement]:
        return {judgement.view.run.id: judgement for judgement in self.judgements}

    @property
    def facts(self) -> list[Observed]:
        """Every fact that was compared, once."""
        checked = (seen for judgement in self.judgements for check in judgement.checks for seen in check.observed)
        every = (*checked, *(seen for pair in self.disagreements for seen in pair))
        return list({(seen.evidence.id, seen.fact.name): seen for seen in every}.values())


def judge(entry: PlannedCandidate, views: Sequence[RunView]) -> dict[str, GateState]:
    """`identity`, then the plan's gates in the plan's order."""
    identities = [identify(view) for view in views]
    states = {IDENTITY: _identity_state(identities)}
    for name in entry.plan.gate_order():
        gate = entry.plan.gates[name]
        judgements = [
            _judge_run(gate, identity, [states[earlier].judgements[at] for earlier in gate.after])
            for at, identity in enumerate(identities)
        ]
        states[name] = _state(
            gate, _one_outcome_a_start(judgements), [e for e in gate.after if states[e].state != "passed"]
        )
    return {name: states[name] for name in (IDENTITY, *entry.plan.gates)}


def settled(entry: PlannedCandidate, run: Run) -> dict[str, bool | None]:
    """For a run under way: whether it has met each gate, broken it, or neither yet."""
    judged = {name: gate.judgements[0] for name, gate in judge(entry, [RunView(run, entry, frozenset())]).items()}
    return {name: False if judgement.broke else judgement.met or None for name, judgement in judged.items()}


def _state(gate: Gate, judgements: Sequence[Judgement], not_passed: Sequence[str]) -> GateState:
    def result(state: State, obstacle: Reason | None = None) -> GateState:
        return GateState(state, judgements, gate.advisory, obstacle, runs_short=max(0, gate.runs - passes))

    passes = different_results([judgement.view for judgement in judgements if judgement.counts], gate.facts)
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
    return result("missing", _shortfall(gate, judgements, passes))


def _judge_run(gate: Gate, identity: Identity, earlier: Sequence[Judgement]) -> Judgement:
    view = identity.view
    checks = [view.compare(comparison) for comparison in gate.comparisons]
    broke = any(check.holds is False for check in checks)
    is_stopped = any(each.broke or (each.is_stopped and not each.met) for each in earlier)
    owed = _owed(gate, view, all(each.met for each in earlier), is_stopped) if not broke else []
    discounted, silence = _discount(gate, identity), _silence(view, owed, checks)
    # No earlier rules ever judged a plan with a load probe.
    minds_failures = view.rules.has(Correction.SURVIVORS_PASS_NOTHING) or view.entry.plan.load_probes
    if minds_failures and (partial := survivors(view, gate.facts)):
        discounted = discounted or partial.reason
        if owed and not partial.is_gated and not view.outdated(gate.facts):
            silence = silence or partial.reason
    return Judgement(view, checks, all(check.holds for check in checks), discounted, silence, is_stopped)


def _one_outcome_a_start(judgements: Sequence[Judgement]) -> list[Judgement]:
    """A start that was collected while it went well, and again after it broke the gate, is no pass."""
    broken_in = starts_that_broke([(each.view, each.checks) for each in judgements if each.broke])
    return [
        replace(each, discounted=Reason(Code.START_BROKE_IT, runs=(run.id,)))
        if each.counts and (run := broken_in(each.view))
        else each
        for each in judgements
    ]


def _owed(gate: Gate, view: RunView, got_past: bool, is_stopped: bool) -> list[str]:
    """The facts that this run's files must answer for. A result does so unless an earlier failure explains it."""
    if got_past:
        return gate.facts
    if is_stopped or not view.rules.has(Correction.RESULT_COUNTS_WITHOUT_LOG):
        return []
    return [fact for fact in gate.facts if view.entry.plan.role_of(fact) not in ("log", *LIVE_FORMATS)]


def _discount(gate: Gate, identity: Identity) -> Reason | None:
    demanded, mode = identity.view.entry.plan.run_mode, identity.view.run.mode
    if not identity.passed:
        return Reason(Code.IDENTITY_NOT_PASSED)
    if demanded and demanded != mode:
        return Reason(Code.WRONG_RUN_MODE, found=mode, needed=demanded)
    return identity.view.flaw(gate.facts) or identity.doubt_about(gate.facts)


def _silence(view: RunView, facts: Sequence[str], checks: Sequence[Check]) -> Reason | None:
    if outdated := view.outdated(facts):
        is_probe = not view.run.entry.plan.probes.keys().isdisjoint(outdated)  # an old probe asked something else
        return None if is_probe else view.flaw(facts)
    for check in checks:
        if check.because and not {check.fact, check.other_fact}.isdisjoint(facts):
            return check.because
        for fact in (fact for fact in check.absent if fact in facts):
            if roles := view.brought([fact]):
                is_masked = any(MASK in str(observed.value) for observed in view.stated(fact))
                return Reason(Code.FACT_MASKED if is_masked else Code.FACT_ABSENT, (fact,), role=roles[0])
        if check.holds is None and not check.absent and check.fact in facts:
            return Reason(Code.COUNT_UNCERTAIN, (check.fact,), role=view.entry.plan.role_of(check.fact))
    return None


def _shortfall(gate: Gate, judgements: Sequence[Judgement], passes: int) -> Reason:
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
    absent = tuple(fact for fact in gate.facts if not any(judgement.view.fact(fact) for judgement in judgements))
    return Reason(Code.NO_EVIDENCE, absent) if absent else Reason(Code.FACTS_IN_DIFFERENT_RUNS, tuple(gate.facts))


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
