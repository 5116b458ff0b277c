"""Making the starts that were chosen as jobs, and picking up the jobs of an earlier command."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from os import devnull
from pathlib import Path

from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from evidence_ledger.base.errors import as_ledger_error
from evidence_ledger.base.handle import Handle
from evidence_ledger.record.jobs import following, portability, returns, submitting
from evidence_ledger.record.jobs.following import Following
from evidence_ledger.record.jobs.scheduler import Listed, Scheduler, SchedulerError
from evidence_ledger.record.jobs.slurm import Slurm
from evidence_ledger.record.jobs.tickets import Order
from evidence_ledger.record.live import launches, upgrades
from evidence_ledger.record.live.choice import Choice
from evidence_ledger.record.submissions import Submission, Submissions
from ledger.errors import InputError, LedgerError, nearest
from ledger.wording import count, first_few, short
from store.remote_url import open_remote

SCHEDULERS: dict[str, Callable[[PlanFile], Scheduler]] = {"slurm": Slurm}


def scheduler_named(name: str, loaded: PlanFile) -> Scheduler:
    if name not in SCHEDULERS:
        raise InputError(f"on: unknown scheduler '{name}'; {nearest(name, SCHEDULERS)}")
    return SCHEDULERS[name](loaded)


class Cluster:
    def __init__(self, ledger: Handle, loaded: PlanFile, on: str, via: str | None) -> None:
        self.interruption = Interruption()
        self.fell_short = False
        self._ledger, self._loaded, self._scheduler = ledger, loaded, scheduler_named(on, loaded)
        self._via, self._notes = returns.url_for_jobs(ledger, via), Submissions(ledger)
        self._listed: dict[str, Listed] = {}
        self._unsubmitted: list[Submission] = []
        self._following = Following(ledger, self._scheduler, [])

    def alone(self) -> AbstractContextManager[None]:
        return self._notes.locked()

    def catch_up(self) -> None:
        """Take in what jobs have returned, and bring the home's notes into line with the ledger and the queue."""
        try:
            self._listed = self._scheduler.jobs()
        except SchedulerError as error:
            raise InputError(f"{self._scheduler.title} cannot be asked: {error}") from None
        noted = self._of_the_plan()
        for via in {self._via, *(each.via for each in noted)}:
            returns.fetch(self._ledger, open_remote(via))
        with self._ledger.index() as index:
            revisions = index.history().plans.get(self._loaded.plan.name, [])
            runs = index.history({recipe for each in revisions for recipe in each.body.plan.candidate_ids}).runs
        for each in noted:
            run = runs.get(each.run)
            is_settled = run.retracted or (each.ending and following.is_completed(run)) if run else each.ticket
            if is_settled:  # a ticket without a run is of a commit that never ended
                following.forget(self._ledger, each)
        known = {each.run for each in noted}
        for run in runs.values():
            job = self._listed.get(short(run.id)) if run.job and run.id not in known and not run.retracted else None
            if job and not following.is_completed(run):  # it was submitted with another home
                entry, output = run.entry, str(returns.output_of(run.id, self._via, self._loaded.folder))
                plan, recipe = entry.plan.name, entry.candidate.id
                self._notes.save(
                    Submission(
                        run=run.id, plan=plan, name=entry.name, recipe=recipe, via=self._via, output=output, job=job.id
                    )
                )

    def preflight(self, names: Sequence[str]) -> None:
        warnings = [*portability.preflight(self._loaded, names)]
        for name in names:
            trial = Order(run="", via="", password="")
            job = submitting.job_for(self._ledger, self._loaded, name, "trial", trial, Path(devnull))
            warnings += self._scheduler.check(job)
        returns.send(self._ledger, open_remote(self._via))
        for warning in dict.fromkeys(warnings):
            self._ledger.notify(warning)

    def submit(self, choice: Choice) -> bool:
        """Returns whether there is any job to wait for."""
        recipes = {choice.needs[name].entry.candidate.id for name in choice.names}
        if (earlier := len(self._open(recipes))) and not choice.request.resume:
            self._ledger.notify(f"{count(earlier, 'job')} of an earlier command will be followed too", "note")
        passed_over = {name for name in dict.fromkeys(choice.starts) if self._is_upgraded(choice, name)}
        if starts := [choice.needs[name] for name in choice.starts if name not in passed_over]:
            submitting.announce(self._ledger, self._loaded, starts, self._via)
        waiting = [each for each in self._of_the_plan() if each.ticket]
        recipes |= {each.recipe for each in waiting}
        self._hand_over(waiting)
        self._following = Following(self._ledger, self._scheduler, [e for e in self._open(recipes) if not e.ticket])
        return bool(self._following.open or self._unsubmitted)

    def follow(self) -> None:
        with suppress(Interrupted):
            self._following.until_over(self.interruption)
        if left := self._following.open:
            with suppress(LedgerError, OSError):  # --resume fetches it otherwise
                for via in {each.via for each in left}:
                    returns.fetch(self._ledger, open_remote(via))
        self.fell_short = bool(self._following.fell_short or left or self._unsubmitted)

    def advice(self) -> Iterator[str]:
        if left := self._following.open:
            states = [f"{e.job} ({e.name}, {self._following.states.get(e.run, 'submitted')})" for e in left]
            yield f"{self._scheduler.title} still has {count(len(left), 'job')}: {first_few(states, 20)}"
            yield "they go on without this command, and the same command with --resume picks them up"
            cancelling = self._scheduler.cancelling([each.job for each in left if each.job])
            yield f"to cancel them: {cancelling}. Each run then holds its candidate back until you retract it"
        if names := [each.name for each in self._unsubmitted]:
            yield (
                f"the ledger has {count(len(names), 'run')} without a job yet ({first_few(names, 20)}): "
                "the same command with --resume submits what is lacking"
            )

    def _hand_over(self, waiting: list[Submission]) -> None:
        """It stops at the first that fails, since those after it may depend on it."""
        self._unsubmitted = [*waiting]
        try:
            for each in submitting.hand_over(self._ledger, self._loaded, self._scheduler, waiting, self._listed):
                self._unsubmitted.pop(0)
                self._ledger.notify(f"{each.name} is submitted, as run {each.tag}", f"job {each.job}".strip())
                if self.interruption.requested:
                    return
        except (LedgerError, OSError) as error:
            if not self._unsubmitted:
                raise
            self._ledger.notify(f"cannot submit {self._unsubmitted[0].name}: {as_ledger_error(error)}", "error")

    def _is_upgraded(self, choice: Choice, name: str) -> bool:
        """As far as this machine shows. The job looks again, but then its run has to be retracted."""
        why = upgrades.objection(self._loaded, name, launches.server_of(self._loaded, name), choice.needs[name].views)
        if why:
            self._ledger.notify(f"{name} is not started: {why}")
        return bool(why)

    def _of_the_plan(self) -> list[Submission]:
        return [each for each in self._notes.all() if each.plan == self._loaded.plan.name]

    def _open(self, recipes: set[str]) -> list[Submission]:
        return [each for each in self._notes.all() if each.recipe in recipes and not each.ending]
