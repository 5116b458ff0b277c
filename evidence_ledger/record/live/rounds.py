"""Making the starts that were chosen, one after another. One may be dropped on the way, and none is added."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from collectors.live.runs import schedule
from collectors.live.runs.conducting import Campaign, Progress, conduct
from collectors.live.samplers.recorder import Recorder
from collectors.parsers.records.load_record import Reading
from collectors.pins.planned import pin_for_run
from collectors.plans import edits
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import failures
from evidence_ledger.record.live import launches, upgrades
from evidence_ledger.record.live.choice import Choice
from evidence_ledger.record.references import references
from ledger.errors import InputError
from ledger.state.baselines import with_baselines
from ledger.state.run import PlannedCandidate
from projections.judge import verdicts
from projections.judge.gates import settled

Watcher = Callable[[str, int, int], AbstractContextManager[Progress]]
"""Given a candidate's name and which start of how many this is, follows its run for as long as the block lasts."""


class _Unwatched:
    """Progress that nobody follows."""

    def stage(self, text: str) -> None: ...

    def gates(self, settled: schedule.Settled) -> None: ...

    def failure(self, text: str) -> None: ...

    def watch(self, recorder: Recorder) -> None: ...

    def load(self, reading: Reading) -> None: ...


class Rounds:
    def __init__(self, ledger: Handle, loaded: PlanFile, choice: Choice, watcher: Watcher | None) -> None:
        self.interruption = Interruption()
        self.fell_short = False
        """Whether a run was cut short or could not begin."""
        self._ledger, self._loaded, self._choice = ledger, loaded, choice
        self._watcher = watcher or (lambda name, number, total: nullcontext(_Unwatched()))
        self._campaign = Campaign(ledger.writer, loaded, self.interruption, self._settled, partial(references, ledger))
        self._started: set[str] = set()
        self._noted: set[tuple[str, str]] = set()
        self._chosen = Counter(choice.standings[name].recipe for name in choice.starts)

    def run(self) -> None:
        starts, dropped = self._choice.starts, set()
        gets_signals = threading.current_thread() is threading.main_thread()  # no other thread may set a handler
        with self.interruption.caught() if gets_signals else nullcontext():
            for number, name in enumerate(starts, 1):
                if name in dropped:
                    continue
                if self.interruption.requested:
                    self.fell_short = True
                    return
                if not self._start(self._choice.needs[name].entry, number):
                    dropped.add(name)

    def _start(self, entry: PlannedCandidate, number: int) -> bool:
        """Returns whether the candidate stays in for later rounds."""
        name, notify, assessment = entry.name, self._ledger.notify, self._assess(entry)
        if why := self._why_not(assessment):
            notify(f"{name} is not started{' again' if assessment.views else ''}: {why}", "note")
            return False
        try:
            server = launches.server_of(self._loaded, name)
            image_digest = server.prepare()
            edits.require_as_frozen(self._loaded, name, entry.plan, is_due=True)
        except InputError as error:  # as when its port was taken, or its config edited, while another candidate ran
            notify(f"cannot run {name}: {error}", "error")
            self.fell_short = True
            return True
        why = None
        with suppress(Interrupted), self.interruption.allowed():
            why = upgrades.objection(self._loaded, name, server, assessment.views)
        if why or self.interruption.requested:
            notify(f"{name} is not started: {why or 'the command was interrupted'}")
            self.fell_short |= not why
            return False
        self._started.add(name)
        with self._watcher(name, number, len(self._choice.starts)) as progress:
            conducted = conduct(self._campaign, entry, server, image_digest, progress)
        self.fell_short |= conducted.status != "completed"
        views = (view for view in self._assess(entry).views if view.run.id == conducted.run)
        causes = [line for view in views for line in failures.of_server(self._ledger.folder, view)]
        self._note_once(name, conducted.notes)
        for line in causes:
            notify(f"{name}: {line}", "note")
        self._note_once(name, self._pin(entry, image_digest))
        return True

    def _note_once(self, name: str, notes: list[str]) -> None:
        """Most are the same in every round."""
        for note in notes:
            if (name, note) not in self._noted:
                self._noted.add((name, note))
                self._ledger.notify(f"{name}: {note}", "note")

    def _why_not(self, assessment: verdicts.Assessment) -> str | None:
        entry, resume = assessment.entry, self._choice.request.resume
        if assessment.verdict == "rejected" and (resume or entry.name in self._started):
            return "it is rejected"
        needs = self._choice.needs[entry.name]
        if resume and needs.recordings_needed and {*needs.recordings_needed} - references(self._ledger, entry).keys():
            return "its baseline has no recording"
        before = needs.assessment
        known = {view.run.id for view in before.views} if before else set()
        begun = sum(view.run.id not in known and view.run.mode != "asserted" for view in assessment.views)
        is_done = resume and begun >= self._chosen[entry.candidate.id]
        return "another `evidence run` has begun what it needed" if is_done else None

    def _assess(self, entry: PlannedCandidate) -> verdicts.Assessment:
        with self._ledger.index() as index:
            return verdicts.assess(index.history(with_baselines(index.history(), [entry.candidate.id])), entry)

    def _settled(self, entry: PlannedCandidate, run: str) -> schedule.Settled:
        with self._ledger.index() as index:
            return settled(entry, index.history([entry.candidate.id]).runs[run])

    def _pin(self, entry: PlannedCandidate, image_digest: str | None) -> list[str]:
        """Only once the server has stopped, so that hashing a model disturbs no measurement."""
        with suppress(Interrupted), self.interruption.allowed():
            return pin_for_run(self._ledger.writer, entry.candidate, self._loaded.folder, image_digest)
        return []
