"""One gate in one run: whether the run met it, and whether that counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ledger.events.facts import MASK
from ledger.plan.plan import LIVE_FORMATS
from projections.judge.copies import starts_that_broke
from projections.judge.drift import TAKES_ANOTHER_RUN
from projections.judge.identity.gate import Identity
from projections.judge.reason_codes import Code, Reason
from projections.judge.rules import Correction
from projections.judge.run_view import Check, RunView
from projections.judge.survivors import survivors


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


def judge_run(
    facts: Sequence[str], checks: Sequence[Check], identity: Identity, earlier: Sequence[Judgement]
) -> Judgement:
    view, is_stopped = identity.view, is_stopped_by(earlier)
    broke = any(check.holds is False for check in checks)
    owed = _owed(facts, view, all(each.met for each in earlier), is_stopped) if not broke else []
    if any(check.because and check.because.code in TAKES_ANOTHER_RUN for check in checks):
        owed = []
    discounted, silence = identity.discount(facts), _silence(view, owed, checks)
    if view.rules.has(Correction.SURVIVORS_PASS_NOTHING) and (partial := survivors(view, facts)):
        discounted = discounted or partial.reason
        if owed and not partial.is_gated and not view.outdated(facts):
            silence = silence or partial.reason
    return Judgement(view, checks, all(check.holds for check in checks), discounted, silence, is_stopped)


def is_stopped_by(earlier: Sequence[Judgement]) -> bool:
    return any(each.broke or (each.is_stopped and not each.met) for each in earlier)


def one_outcome_a_start(judgements: Sequence[Judgement]) -> list[Judgement]:
    """A start that was collected while it went well, and again after it broke the gate, is no pass."""
    broken_in = starts_that_broke([(each.view, each.checks) for each in judgements if each.broke])
    return [
        replace(each, discounted=Reason(Code.START_BROKE_IT, runs=(run.id,)))
        if each.counts and (run := broken_in(each.view))
        else each
        for each in judgements
    ]


def _owed(facts: Sequence[str], view: RunView, got_past: bool, is_stopped: bool) -> Sequence[str]:
    """The facts that this run's files must answer for. A result does so unless an earlier failure explains it."""
    if got_past:
        return facts
    if is_stopped or not view.rules.has(Correction.RESULT_COUNTS_WITHOUT_LOG):
        return []
    return [fact for fact in facts if view.entry.plan.role_of(fact) not in ("log", *LIVE_FORMATS)]


def _silence(view: RunView, facts: Sequence[str], checks: Sequence[Check]) -> Reason | None:
    if outdated := view.outdated(facts):
        is_probe = not view.run.entry.plan.probes.keys().isdisjoint(outdated)  # an old probe asked something else
        return None if is_probe else view.flaw(facts)
    for check in checks:
        if check.because and not set(check.facts).isdisjoint(facts):
            return check.because
        for fact in (fact for fact in check.absent if fact in facts):
            if roles := view.brought([fact]):
                is_masked = any(MASK in str(observed.value) for observed in view.stated(fact))
                return Reason(Code.FACT_MASKED if is_masked else Code.FACT_ABSENT, (fact,), role=roles[0])
        if check.holds is None and not check.absent and (fact := check.facts[0]) in facts and not check.is_versus:
            return Reason(Code.COUNT_UNCERTAIN, (check.fact,), role=view.entry.plan.role_of(fact))
    return None
