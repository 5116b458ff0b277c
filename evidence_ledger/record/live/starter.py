"""One start of a candidate on this machine, whether a command makes it in its turn or a job does."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from collectors.live.runs import schedule
from collectors.live.runs.conducting import Campaign, Progress, conduct
from collectors.live.samplers.recorder import Recorder
from collectors.live.servers.server import Server
from collectors.parsers.records.load_record import Reading
from collectors.pins.planned import pin_for_run
from collectors.plans import edits
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import failures
from evidence_ledger.record.live import upgrades
from evidence_ledger.record.references import references
from ledger.state.baselines import with_baselines
from ledger.state.run import PlannedCandidate
from projections.judge import verdicts
from projections.judge.gates import settled
from projections.judge.run_view import RunView

Watcher = Callable[[str, int, int], AbstractContextManager[Progress]]
"""Given a candidate's name and which start of how many this is, follows its run for as long as the block lasts."""


class _Unwatched:
    """Progress that nobody follows."""

    def stage(self, text: str) -> None: ...

    def gates(self, settled: schedule.Settled) -> None: ...

    def failure(self, text: str) -> None: ...

    def watch(self, recorder: Recorder) -> None: ...

    def load(self, reading: Reading) -> None: ...


class Starter:
    def __init__(self, ledger: Handle, loaded: PlanFile, interruption: Interruption, watcher: Watcher | None) -> None:
        self._ledger, self._loaded, self._interruption = ledger, loaded, interruption
        self._watcher = watcher or (lambda name, number, total: nullcontext(_Unwatched()))
        self._campaign = Campaign(ledger.writer, loaded, interruption, self._settled, partial(references, ledger))
        self._noted: set[tuple[str, str]] = set()

    def assess(self, entry: PlannedCandidate) -> verdicts.Assessment:
        with self._ledger.index() as index:
            return verdicts.assess(index.history(with_baselines(index.history(), [entry.candidate.id])), entry)

    def prepare(self, entry: PlannedCandidate, server: Server) -> str | None:
        """Returns the digest of its image, if it has one. Raises InputError."""
        image_digest = server.prepare()
        edits.require_to_be(self._loaded, entry)
        return image_digest

    def objection(self, entry: PlannedCandidate, server: Server, views: Sequence[RunView]) -> str | None:
        """Raises Interrupted."""
        with self._interruption.allowed():
            return upgrades.objection(self._loaded, entry.name, server, views)

    def start(
        self,
        entry: PlannedCandidate,
        server: Server,
        image_digest: str | None,
        turn: tuple[int, int] = (1, 1),
        submitted: str | None = None,
    ) -> bool:
        """Returns whether the run was completed. `submitted` is the id of a run that the ledger has already."""
        with self._watcher(entry.name, *turn) as progress:
            conducted = conduct(self._campaign, entry, server, image_digest, progress, submitted)
        views = (view for view in self.assess(entry).views if view.run.id == conducted.run)
        causes = [line for view in views for line in failures.of_server(self._ledger.folder, view)]
        self._note_once(entry.name, conducted.notes)
        for line in causes:
            self._ledger.notify(f"{entry.name}: {line}", "note")
        self._note_once(entry.name, self._pin(entry, image_digest))
        return conducted.status == "completed"

    def _note_once(self, name: str, notes: list[str]) -> None:
        """Most are the same in every round."""
        for note in notes:
            if (name, note) not in self._noted:
                self._noted.add((name, note))
                self._ledger.notify(f"{name}: {note}", "note")

    def _settled(self, entry: PlannedCandidate, run: str) -> schedule.Settled:
        with self._ledger.index() as index:
            return settled(entry, index.history([entry.candidate.id]).runs[run])

    def _pin(self, entry: PlannedCandidate, image_digest: str | None) -> list[str]:
        """Only once the server has stopped, so that hashing a model disturbs no measurement."""
        with suppress(Interrupted), self._interruption.allowed():
            return pin_for_run(self._ledger.writer, entry.candidate, self._loaded.folder, image_digest)
        return []
