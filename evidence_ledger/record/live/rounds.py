"""Making the starts that were chosen, one after another. One may be dropped on the way, and none is added."""

from collections import Counter
from contextlib import suppress

from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from evidence_ledger.base.handle import Handle
from evidence_ledger.record.live import launches
from evidence_ledger.record.live.choice import Choice
from evidence_ledger.record.live.starter import Starter, Watcher
from evidence_ledger.record.references import references
from ledger.errors import InputError
from ledger.state.run import PlannedCandidate
from projections.judge import verdicts


class Rounds:
    def __init__(self, ledger: Handle, loaded: PlanFile, choice: Choice, watcher: Watcher | None) -> None:
        self.interruption = Interruption()
        self.fell_short = False
        """Whether a run was cut short or could not begin."""
        self._ledger, self._loaded, self._choice = ledger, loaded, choice
        self._starter = Starter(ledger, loaded, self.interruption, watcher)
        self._started: set[str] = set()
        self._chosen = Counter(choice.standings[name].recipe for name in choice.starts)

    def run(self) -> None:
        starts, dropped = self._choice.starts, set()
        with self.interruption.caught():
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
        name, notify, assessment = entry.name, self._ledger.notify, self._starter.assess(entry)
        if why := self._why_not(assessment):
            notify(f"{name} is not started{' again' if assessment.views else ''}: {why}", "note")
            return False
        try:
            server = launches.server_of(self._loaded, name)
            image_digest = self._starter.prepare(entry, server)
        except InputError as error:  # as when its port was taken, or its config edited, while another candidate ran
            notify(f"cannot run {name}: {error}", "error")
            self.fell_short = True
            return True
        why = None
        with suppress(Interrupted):
            why = self._starter.objection(entry, server, assessment.views)
        if why or self.interruption.requested:
            notify(f"{name} is not started: {why or 'the command was interrupted'}")
            self.fell_short |= not why
            return False
        self._started.add(name)
        self.fell_short |= not self._starter.start(entry, server, image_digest, (number, len(self._choice.starts)))
        return True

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
