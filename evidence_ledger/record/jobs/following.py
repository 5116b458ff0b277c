"""Watching jobs until they are over, and taking in what each leaves."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from collectors.live.interruption import Interruption
from evidence_ledger.base.errors import as_ledger_error
from evidence_ledger.base.handle import Handle
from evidence_ledger.record.jobs import returns, tickets
from evidence_ledger.record.jobs.scheduler import Listed, Scheduler
from evidence_ledger.record.submissions import Submission, Submissions
from ledger.errors import LedgerError
from ledger.state.run import Run
from ledger.wording import count
from store.remote_url import open_remote

OUTAGE_S = 600
"""For how long the scheduler or the remote may be out of reach before the jobs are left."""
_STALE_S = 90
"""For how long a network file system may go on showing a file as it was."""


def runs_of(ledger: Handle, submissions: Iterable[Submission]) -> Mapping[str, Run]:
    with ledger.index() as index:
        return index.history({each.recipe for each in submissions}).runs


def is_completed(run: Run | None) -> bool:
    return bool(run and run.finished and run.finished.body.status == "completed")


def forget(ledger: Handle, submission: Submission) -> None:
    """Of one that needs no more attention."""
    tickets.withdraw(open_remote(submission.via), submission.run)
    with suppress(OSError):
        Path(submission.output).unlink()
    Submissions(ledger).remove(submission)


class Following:
    def __init__(self, ledger: Handle, scheduler: Scheduler, submissions: Sequence[Submission]) -> None:
        self.open = list(submissions)
        self.states: dict[str, str] = {}
        """By run, the last that was heard."""
        self.fell_short = False
        """Whether a job has ended without completing its run."""
        self._ledger, self._scheduler, self._total = ledger, scheduler, len(submissions)
        self._offsets: dict[str, int] = {}
        self._ended_at: dict[str, float] = {}

    def until_over(self, interruption: Interruption) -> None:
        """Asks each second at first, and later every 15 s. Raises Interrupted."""
        began, out_since = time.monotonic(), None
        while self.open:
            try:
                self._look(interruption)
                out_since = None
            except (LedgerError, OSError) as error:
                if out_since is None:
                    self._ledger.notify(f"{as_ledger_error(error)}. The jobs go on, and it is tried again")
                    out_since = time.monotonic()
                if time.monotonic() - out_since >= OUTAGE_S:
                    return
            with interruption.allowed():
                time.sleep(min(max((time.monotonic() - began) / 30, 1), 15) if self.open else 0)

    def _look(self, interruption: Interruption) -> None:
        with interruption.allowed():
            listed = self._scheduler.jobs()
        over = [each for each in self.open if each.tag not in listed or listed[each.tag].is_over]
        for each in self.open:
            if each not in over:
                self._tell(each, listed[each.tag].state)
            lines, self._offsets[each.run] = returns.lines_after(each.output, self._offsets.get(each.run, 0))
            for line in lines:
                self._ledger.notify(line, _label(each))
        for via in {each.via for each in over}:
            returns.fetch(self._ledger, open_remote(via))
        runs = runs_of(self._ledger, over) if over else {}
        for each in over:
            self._close(each, listed.get(each.tag), runs.get(each.run))

    def _close(self, submission: Submission, listed: Listed | None, run: Run | None) -> None:
        waited = time.monotonic() - self._ended_at.setdefault(submission.run, time.monotonic())
        if listed and listed.has_succeeded and not is_completed(run) and waited < _STALE_S:
            return
        title, job = self._scheduler.title, f"job {submission.job}" if submission.job else "job"
        ending = f"{title} says that its {job} is {listed.state}" if listed else f"{title} no longer lists its {job}"
        with Submissions(self._ledger).locked():
            if is_completed(run):
                forget(self._ledger, submission)
            else:
                ending += self._hint(submission, listed, run)
                tickets.withdraw(open_remote(submission.via), submission.run)
                Submissions(self._ledger).save(submission.changed(ending=ending))
        self.fell_short |= not is_completed(run)
        self.open.remove(submission)
        so_far = f"{self._total - len(self.open)} of {count(self._total, 'job')} ended"
        self._tell(submission, f"{listed.state if listed else f'no longer listed by {title}'}; {so_far}")
        if run and run.finished and not self._offsets[submission.run]:
            for note in run.finished.body.notes:
                self._ledger.notify(f"{submission.name}: {note}", "note")

    def _hint(self, submission: Submission, listed: Listed | None, run: Run | None) -> str:
        if listed and listed.has_succeeded and run and not run.finished:
            return f"; its results are not in {submission.via}, so first --resume with the --via that it was given"
        if self._offsets[submission.run]:
            return f"; see {submission.output}"
        if listed and listed.has_failed and run and not run.pieces and not run.finished:
            return f"; it printed nothing, as when its node lacks {Path(submission.output).parent}"
        return ""

    def _tell(self, submission: Submission, state: str) -> None:
        if self.states.get(submission.run) != state:
            self.states[submission.run] = state
            self._ledger.notify(f"{submission.name} is {state}", _label(submission))


def _label(submission: Submission) -> str:
    return f"job {submission.job}".strip()
