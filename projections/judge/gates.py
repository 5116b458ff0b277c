"""Gate states. A gate is judged in each run, then over the candidate's runs that were not retracted.

| state   | when                                                                                                |
|---------|-----------------------------------------------------------------------------------------------------|
| failed  | more runs broke a comparison than `allowed_failures`                                                |
| passed  | not failed; `runs` different results met every comparison; and no run that got past `after` is silent |
| not_run | no evidence, and a gate in `after` did not pass                                                     |
| missing | no evidence, or too little                                                                          |
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ledger.events.facts import MASK
from ledger.plan.comparison import Comparison
from ledger.plan.plan import IDENTITY, Gate
from ledger.state.run import Observed, PlannedCandidate, Run
from ledger.wording import short
from projections.judge.identity import Identity, disagreements, identify
from projections.judge.run_view import Check, RunView

State = Literal["passed", "failed", "not_run", "missing"]


@dataclass(frozen=True)
class Judgement:
    """One gate in one run."""

    view: RunView
    checks: Sequence[Check]
    met: bool
    discounted: str | None = None
    """Why it is no pass even where it is met."""
    silence: str | None = None
    """How the run got past `after` and brought the gate's source without an answer in it. That might be a failure."""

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
    obstacle: str | None = None
    """Why a gate that did not fail has not passed."""
    disagreements: Sequence[tuple[Observed, Observed]] = ()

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
            _judge_run(gate, identity, got_past=all(states[earlier].judgements[at].met for earlier in gate.after))
            for at, identity in enumerate(identities)
        ]
        states[name] = _state(gate, judgements, [e for e in gate.after if states[e].state != "passed"])
    return {name: states[name] for name in (IDENTITY, *entry.plan.gates)}


def settled(entry: PlannedCandidate, run: Run) -> dict[str, bool | None]:
    """For a run under way: whether it has met each gate, broken it, or neither yet."""
    judged = {name: gate.judgements[0] for name, gate in judge(entry, [RunView(run, entry, frozenset())]).items()}
    return {name: False if judgement.broke else judgement.met or None for name, judgement in judged.items()}


def _state(gate: Gate, judgements: Sequence[Judgement], not_passed: Sequence[str]) -> GateState:
    def result(state: State, obstacle: str | None = None) -> GateState:
        return GateState(state, judgements, gate.advisory, obstacle)

    passes = _different_results(gate, judgements)
    silence = next((f"run {short(j.view.run.id)}: {j.silence}" for j in judgements if j.silence), None)
    has_evidence = any(check.holds is not None for judgement in judgements for check in judgement.checks)

    if sum(judgement.broke for judgement in judgements) > gate.allowed_failures:
        return result("failed")
    if passes >= gate.runs and not silence:
        return result("passed")
    if not has_evidence and not_passed:
        return result("not_run", f"comes after {', '.join(not_passed)}")
    if silence and passes >= gate.runs:
        more = sum(bool(judgement.silence) for judgement in judgements) - 1
        silence += f"; it passes without that run{f' and {more} more' * bool(more)}, which `evidence retract` withdraws"
    return result("missing", silence or _shortfall(gate, judgements, passes))


def _judge_run(gate: Gate, identity: Identity, got_past: bool) -> Judgement:
    view = identity.view
    checks = [_compare(view, comparison) for comparison in gate.comparisons]
    demanded, mode = view.entry.plan.run_mode, view.run.mode
    if not identity.passed:
        discounted: str | None = "its identity has not passed"
    elif demanded not in (None, mode):
        discounted = f"it is {mode}, and the plan demands {demanded} runs"
    else:
        discounted = view.flaw(gate.facts)

    silence = None
    if got_past and not any(check.holds is False for check in checks):
        unanswered = [fact for check in checks for fact in check.absent if view.brought([fact])]
        outdated = view.outdated(gate.facts)
        if outdated and view.run.entry.plan.probes.keys().isdisjoint(outdated):  # an old probe asked something else
            silence = view.flaw(gate.facts)
        elif unanswered and not outdated:
            silence = f"its {view.brought(unanswered)[0]} does not give {unanswered[0]}"
            silence += ", which was masked as a credential" * (
                MASK in str([o.value for o in view.stated(unanswered[0])])
            )
    return Judgement(view, checks, all(check.holds for check in checks), discounted, silence)


def _compare(view: RunView, comparison: Comparison) -> Check:
    left = view.fact(comparison.fact)
    right = view.fact(comparison.other_fact) if comparison.other_fact else None
    holds = None
    if left and (right or not comparison.other_fact):
        holds = comparison.holds(left.value, right.value if right else comparison.value)
    return Check(comparison.fact, comparison.operator, comparison.value, holds, left, comparison.other_fact, right)


def _different_results(gate: Gate, judgements: Sequence[Judgement]) -> int:
    """Copies of one result count once. Where a gate reads several sources, the least varied one sets the count."""
    views = [judgement.view for judgement in judgements if judgement.counts]
    originals: dict[str | None, str] = {
        cleaned.body.fingerprint: view.run.evidence[role].body.fingerprint
        for view in views
        for role, cleaned in view.run.replacements.items()
        if role in view.run.evidence
    }

    def count(fact: str) -> int:
        """A launch is a start of its own, even where its log has no time in it."""
        launched = [view for view in views if view.run.mode == "launched" and view.entry.plan.role_of(fact) == "log"]
        held = {evidence.body.fingerprint for view in launched for evidence in view.run.evidence.values()}
        seen = {view.fingerprint(fact) for view in views}
        return len(launched) + len({originals.get(each, each) for each in seen} - held)

    return min(map(count, gate.facts))


def _shortfall(gate: Gate, judgements: Sequence[Judgement], passes: int) -> str:
    for judgement in judgements:
        if judgement.met and judgement.discounted:
            return f"run {short(judgement.view.run.id)} does not count: {judgement.discounted}"
    if passes or any(judgement.broke for judgement in judgements):
        copies = "; copies of one result count once" if passes < sum(j.counts for j in judgements) else ""
        return f"met in {passes} of the {gate.runs} runs needed{copies}"
    absent = [fact for fact in gate.facts if not any(judgement.view.fact(fact) for judgement in judgements)]
    return f"no evidence of {', '.join(absent)}" if absent else f"no one run has all of {', '.join(gate.facts)}"


def _identity_state(identities: Sequence[Identity]) -> GateState:
    judgements = [Judgement(each.view, each.checks, each.recognised, each.obstacle) for each in identities]
    differing = list(disagreements([identity.view for identity in identities]))
    if differing or any(identity.contradicted for identity in identities):
        return GateState("failed", judgements, disagreements=differing)
    if any(identity.passed for identity in identities):
        return GateState("passed", judgements)
    obstacle = (
        f"run {short(identities[-1].view.run.id)}: {identities[-1].obstacle}" if identities else "no run to judge"
    )
    return GateState("missing", judgements, obstacle=obstacle)
