"""What one candidate's gates still need, and what of that no start can give."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from evidence_ledger.record.live.starts import Standing
from ledger.plan.plan import Gate
from ledger.state.run import PlannedCandidate
from ledger.wording import count, short
from projections import reasons
from projections.judge.drift import recordings
from projections.judge.gates import GateState
from projections.judge.run_view import RunView
from projections.judge.verdicts import Assessment, run_status


@dataclass(frozen=True)
class Needs:
    entry: PlannedCandidate
    assessment: Assessment | None
    """None where the ledger does not have its plan."""
    baseline: PlannedCandidate | None
    baseline_views: Sequence[RunView]
    running: Set[str]

    @property
    def standing(self) -> Standing:
        plan, compared = self.entry.plan, self._compared
        live = {name: gate for name, gate in self._binding.items() if not self._files_for(gate)}
        shorts = {name: self._short(name, gate) for name, gate in live.items()}
        return Standing(
            recipe=self.entry.candidate.id,
            baseline=self.baseline.name if self.baseline and self.baseline.plan.name == plan.name else None,
            verdict=self.assessment.verdict if self.assessment else "incomplete",
            is_pruned=bool(self.assessment and self.assessment.is_pruned),
            can_start=not self.in_progress and not self.why_not_live,
            starts=len(_starts(self.views)),
            short=max((shorts[name] for name in live if name not in compared), default=0),
            compared_short=max((shorts[name] for name in live if name in compared), default=0),
            baseline_short=max(map(self._baseline_short, compared), default=None),
        )

    @property
    def views(self) -> list[RunView]:
        """Of the runs that were not retracted."""
        return [view for view in self.assessment.views if not view.run.retracted] if self.assessment else []

    @property
    def in_progress(self) -> list[str]:
        return [view.run.id for view in self.views if view.run.id in self.running and not view.run.finished]

    @property
    def why_not_live(self) -> str | None:
        candidate, demanded = self.entry.candidate, self.entry.plan.run_mode
        if not candidate.is_live:
            return "it has no `command`, `image` or `url`"
        is_other = demanded not in (None, "attached" if candidate.url else "launched")
        return f"the plan demands {demanded} runs" if is_other else None

    def advice(self, evidence: str) -> Iterator[str]:
        """What to type where no start can help. `evidence` is the command, up to its verb."""
        name, held = self.entry.name, dict[str, str]()
        for view in self.views:
            if (status := run_status(view)) != "completed":
                held[view.run.id] = f"is {status}"
        for title, gate in self._binding.items():
            state = self._state(title)
            for each in state.judgements if state and state.state == "missing" else ():
                if each.silence:
                    held.setdefault(each.view.run.id, f"leaves {title} undecided ({reasons.in_words(each.silence)})")
            if (roles := self._files_for(gate)) and not (state and state.state == "passed"):
                files = " ".join(f"{role}=FILE" for role in dict.fromkeys(("log", *roles)))
                yield f"{name}: no live run gives what the gate {title} reads: {evidence} collect {name} {files}"
        for run, why in held.items():
            if run not in self.in_progress:
                yield (
                    f"{name}: run {short(run)} {why}, and no new run makes up for that. "
                    f"If it should not count: {evidence} retract {short(run)} --reason TEXT"
                )
        if self.baseline and (lacking := self.standing.baseline_short) and not self.standing.baseline:
            file = self.baseline.revision.body.file.name
            yield (
                f"{name}: its baseline is in another plan, and needs {count(lacking, 'more run')}: "
                f"{evidence} run {file} {self.baseline.name} --repeat {lacking}"
            )

    @property
    def _binding(self) -> dict[str, Gate]:
        plan, has_baseline = self.entry.plan, self.entry.candidate.baseline
        gates = ((name, gate) for name, gate in plan.gates.items() if not gate.advisory)
        return {name: gate for name, gate in gates if has_baseline or not plan.needs_baseline(gate)}

    @property
    def _compared(self) -> list[str]:
        return [name for name, gate in self._binding.items() if self.entry.plan.needs_baseline(gate)]

    def _state(self, gate: str) -> GateState | None:
        return self.assessment.gates.get(gate) if self.assessment else None

    def _files_for(self, gate: Gate) -> list[str]:
        """The roles that it reads and that only `collect` brings."""
        plan = self.entry.plan
        roles = (plan.role_of(plan.of_the_baseline(fact) or fact) for fact in gate.facts)
        return [role for role in roles if role not in plan.live_sources_for(self.entry.candidate)]

    def _short(self, name: str, gate: Gate) -> int:
        """A run that was cut short will have to be retracted, so its pass is not counted. One that ended without an
        answer has had its turn, until it is retracted too."""
        if not (state := self._state(name)):
            return gate.runs
        whole = [each for each in state.judgements if run_status(each.view) == "completed"]
        passes, silent = sum(each.counts for each in whole), sum(bool(e.silence) and not e.counts for e in whole)
        lacking = state.runs_short
        if passes < sum(each.counts for each in state.judgements):
            lacking = max(lacking, gate.runs - passes)
        if silent:
            lacking = min(lacking, gate.runs - passes - silent)
        return max(lacking, gate.runs - len(whole), 0)

    def _baseline_short(self, name: str) -> int:
        plan, gate, state = self.entry.plan, self.entry.plan.gates[name], self._state(name)
        starts, lacking = _starts(self.baseline_views), [state.baseline_runs_short if state else 0]
        for fact in gate.facts:
            if plan.of_the_baseline(fact):
                lacking.append(gate.runs - len(starts))
            elif plan.is_drift(fact) and not any(recordings(self.entry, plan.role_of(fact), starts)):
                lacking.append(1)
        return max(lacking)


def _starts(views: Sequence[RunView]) -> list[RunView]:
    return [view for view in views if not view.run.retracted and run_status(view) == "completed"]
