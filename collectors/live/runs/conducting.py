"""One live run, from the event that announces it to the one that finishes it."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Protocol

from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from collectors.live.probes.target import Target
from collectors.live.runs import environment, schedule, stamped
from collectors.live.runs.background import repeated
from collectors.live.runs.probing import Probing
from collectors.live.runs.run_recorder import RunRecorder
from collectors.live.runs.snapshot import ServerInfoClient
from collectors.live.runs.surroundings import Surroundings
from collectors.live.samplers.recorder import Recorder
from collectors.live.servers.orphan_lookup import programs_mark
from collectors.live.servers.orphans import watching
from collectors.live.servers.server import NoAnswer, Server
from collectors.parsers.records.load_record import Reading
from collectors.parsers.records.server_record import ServerRecord, Snapshot
from collectors.privacy.credentials import mask_text
from ledger.errors import LedgerError
from ledger.events.bodies.runs import RunFinished, RunStarted
from ledger.plan.plan import Mode
from ledger.plan.sources import Scope
from ledger.state.run import PlannedCandidate
from ledger.write.writer import Writer

_POLL_SECONDS = 0.25
_TRIES_AFTERWARDS = 3


class Progress(Protocol):
    def stage(self, text: str) -> None: ...

    def gates(self, settled: schedule.Settled) -> None: ...

    def failure(self, text: str) -> None: ...

    def watch(self, recorder: Recorder) -> None: ...

    def load(self, reading: Reading) -> None: ...


@dataclass(frozen=True)
class Campaign:
    """What the runs of one command share. `settled` judges a run by its id, which is a projection's work."""

    writer: Writer
    loaded: PlanFile
    interruption: Interruption
    settled: Callable[[PlannedCandidate, str], schedule.Settled]
    references: Callable[[PlannedCandidate], Mapping[str, bytes | None]]


@dataclass(frozen=True)
class Conducted:
    run: str
    status: Literal["completed", "interrupted"]
    notes: list[str]


def announcement(writer: Writer, entry: PlannedCandidate, mode: Mode) -> RunStarted:
    tool, stamp = version("evidence-ledger"), stamped.stamp_for(writer, entry, mode)
    return RunStarted(candidate=entry.candidate.id, plan=entry.revision.id, mode=mode, tool=tool, stamp=stamp)


def conduct(
    campaign: Campaign,
    entry: PlannedCandidate,
    server: Server,
    image_digest: str | None,
    progress: Progress,
    submitted: str | None = None,
) -> Conducted:
    """The run is in the ledger before its server starts, so that whatever happens next, it cannot go unrecorded."""
    candidate = campaign.loaded.as_written.candidates[entry.name]
    with_files = environment.with_env_files(campaign.loaded, entry.name)
    secrets = environment.secrets(campaign.loaded, with_files)
    with ExitStack() as held:
        with campaign.writer.commit() as commit:
            run = submitted or commit.add(announcement(campaign.writer, entry, server.mode))
            log = held.enter_context(watching(campaign.writer.home.path, run, server))  # so it never shows as dead
        asker = held.enter_context(closing(ServerInfoClient(server, environment.api_key(with_files))))
        journal = RunRecorder(campaign.writer, entry, server.mode, run, log, secrets)
        live = _LiveRun(campaign, entry, run, server, asker, journal, progress, secrets)
        live.note(image_digest=image_digest, environment=environment.recorded(candidate))
        with journal.committing_pieces():
            status = live.from_start_to_stop(log)
        notes = [mask_text(note, secrets) for note in dict.fromkeys(journal.notes)]
        journal.add(RunFinished(candidate=entry.candidate.id, run=run, status=status, notes=notes))
    return Conducted(run, status, notes)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class _LiveRun:
    def __init__(
        self,
        campaign: Campaign,
        entry: PlannedCandidate,
        run: str,
        server: Server,
        asker: ServerInfoClient,
        journal: RunRecorder,
        progress: Progress,
        secrets: list[str],
    ) -> None:
        self._campaign, self._entry, self._run, self._secrets = campaign, entry, run, secrets
        self._server, self._asker, self._journal, self._progress = server, asker, journal, progress
        self._recorder = Recorder(server, journal.write)
        self._record = ServerRecord()
        self._ready_at: str | None = None
        self._ended_by = math.inf

    def note(self, **seen: Any) -> None:
        self._record = self._record.model_copy(update=seen)

    def from_start_to_stop(self, log: Path) -> Literal["completed", "interrupted"]:
        try:
            try:
                with self._doubt_noted(), self._watching_for_its_end():
                    self._start_and_probe(log)
                status: Literal["completed", "interrupted"] = "completed"
            except Interrupted:
                status = "interrupted"
            self._progress.stage("stopping" if self._server.mode == "launched" else "detaching")
            self._observe_samples(last=True)
            seen, interruption = self._record, self._campaign.interruption
            with self._doubt_noted():
                self._look_again()
            # What a server logs as it is stopped, such as the traceback of a start cut short, is not its doing.
            was_running = self._server.ended() is None
            status = "interrupted" if interruption.requested and interruption.reaches_servers else status
            if was_signalled := interruption.untouched_until < self._ended_by:
                self._record = seen
                self._journal.observe_log_until(interruption.untouched_until)
            elif was_running:
                self._journal.observe_series("log")
        finally:
            self._recorder.stop()
            ending = self._server.stop()
        self._journal.flush(to_the_end=True)
        if not was_running and not was_signalled:
            self._journal.observe_series("log")
        self.note(**asdict(ending))
        self._observe_server()
        self._journal.notes += self._recorder.statements()
        return status

    def _watching_for_its_end(self) -> AbstractContextManager[None]:
        """So that a server which died of itself is told from one that a scheduler's signal ended."""

        def look() -> None:
            with suppress(LedgerError):
                if self._record.startup and self._server.ended():
                    self._ended_by = min(self._ended_by, time.monotonic())

        return repeated(look) if self._campaign.interruption.reaches_servers else nullcontext()

    @contextmanager
    def _doubt_noted(self) -> Iterator[None]:
        """What could not be seen is left out of the record, so that it neither passes nor fails."""
        try:
            yield
        except NoAnswer as error:
            self._journal.notes.append(str(error))

    def _start_and_probe(self, log: Path) -> None:
        self._progress.stage("starting" if self._server.mode == "launched" else "attaching")
        began = time.monotonic()
        try:
            self._server.start(self._run, log)
        except NoAnswer:
            raise
        except LedgerError as error:
            self._journal.notes.append(str(error))
            self.note(startup="exited")
            return
        self._recorder.start()
        self._progress.watch(self._recorder)
        self.note(machine=self._recorder.machine())
        with self._campaign.interruption.allowed():
            startup, elapsed = self._await_health(began), time.monotonic() - began
            before = self._asker.snapshot() if startup == "ready" else None
        self.note(startup=startup, before=before)
        if before is None:
            return
        launched = self._server.mode == "launched"
        self.note(startup_ms=round(1000 * elapsed) if launched else None)
        self._ready_at = _now()
        self._recorder.peaks_since(began)  # a sample, so that the workload has one however short it is
        self._journal.observe_series("log")
        self._observe_server()
        if before.owns_port is False:
            self._journal.notes.append(
                "nothing was probed: what answers on the port is not the server that was started"
            )
        else:
            self._probe(before, began if launched else None, programs_mark(log))

    def _await_health(self, began: float) -> Literal["ready", "exited", "timed_out"]:
        timeouts = self._entry.candidate.startup_timeout_s
        while self._server.ended() is None:
            if self._asker.is_healthy():
                return "ready"
            if time.monotonic() - began > timeouts:
                self._require_in_sight()
                self._journal.notes.append(f"the server was not healthy within startup_timeout_s, {timeouts:g} s")
                return "timed_out"
            self._journal.check()
            time.sleep(_POLL_SECONDS)
        self._campaign.interruption.await_signal()
        return "exited"

    def _probe(self, before: Snapshot, launched_at: float | None, mark: Path) -> None:
        loaded = self._campaign.loaded
        if not before.models:  # asking on would record our own want of a key as the server's failure
            self._journal.notes.append(
                "nothing was probed: /v1/models named no model; if it wants a key, set api_key_env"
            )
            return
        served = before.models[0]
        target = Target(
            url=self._server.url,
            model=served.id,
            context_tokens=served.max_model_len,
            api_key=self._asker.api_key,
            secrets=self._secrets,
            launched_at=launched_at,
            peaks_since=self._recorder.peaks_since,
            plan_folder=loaded.folder,
            inputs={},
            interruption=self._campaign.interruption,
            mark=mark,
            is_serving=self._is_serving,
            surroundings=Surroundings(self._server, self._asker, self._recorder).sample,
            show_load=self._progress.load,
            draws=stamped.draws_for(self._campaign.writer, self._run),
        )
        references = self._campaign.references(self._entry)
        Probing(
            loaded, target, self._journal, self._settle, self._progress.stage, self._progress.failure, references
        ).run()

    def _settle(self) -> schedule.Settled:
        if schedule.waits_on_samples(self._entry.plan):
            self._observe_samples()
        settled = schedule.within_a_run(self._entry.plan, self._campaign.settled(self._entry, self._run))
        self._progress.gates(settled)
        return settled

    def _is_serving(self) -> bool:
        """A server that is busy with a request we gave up on may need more than one try."""
        return any(self._server.ended() is None and self._asker.is_healthy() for _ in range(_TRIES_AFTERWARDS))

    def _require_in_sight(self) -> None:
        """A server's silence is not held against it while what carries its port is silent too."""
        self._server.instance()

    def _look_again(self) -> None:
        """The server must show that it is still the one that was probed."""
        if self._record.before:
            self._require_in_sight()
            after = self._asker.snapshot() if self._is_serving() else Snapshot(healthy=False)
            self.note(after=after, died=self._server.ended() is not None)

    def _observe_samples(self, last: bool = False) -> None:
        self._recorder.peaks_since(time.monotonic())  # a sample, so that the series reaches to now
        if last:
            self._recorder.stop()
        scopes = {"gpu": Scope(devices=list(self._recorder.devices()))}
        if self._ready_at:
            scopes["gpu.workload"] = scopes["gpu"].model_copy(update={"since": self._ready_at, "until": _now()})
        # Samples that may be a neighbour's stay as pieces, and give no facts. Facts that stand are never left behind.
        if scopes["gpu"].devices or "gpu" in self._journal.standing:
            self._journal.observe_series("gpu", scopes)
        self._journal.observe_series("host")

    def _observe_server(self) -> None:
        self._journal.observe_bytes(
            "server", json.dumps(self._record.model_dump(mode="json"), indent=2).encode() + b"\n"
        )
