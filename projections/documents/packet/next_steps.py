"""For one candidate, what to do next and why."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ledger.events.event import Event
from ledger.plan.plan import IDENTITY
from ledger.state.run import PlannedCandidate
from ledger.wording import and_more, first_few, short
from projections import reasons
from projections.documents.packet.campaign import Campaign, PacketTarget
from projections.documents.packet.gathering import Need, Step, gathering
from projections.fit.recorded import RecordedForecast, forecast_of, reason_not_to_prune
from projections.judge.gates import GateState
from projections.judge.reason_codes import Code, Reason
from projections.judge.reviews import in_force
from projections.judge.verdicts import Assessment, run_status

_SHOWN = 3
_WANT_MORE_RUNS = {
    *(Code.NO_RUNS, Code.NO_EVIDENCE, Code.WAITS_FOR_GATES, Code.FACTS_IN_DIFFERENT_RUNS),
    *(Code.TOO_FEW_PASSES, Code.TOO_FEW_DIFFERENT_PASSES, Code.TOO_FEW_TO_COMPARE),
    *(Code.BASELINE_NOT_QUALIFIED, Code.NO_RECORDING, Code.IS_A_RECORDING, Code.OTHER_RECORDING),
    *(Code.NEEDS_NEW_RUN, Code.HARNESS_CHANGED, Code.WRONG_RUN_MODE),
}


@dataclass(frozen=True)
class Outlook:
    campaign: Campaign
    target: PacketTarget
    reasons: Mapping[str, str]
    """By gate, as the gate document words them."""

    @cached_property
    def step(self) -> Step:
        assessment = self.target.assessment
        if assessment.verdict == "rejected":
            return self._rejected()
        if assessment.verdict == "pruned":
            why = "; ".join(each.pruned.body.reason for each in assessment.prunings if not each.retracted)
            return Step("none", f"it is pruned: {why}", "nothing, unless an approver retracts the pruning")
        if blockers := self.target.blockers:
            reviews = ", ".join(dict.fromkeys(short(each.review.id) for each in blockers))
            why = f"it is {assessment.verdict}, and blocked by {first_few(blockers, _SHOWN)}"
            return Step("review", why, f"mend what was found, and have an approver supersede the review {reviews}")
        if assessment.verdict == "qualified":
            return self._qualified()
        return self._doubted() or self._without_a_baseline() or self._ruled_out() or self._held_up() or self._short()

    @cached_property
    def forecast(self) -> RecordedForecast | None:
        """Only while it is open whether the candidate starts."""
        is_open = self.target.assessment.verdict == "incomplete" and not self.has_started
        return forecast_of(self.campaign.history, self._entry) if is_open else None

    @cached_property
    def events(self) -> list[Event]:
        """All that its step rests on."""
        forecast = [self.forecast.modeled.event] if self.forecast else []
        others = filter(None, (self._rollback, self._blocked_baseline, *self._dependents))
        return [*self.target.events, *forecast, *(event for each in others for event in each.events)]

    @property
    def has_started(self) -> bool:
        judged = self.target.assessment.gates[IDENTITY].judgements
        return any(each.counts and each.view.value("engine.outcome") == "ready" for each in judged)

    @cached_property
    def open_gates(self) -> dict[str, GateState]:
        gates = self.target.assessment.gates.items()
        return {name: gate for name, gate in gates if not gate.advisory and gate.state != "passed"}

    @property
    def runs_short(self) -> int:
        return max((gate.runs_short for gate in self.open_gates.values()), default=0)

    @property
    def _entry(self) -> PlannedCandidate:
        return self.target.assessment.entry

    @cached_property
    def _rollback(self) -> PacketTarget | None:
        """Where it is rejected."""
        name = self._entry.candidate.rollback if self.target.assessment.verdict == "rejected" else None
        return self.campaign.by_label.get(f"{self.campaign.name}/{name}") if name else None

    @cached_property
    def _blocked_baseline(self) -> PacketTarget | None:
        baseline = self.target.assessment.baseline
        target = self.campaign.by_label.get(baseline.entry.label) if baseline else None
        return target if target and target.blockers else None

    @cached_property
    def _dependents(self) -> list[PacketTarget]:
        """While it is incomplete, the incomplete candidates of its plan whose baseline it is."""
        is_open = self.target.assessment.verdict == "incomplete"
        return self.campaign.waiting_for.get(self._entry.label, []) if is_open else []

    def _because(self, gates: Iterable[str]) -> str:
        said = [f"the gate {name} is {self.open_gates[name].state} ({self.reasons[name]})" for name in gates]
        return "; ".join(said[:_SHOWN]) + and_more(len(said) - _SHOWN)

    def _rejected(self) -> Step:
        failed = self._because(name for name, gate in self.open_gates.items() if gate.state == "failed")
        do = "nothing with this recipe, as a further run undoes no failure"
        if other := self._rollback:
            blocked = " and blocked" if other.blockers else ""
            do += f"; its rollback is {other.name}, which is {other.assessment.verdict}{blocked}"
        return Step("none", f"it is rejected: {failed or 'a conflicting revision of the plan fails it'}", do)

    def _qualified(self) -> Step:
        target, ranking = self.target, self.campaign.ranking
        if ranking and target.recommendation == "needs_more_data":
            why_none = ranking.by_name[target.name].why_none
            assert why_none
            why = f"it is qualified, and has no value for the objective: {reasons.in_words(why_none)}"
            if why_none.code is Code.NO_EVIDENCE:
                return gathering(self._entry, [Need(ranking.objective.expression.facts)], why)
            return Step("settle", why, _mending(why_none.runs))
        state = "promoted" if target.is_promoted else "qualified"
        if target.outranked_by:
            return Step("none", f"it is {state}, and {target.outranked_by} is ahead of it by the objective", "nothing")
        why = f"it is {state}" + (", and the best so far by the objective" if ranking else "")
        if target.is_promoted:
            return Step("none", why, "nothing")
        if target.promotions:
            why += "; its earlier promotion is stale"
        do = f"have an approver run `evidence promote {self._entry.label}`"
        standing = in_force(self.campaign.history, self._entry, target.reviews)
        to_read = [short(e.id) for e in standing if e.body.findings or e.body.breakage_probes or e.body.notes]
        if baseline := self._blocked_baseline:
            why += f"; its baseline {baseline.name} is blocked by {first_few(baseline.blockers, _SHOWN)}"
            to_read = [*dict.fromkeys([*to_read, *(short(each.review.id) for each in baseline.blockers)])]
        if to_read:
            do = f"read the review {first_few(to_read, _SHOWN)}, then {do}"
        return Step("promote", why, do)

    def _doubted(self) -> Step | None:
        assessment = self.target.assessment
        if doubts := assessment.doubts:
            runs = [doubt.run for doubt in doubts if doubt.run]
            why = f"it cannot qualify while {doubts[0].reason}{and_more(len(doubts) - 1)}"
            return Step("settle", why, _mending(runs) if runs else "deal with that first, as no run makes up for it")
        cut = [view for view in assessment.views if not view.run.retracted and run_status(view) != "completed"]
        if not cut:
            return None
        why = f"run {short(cut[0].run.id)}{and_more(len(cut) - 1)} is {run_status(cut[0])}"
        retracting = _retracting(cut[0].run.id)
        return Step("settle", f"{why}, and no new run makes up for that", f"see it through to its end; {retracting}")

    def _without_a_baseline(self) -> Step | None:
        baseline = self.target.assessment.baseline
        compared = [name for name, gate in self.open_gates.items() if gate.baseline]
        if not baseline or not compared or baseline.verdict not in ("rejected", "pruned"):
            return None
        why = f"its baseline {baseline.entry.name} is {baseline.verdict}, so {', '.join(compared)} cannot pass"
        return Step("amend", why, "give it another baseline in the plan")

    def _ruled_out(self) -> Step | None:
        recorded = self.forecast
        if not recorded or not recorded.rules_out:
            return None
        if reason_not_to_prune(self.campaign.history, self._entry, recorded.modeled.id, recorded.forecast):
            return None
        unmet = "; ".join(each.says for each in recorded.forecast.conditions if each.holds is False)
        why = f"its last forecast is {recorded.forecast.feasibility}, with this not met: {unmet}"
        return Step("prune", why, f"`evidence fit {self._entry.label} --prune`, or start it to test the forecast")

    def _held_up(self) -> Step | None:
        """By something other than too few runs."""
        held = {
            name: gate.obstacle
            for name, gate in self.open_gates.items()
            if gate.obstacle and (not _wants_more_runs(gate.obstacle) or any(each.silence for each in gate.judgements))
        }
        if IDENTITY in held and self._is_shown_by_another_file(held[IDENTITY]):
            del held[IDENTITY]
        if not held:
            return None
        if all(each.code is Code.WITHIN_NOISE for each in held.values()):
            do = "leave it, or amend the plan to more `runs`, as retrying until it passes is no test"
            return Step("amend", self._because(held), do)
        causes = [IDENTITY] if IDENTITY in held else held
        return Step("settle", self._because(causes), _mending([run for each in causes for run in held[each].runs]))

    def _is_shown_by_another_file(self, obstacle: Reason) -> bool:
        """Whether strict identity lacks only what lies in kinds of file that nobody has collected yet."""
        runs = [view.run for view in self.target.assessment.views if not view.run.retracted]
        roles = {*map(self._entry.plan.role_of, obstacle.names)}
        is_untried = all(run.mode == "asserted" and roles.isdisjoint(run.evidence) for run in runs)
        return obstacle.code is Code.NEVER_SEEN and is_untried

    def _short(self) -> Step:
        assessment = self.target.assessment
        has_runs = any(not view.run.retracted for view in assessment.views)
        waiting = [name for name, gate in self.open_gates.items() if gate.state == "missing"]
        why = self._because(waiting or self.open_gates) if has_runs else "it has no run that counts"
        needs = [*self._needs()]
        own = gathering(self._entry, needs, why)
        baseline, theirs = assessment.baseline, [*_asked_of_its_baseline(assessment)]
        if not baseline or (baseline.verdict == "qualified" and not theirs):
            return own
        first = Step("wait", why, f"qualify its baseline {self._entry.candidate.baseline}")
        if baseline.verdict == "qualified":
            first = gathering(baseline.entry, theirs, why)
            first = first._replace(do=f"for its baseline, {first.do}")
        return own._replace(do=f"{first.do}; then {own.do}") if needs else first

    def _needs(self) -> Iterator[Need]:
        """Also what the objective and other candidates ask of it, so that no start has to be made twice."""
        plan, ranking = self._entry.plan, self.campaign.ranking
        for name, state in self.open_gates.items():
            if name == IDENTITY:
                yield from (Need([fact]) for fact in state.not_seen or _to_identify(self._entry))
            elif state.runs_short:
                own = [fact for fact in plan.gates[name].facts if not plan.of_the_baseline(fact)]
                yield Need(own or ["engine.outcome"], state.runs_short, plan.gates[name].runs)
        for each in self._dependents:
            yield from _asked_of_its_baseline(each.assessment)
        if ranking and ranking.by_name[self.target.name].value is None:
            facts = ranking.objective.expression.facts
            if self._entry.candidate.baseline or not any(map(plan.is_drift, facts)):
                yield Need(facts)


def _to_identify(entry: PlannedCandidate) -> Iterator[str]:
    yield "engine.model"
    if entry.plan.identity == "strict":
        yield from entry.candidate.expect
        if entry.candidate.hardware.stored():
            yield "gpu.model"


def _asked_of_its_baseline(assessment: Assessment) -> Iterator[Need]:
    plan = assessment.entry.plan
    for name, state in assessment.gates.items():
        if not state.advisory and state.state != "passed" and state.baseline_runs_short:
            gate = plan.gates[name]
            facts = [plan.of_the_baseline(fact) or fact for fact in gate.facts if plan.rests_on_a_baseline(fact)]
            yield Need(facts, state.baseline_runs_short, gate.runs)


def _wants_more_runs(obstacle: Reason) -> bool:
    return _wants_more_runs(obstacle.cause) if obstacle.cause else obstacle.code in _WANT_MORE_RUNS


def _mending(runs: Sequence[str]) -> str:
    return "mend that cause" + (f"; {_retracting(runs[0])}" if runs else "")


def _retracting(run: str) -> str:
    return f"if the run should not count, `evidence retract {short(run)} --reason TEXT`"
