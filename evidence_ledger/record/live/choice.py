"""The starts that a request comes to, by what the ledger holds, and what the user should hear of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from collectors.ingest.plan_file import PlanFile
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.orphans import running
from evidence_ledger.record.live import starts
from evidence_ledger.record.live.needs import Needs
from evidence_ledger.record.live.starts import Request, Standing
from evidence_ledger.record.submissions import Submissions
from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.plans import PlanFrozen
from ledger.events.event import Event, Signed
from ledger.state.baselines import baseline_of, with_baselines
from ledger.state.revisions import Revision
from ledger.state.run import PlannedCandidate
from ledger.wording import short
from projections.judge import verdicts

_NO_DIGEST = "0" * 64


@dataclass(frozen=True)
class Choice:
    request: Request
    named: Sequence[str]
    needs: Mapping[str, Needs]
    """Of every candidate of the plan."""
    evidence: str = "evidence"
    """How a command on this ledger begins."""

    @cached_property
    def standings(self) -> dict[str, Standing]:
        return {name: each.standing for name, each in self.needs.items()}

    @cached_property
    def names(self) -> list[str]:
        return starts.concerned(self.standings, self.named, self.request)

    @cached_property
    def starts(self) -> list[str]:
        return starts.in_order(self.standings, self.named, self.request)

    def remarks(self) -> Iterator[str]:
        """For before the first start."""
        for name in self.names:
            needs, standing = self.needs[name], self.standings[name]
            baseline = needs.entry.candidate.baseline
            if starts.is_passed_over(standing, self.request):
                yield f"{name} is pruned, and is not run without --pruned"
            elif self.request.resume and (remark := self._on_resuming(name)):
                yield remark
            has_runs = any(not view.run.retracted for view in needs.baseline_views)
            if baseline and name in self.starts and standing.baseline not in self.starts and not has_runs:
                yield f"{name}'s baseline, {baseline}, has no runs and is not started now; run it first to compare them"

    def _on_resuming(self, name: str) -> str | None:
        needs, standing = self.needs[name], self.standings[name]
        if standing.verdict == "rejected":
            return f"{name} is rejected, and is not started again"
        if submitted := [run for run in needs.in_progress if run in needs.jobs]:
            how = "picked up" if self.request.on else "left for `--resume --on` to pick up"
            return f"{name} gets no new start: the job of its run {short(submitted[0])} is {how}"
        if needs.in_progress:
            return f"{name} is not started: its run {short(needs.in_progress[0])} is in progress"
        if needs.why_not_live:
            return f"{name} is not started: {needs.why_not_live}; `{self.evidence} collect {name}` takes its files"
        if standing.lacks_recording and name not in self.starts:
            return f"{name} is not started: its baseline has no recording"
        if self.starts.count(name) == starts.MOST_STARTS:
            return f"{name} gets {starts.MOST_STARTS} starts, which is the limit of one command"
        return f"{name} is started too, as a baseline" if name in self.starts and name not in self.named else None

    def advice(self) -> Iterator[str]:
        for name in self.names:
            if starts.is_open(self.standings[name], self.request):
                yield from self.needs[name].advice(self.evidence)


def choose(ledger: Handle | None, loaded: PlanFile, request: Request, is_frozen: bool = False) -> Choice:
    """Of a plan that is not frozen yet, as if it were. Nothing is written."""
    plan, named = loaded.plan, starts.named(loaded.plan, request.labels)
    if ledger is None:
        revision = _as_if_frozen(loaded, None)
        entries = {name: PlannedCandidate(revision, name) for name in plan.candidates}
        baselines = {label: entry for entry in entries.values() for label in (entry.name, entry.label)}
        needs = {n: Needs(e, None, baselines.get(e.candidate.baseline or ""), None, set()) for n, e in entries.items()}
        return Choice(request, named, needs)

    alive = running(ledger)  # before the ledger is read too, or a run that ends just then would seem to have died
    with ledger.index() as index:
        plans = index.history()
        plans.require_readable(plan.name)
        latest = plans.plans[plan.name][-1] if plan.name in plans.plans else None
        revision = latest if latest and is_frozen else _as_if_frozen(loaded, latest)
        entries = {name: PlannedCandidate(revision, name) for name in revision.body.plan.candidates}
        found = {name: baseline_of(plans, entry) for name, entry in entries.items()}
        ids = {entry.candidate.id for entry in (*entries.values(), *found.values()) if entry}
        history = index.history(with_baselines(plans, ids))
    alive |= running(ledger)
    unreadable = ledger.folder.unreadable(history.objects() if request.resume else ())

    def assess(entry: PlannedCandidate | None) -> verdicts.Assessment | None:
        return verdicts.assess(history, entry, unreadable) if entry and entry.plan.name in history.plans else None

    jobs = {each.run: each.ending for each in Submissions(ledger).all()}
    needs = {name: Needs(e, assess(e), found[name], assess(found[name]), alive, jobs) for name, e in entries.items()}
    return Choice(request, named, needs, ledger.command)


def _as_if_frozen(loaded: PlanFile, latest: Revision | None) -> Revision:
    """A probe's file that had a credential masked is taken to be unchanged."""
    inputs = {
        probe: {
            path: file
            for path, file in files.items()
            if file.masked_lines or file.object.sha256 == sha256(loaded.inputs[probe].get(path, b"")).hexdigest()
        }
        for probe, files in (latest.body.inputs if latest else {}).items()
        if loaded.inputs.get(probe)
    }
    file = File(name=loaded.path.name, object=ObjectRef(blake3=_NO_DIGEST, sha256=_NO_DIGEST, size=0))
    body = PlanFrozen(plan=loaded.plan, file=file, inputs=inputs)
    return Signed(Event(_NO_DIGEST, "", 0, body.kind, body.subjects(), "", {}, body), body)
