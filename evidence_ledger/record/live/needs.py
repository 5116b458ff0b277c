"""What one candidate's gates still need, and what of that no start can give."""

import shlex
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from evidence_ledger.record.live.starts import Standing
from ledger.plan.plan import Gate
from ledger.state.run import PlannedCandidate
from ledger.wording import count, mode_in_words, short
from projections import reasons
from projections.judge.drift import TAKES_ANOTHER_RUN, recordings
from projections.judge.gates import GateState
from projections.judge.judgements import Judgement
from projections.judge.run_view import RunView
from projections.judge.verdicts import Assessment, run_status


@dataclass(frozen=True)
class Needs:
    entry: PlannedCandidate
    assessment: Assessment | None
    """None where the ledger does not have its plan."""
    baseline: PlannedCandidate | None
    of_baseline: Assessment | None
    running: Set[str]
    jobs: Mapping[str, str] = field(default_factory=dict)
    """By run, how its job ended. Empty for one that has not been seen to."""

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
            starts=sum(not view.outdated(f"{role}.failed" for role in plan.probes) for view in _starts(self.views)),
            short=max((shorts[name] for name in live if name not in compared), default=0),
            compared_short=max((shorts[name] for name in live if name in compared), default=0),
            baseline_short=max(map(self._baseline_short, compared), default=None),
            lacks_recording=bool(self._unrecorded(self.recordings_needed)),
        )

    @property
    def views(self) -> list[RunView]:
        """Of the runs that were not retracted."""
        return [view for view in self.assessment.views if not view.run.retracted] if self.assessment else []

    @property
    def baseline_views(self) -> Sequence[RunView]:
        return self.of_baseline.views if self.of_baseline else ()

    @property
    def recordings_needed(self) -> list[str]:
        """The drift probes that its binding gates read, and that are skipped until its baseline has recorded them."""
        return [role for gate in self._binding.values() for role in _recordings_for(self.entry, gate.facts)]

    @property
    def in_progress(self) -> list[str]:
        """A job's run is so until the job is collected, so that to pick a job up is never to replace it."""
        here = [view.run.id for view in self.views if view.run.id in self.running and not view.run.finished]
        open_views = (view for view in self.views if run_status(view) != "completed")
        return here + [view.run.id for view in open_views if self.jobs.get(view.run.id) == ""]

    @property
    def why_not_live(self) -> str | None:
        candidate, demanded = self.entry.candidate, self.entry.plan.run_mode
        if not candidate.is_live:
            return "it has no `command`, `image` or `url`"
        is_other = demanded not in (None, "attached" if candidate.url else "launched")
        return f"the plan demands {mode_in_words(str(demanded))} runs" if is_other else None

    def advice(self, evidence: str) -> Iterator[str]:
        """What to type where no start can help. `evidence` is the command, up to its verb."""
        name, held = self.entry.name, dict[str, str]()
        for view in self.views:
            if (status := run_status(view)) != "completed":
                held[view.run.id] = f"is {status}" + (f" ({ending})" if (ending := self.jobs.get(view.run.id)) else "")
        for title, gate in self._binding.items():
            state = self._state(title)
            for each in state.judgements if state and state.state == "missing" else ():
                if each.silence:
                    held.setdefault(each.view.run.id, f"leaves {title} undecided ({reasons.in_words(each.silence)})")
            versus = state.versus if state and self._baseline_may_qualify else ()
            for view, cause in (run for each in versus for run in (*each.theirs.unusable, *each.theirs.understated)):
                held.setdefault(view.run.id, f"of its baseline leaves {title} undecided ({reasons.in_words(cause)})")
            for view, cause in (run for each in versus for run in each.own.unusable):
                held.setdefault(view.run.id, f"leaves {title} undecided ({reasons.in_words(cause)})")
            if (roles := self._files_for(gate)) and not (state and state.state == "passed"):
                files = " ".join(f"{role}=FILE" for role in dict.fromkeys(("log", *roles)))
                yield f"{name}: no live run gives what the gate {title} reads: {evidence} collect {name} {files}"
        ended = {short(run): why for run, why in held.items() if run not in self.in_progress}
        told = [f"{name}: run {run} {why}" for run, why in ended.items()]
        command = f"{evidence} retract {' '.join(ended)} --reason TEXT"
        if len(told) == 1:
            yield f"{told[0]}, and no new run makes up for that. If it should not count: {command}"
        elif told:
            yield from told
            yield f"{name}: no new run makes up for these. If they should not count, retract them and resume: {command}"
        if self.baseline and (lacking := self.standing.baseline_short) and not self.standing.baseline:
            yield (
                f"{name}: its baseline is in another plan, and needs {count(lacking, 'more run')}: "
                f"{_run(evidence, self.baseline)} --repeat {lacking}"
            )
        elif not held and (stuck := next(self._stuck(), None)):
            whose, entry = stuck
            yield f"{name}: {whose}, and --resume adds none. Once the cause is mended: {_run(evidence, entry)}"

    def _stuck(self) -> Iterator[tuple[str, PlannedCandidate]]:
        """Where a gate lacks runs, and yet all its starts were made."""
        for name, gate in self._binding.items():
            if not (state := self._state(name)) or state.state == "passed" or self._files_for(gate) or self.in_progress:
                continue
            unrecorded = self._unrecorded(_recordings_for(self.entry, gate.facts))
            if self.baseline and (state.baseline_runs_short or unrecorded):
                if self._baseline_may_qualify and not self._baseline_short(name):
                    yield f"its baseline's runs did not give what {name} needs", self.baseline
            elif state.runs_short and not self._short(name, gate):
                yield f"its runs did not give what {name} needs", self.entry

    @property
    def _baseline_may_qualify(self) -> bool:
        return self.of_baseline is not None and self.of_baseline.verdict != "rejected"

    @property
    def _binding(self) -> dict[str, Gate]:
        plan, own = self.entry.plan, self.entry.name
        return {name: gate for name, gate in plan.gates.items() if not gate.advisory and plan.binds(gate, own)}

    @property
    def _compared(self) -> list[str]:
        needs_baseline, gates = self.entry.plan.needs_baseline, self._binding.items()
        return [name for name, gate in gates if needs_baseline(gate) or _recordings_for(self.entry, gate.facts)]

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
        passes, lacking = sum(each.counts for each in whole), state.runs_short
        if passes < sum(each.counts for each in state.judgements):
            lacking = max(lacking, gate.runs - passes)
        spent = {each.view.run.id for each in whole if each.silence or each.counts}
        spent |= _turns(self.assessment, gate.facts) - {each.view.run.id for each in whole if _takes_another(each)}
        return max(min(lacking, gate.runs - len(spent)), gate.runs - len(whole), 0)

    def _baseline_short(self, name: str) -> int:
        plan, gate, state = self.entry.plan, self.entry.plan.gates[name], self._state(name)
        lacking = [0]
        if facts := [*filter(None, map(plan.of_the_baseline, gate.facts))]:
            unspent = gate.runs - len(_turns(self.of_baseline, facts))
            lacking += [
                min(state.baseline_runs_short if state else 0, unspent),
                gate.runs - len(_starts(self.baseline_views)),
            ]
        for role in self._unrecorded(_recordings_for(self.entry, gate.facts)):
            lacking.append(0 if _turns(self.of_baseline, [f"{role}.failed"]) else 1)
        return max(lacking)

    def _unrecorded(self, roles: Sequence[str]) -> list[str]:
        return [role for role in roles if not any(recordings(self.entry, role, _starts(self.baseline_views)))]


def _turns(assessment: Assessment | None, facts: Sequence[str]) -> set[str]:
    """The live runs that were asked for these facts as a new one would be. To replace one is to try again.

    Not so one that broke a binding gate, which `allowed_failures` limits, or one that has lost a file.
    """
    if not assessment:
        return set()
    entry, binding = assessment.entry, [gate for gate in assessment.gates.values() if not gate.advisory]
    judged = [each for gate in binding for each in gate.judgements]
    broke, stopped = ({e.view.run.id for e in judged if getattr(e, how)} for how in ("broke", "is_stopped"))
    return {
        run.id
        for view in _starts(assessment.views)
        if (run := view.run).mode != "asserted" and run.id not in broke and not view.outdated(facts)
        if all(getattr(run.entry.plan, key) == getattr(entry.plan, key) for key in ("gates", "probes", "sources"))
        if {*run.erased, *view.unreadable}.isdisjoint(run.objects())
        if run.id in stopped or run.evidence.keys() >= {*_recordings_for(entry, facts)}
    }


def _takes_another(judgement: Judgement) -> bool:
    return any(check.because and check.because.code in TAKES_ANOTHER_RUN for check in judgement.checks)


def _recordings_for(entry: PlannedCandidate, facts: Sequence[str]) -> list[str]:
    roles = set(map(entry.plan.role_of, facts)) if entry.candidate.baseline else ()
    return [role for role in entry.plan.drift_probes if role in roles]


def _run(evidence: str, entry: PlannedCandidate) -> str:
    return f"{evidence} run {shlex.quote(entry.revision.body.file.name)} {entry.name}"


def _starts(views: Sequence[RunView]) -> list[RunView]:
    return [view for view in views if not view.run.retracted and run_status(view) == "completed"]
