"""A scratch folder in which commands are timed."""

import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
import venv
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "fixtures"
EVIDENCE = Path(sys.executable).with_name("evidence")
CANDIDATE = "cache-256m"
"""Of fixtures/plan.toml: the one that the benchmarks' files belong to."""
FIRST_RELEASE = "742ba4c"
RELEASES = "EVIDENCE_TEST_RELEASES"
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "DVC_NO_ANALYTICS": "1", "DVC_TEST": "1"}

Word = str | Path | int


@dataclass(frozen=True)
class Bench:
    folder: Path
    peers: Path
    rounds: int

    def of_peers(self, program: str) -> Path:
        """In the other tools' environment, which is made when it is first needed."""
        if not (self.peers / "bin" / "dvc").exists():
            venv.create(self.peers, with_pip=True)
            subprocess.run([self.peers / "bin" / "pip", "install", "--quiet", "-r", HERE / "peers.txt"], check=True)
        return self.peers / "bin" / program

    def first_release(self) -> Path:
        """Its `evidence`, installed from this repository's history."""
        releases = Path(os.environ.get(RELEASES, HERE / ".venv" / "releases")).absolute()
        subprocess.run(
            [HERE.parent / ".ci" / "install-releases"], check=True, env=os.environ | {RELEASES: str(releases)}
        )
        return next(releases.glob(f"{FIRST_RELEASE}*")) / "venv" / "bin" / "evidence"

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(parents=True)
        os.sync()  # so that no one pays for the writes of whoever came before
        return self.folder / name

    def ledger(self, name: str, evidence: Path = EVIDENCE) -> Path:
        self.run(evidence, "init", "--ledger", self.fresh(name))
        return self.folder / name

    def collecting(self, name: str, role_and_file: str, evidence: Path = EVIDENCE) -> tuple[Word, ...]:
        """The command that collects into a new ledger of this name, whose plan is frozen."""
        ledger = self.ledger(name, evidence)
        self.run(evidence, "plan", FIXTURES / "plan.toml", "--ledger", ledger)
        return evidence, "collect", CANDIDATE, role_and_file, "--ledger", ledger

    def run(self, *command: Word, cwd: Path | None = None) -> float:
        """The seconds that the whole process took."""
        began = time.perf_counter()
        self._finish(self._start(command, cwd))
        return time.perf_counter() - began

    def peak_mb(self, *command: Word) -> float:
        """Over the process and its workers, with a page that they share counted once. It is a run of its own."""
        process, peak, done = self._start(command, None), 0, threading.Event()

        def watch() -> None:
            nonlocal peak
            while not done.wait(0.02):
                with suppress(psutil.Error):
                    top = psutil.Process(process.pid)
                    peak = max(peak, sum(each.memory_full_info().pss for each in (top, *top.children())))

        threading.Thread(target=watch, daemon=True).start()
        self._finish(process)
        done.set()
        return peak / 1e6

    def peer(self, *arguments: Word) -> float:
        return float(self._finish(self._start([self.of_peers("python"), HERE / "peer.py", *arguments], None)))

    def medians(self, *contenders: Callable[[], float], times: int = 1) -> list[float]:
        """They take turns, so that a slow minute falls on all alike."""
        rounds = [[contender() for contender in contenders] for _ in range(self.rounds * times)]
        return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]

    def _start(self, command: Sequence[Word], cwd: Path | None) -> subprocess.Popen[str]:
        env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | QUIET
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [*map(str, command)], cwd=cwd or self.folder, env=env, stdout=pipe, stderr=pipe, text=True
        )

    def _finish(self, process: subprocess.Popen[str]) -> str:
        out, err = process.communicate()
        if process.returncode:
            raise SystemExit(f"{process.args!r} exited with {process.returncode}:\n{out}{err}")
        return out
