"""A live run's evidence on its way into the ledger: pieces as its files grow, and facts when they are asked for."""

import io
import threading
import time
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from collectors.ingest import intake
from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import observe
from collectors.live.runs.background import repeated
from collectors.parsers import formats
from collectors.privacy.credentials import mask_stream
from ledger import limits
from ledger.errors import InputError
from ledger.events.bodies.base import Body, File
from ledger.events.bodies.runs import FactsObserved, RunPiece
from ledger.plan.plan import Mode
from ledger.plan.sources import Scope
from ledger.state.run import PlannedCandidate
from ledger.write.commit import Commit
from ledger.write.writer import Writer

_PIECE_BYTES = 4 * limits.MIB
_FILE_NAMES = {"log": "server.log", "gpu": "gpu.csv", "host": "host.csv", "server": "server.json"}


class RunRecorder:
    def __init__(
        self, writer: Writer, entry: PlannedCandidate, mode: Mode, run: str, log: Path, secrets: Sequence[str]
    ) -> None:
        self.notes: list[str] = []
        self.standing: dict[str, tuple[str, FactsObserved]] = {}
        """By role, the latest facts and their event's id."""
        self._writer, self._entry, self._mode, self._run = writer, entry, mode, run
        self._log, self._log_offset, self._secrets = log, 0, secrets
        self._pending: dict[str, bytearray] = defaultdict(bytearray)
        self._pieces: dict[str, list[File]] = defaultdict(list)
        self._log_read_at: list[float] = []
        self._lines: Counter[str] = Counter()
        self._masked: dict[str, list[int]] = defaultdict(list)
        self._earlier_starts: set[tuple[str, int]] = set()
        self._failure: Exception | None = None
        self._buffering, self._committing = threading.Lock(), threading.RLock()

    def write(self, role: str, lines: bytes) -> None:
        """Any thread may call this, and it never waits for the disk."""
        with self._buffering:
            self._pending[role] += lines

    def committing_pieces(self) -> AbstractContextManager[None]:
        """A crash loses a tenth of the run, or 30 s at most."""

        def keep_up() -> None:
            with suppress(Exception):  # kept by `_commit`, and raised in the run's own thread by `check`
                self.flush()

        return repeated(keep_up)

    def check(self) -> None:
        """Raise what a commit ran into. After that nothing more is written, so that there is never a gap."""
        if self._failure:
            raise self._failure

    def flush(self, to_the_end: bool = False) -> None:
        """Commit what has been written since the last time. A line that is not yet whole waits for its end."""
        with self._committing:
            while self._read_log(to_the_end) or self._pending:
                with self._buffering:
                    pending, self._pending = self._pending, defaultdict(bytearray)
                with self._commit() as commit:
                    for role, data in pending.items():
                        self._add_piece(commit, role, bytes(data))

    def observe_series(self, role: str, scopes: Mapping[str, Scope] | None = None) -> None:
        """Join a role's pieces so far and commit their facts: under that role, or under each role that has a scope."""
        with self._committing:
            self.flush()
            if self._pieces[role]:
                with self._commit() as commit:
                    pieces = self._pieces[role]
                    file = intake.record(commit, pieces[0].name, self._joined(pieces), self._masked[role])
                    for scoped, scope in (scopes or {role: Scope()}).items():
                        self._add_facts(commit, scoped, file, scope)

    def observe_log_until(self, moment: float) -> None:
        """Only the pieces that had been read by then, on the monotonic clock."""
        with self._committing:
            pieces = self._pieces["log"][: bisect(self._log_read_at, moment)]
            seen = self.standing["log"][1].file.object.size if "log" in self.standing else 0
            if sum(piece.object.size for piece in pieces) > seen:
                with self._commit() as commit:
                    lines = sum(chunk.count(b"\n") for chunk in self._joined(pieces))
                    masked = [line for line in self._masked["log"] if line <= lines]
                    file = intake.record(commit, pieces[0].name, self._joined(pieces), masked)
                    self._add_facts(commit, "log", file, Scope())

    def observe_bytes(self, role: str, data: bytes) -> None:
        self._observe(role, lambda commit: self._store(commit, role, data, []))

    def observe_file(self, role: str, path: Path) -> None:
        most_bytes = formats.format_named(self._entry.sources(self._mode)[role].format).most_bytes
        self._observe(role, lambda commit: intake.take_in(commit, path, most_bytes, self._secrets))

    def add(self, body: Body) -> None:
        with self._commit() as commit:
            commit.add(body)

    def _observe(self, role: str, store: Callable[[Commit], File]) -> None:
        with self._commit() as commit:
            try:
                self._add_facts(commit, role, store(commit), Scope())
            except InputError as error:
                self.notes.append(str(error))

    @contextmanager
    def _commit(self) -> Iterator[Commit]:
        with self._committing:
            self.check()
            try:
                with self._writer.commit() as commit:
                    yield commit
            except Exception as error:
                self._failure = error
                raise

    def _read_log(self, to_the_end: bool) -> bool:
        if not self._log.exists():
            return False
        with self._log.open("rb") as stream:
            stream.seek(self._log_offset)
            data = stream.read(_PIECE_BYTES)
        if not to_the_end or len(data) == _PIECE_BYTES:
            data = data[: data.rfind(b"\n") + 1] or data * (len(data) == _PIECE_BYTES)
        self._log_offset += len(data)
        if data:
            self.write("log", data)
        return bool(data)

    def _store(self, commit: Commit, role: str, data: bytes, lines: list[int]) -> File:
        """Samples, load and drift records are our own numbers, where a short credential can only turn up by chance."""
        is_ours = role in ("gpu", "host", *self._entry.plan.load_probes, *self._entry.plan.drift_probes)
        chunks = [data] if is_ours else mask_stream(io.BytesIO(data), lines, self._secrets)
        return intake.record(commit, _FILE_NAMES.get(role, f"{role}.jsonl"), chunks, lines)

    def _add_piece(self, commit: Commit, role: str, data: bytes) -> None:
        lines: list[int] = []
        file = self._store(commit, role, data, lines)
        commit.add(RunPiece(candidate=self._entry.candidate.id, run=self._run, role=role, file=file))
        self._pieces[role].append(file)
        self._log_read_at += [time.monotonic()] if role == "log" else []
        self._masked[role] += [self._lines[role] + line for line in lines]
        self._lines[role] += data.count(b"\n")

    def _joined(self, pieces: Sequence[File]) -> Iterable[bytes]:
        for piece in pieces:
            with self._writer.folder.open_object(piece.object) as stream:
                yield stream.read()

    def _add_facts(self, commit: Commit, role: str, file: File, scope: Scope) -> None:
        earlier, standing = self.standing.get(role, (None, None))
        if standing and (standing.file, standing.scope) == (file, scope):
            return
        try:
            with commit.open(file.object) as stream:
                *starts, latest = observe(self._entry, self._mode, role, file, scope, stream, file.name)
        except InputError as error:
            self.notes.append(str(error))
            if not self._pieces.get(role) and role != "gpu.workload":  # keep the bytes, though they gave no facts
                commit.add(RunPiece(candidate=self._entry.candidate.id, run=self._run, role=role, file=file))
            return
        for start in starts:  # a wrapper that tried again must not hide the attempt that failed
            if (role, start.reading.first_line) not in self._earlier_starts:
                self._earlier_starts.add((role, start.reading.first_line))
                add_asserted_run(commit, self._entry, [start])
        body = latest.body(self._run, supersedes=earlier)
        self.standing[role] = commit.add(body, self._entry.version), body
        self.notes += [f"{role} contradicts itself: {text}" for text in body.discrepancies]
