"""A live run's progress on standard error: one changing line on a terminal, and a line a step elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import click
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from collectors.live.runs.schedule import Settled
from collectors.live.samplers.recorder import Recorder


class Progress:
    def __init__(self, candidate: str) -> None:
        self._candidate, self._began = candidate, time.monotonic()
        self._stage = "preparing"
        self._recorder: Recorder | None = None
        self._told: set[str] = set()
        self._console = Console(stderr=True) if sys.stderr.isatty() else None
        self._spinner = Spinner("line")

    @contextmanager
    def shown(self) -> Iterator[Self]:
        if self._console is None:
            yield self
            return
        with Live(console=self._console, get_renderable=self._status, transient=True, refresh_per_second=4):
            yield self

    def stage(self, text: str) -> None:
        self._stage = text
        if self._console is None:
            self._tell(text)

    def gates(self, settled: Settled) -> None:
        for name, met in settled.items():
            if met is not None and name not in self._told:
                self._told.add(name)
                self._tell(f"gate {name} {'met' if met else 'BROKEN'}")

    def watch(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def _line(self, text: str) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        return f"{self._candidate} {minutes}:{seconds:02}  {text}"

    def _tell(self, text: str) -> None:
        with suppress(OSError):  # a terminal that has gone must not keep the run from finishing
            if self._console:
                self._console.print(Text(f"  {self._line(text)}"))
            else:
                click.echo(self._line(text), err=True)

    def _status(self) -> Spinner:
        now = self._recorder.latest() if self._recorder else None
        memory = {"RAM": now.ram_gib, "VRAM": now.vram_gib} if now else {}
        parts = [self._stage, *(f"{name} {gib:.1f} GiB" for name, gib in memory.items() if gib is not None)]
        self._spinner.update(text=Text(self._line("  ".join(parts))))
        return self._spinner
