"""A live run's progress on standard error: redrawn in place on a terminal, and a line a step elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import click
from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from cli.views.terminal import folded
from collectors.live.runs.schedule import Settled
from collectors.live.samplers.recorder import Recorder
from collectors.parsers.records.load_record import Reading
from ledger.plan.load import Step, level_name, spell_level
from ledger.plan.probes import Load
from ledger.wording import count
from projections.documents.models.gates import LoadLevel
from projections.report import load_table

_NOTES_SHOWN = 4
_QUIET_S = 30


class Progress:
    def __init__(self, candidate: str, number: int, total: int) -> None:
        self._start = [f"start {number} of {total}"] if total > 1 else []
        self._candidate, self._began = candidate, time.monotonic()
        self._stage, self._spoke = "preparing", self._began
        self._recorder: Recorder | None = None
        self._told: set[str] = set()
        self._console = Console(stderr=True) if sys.stderr.isatty() else None
        self._spinner = Spinner("line")
        self._reading: Reading | None = None
        self._levels: list[LoadLevel] = []

    @contextmanager
    def shown(self) -> Iterator[Self]:
        for text in self._start:
            self._tell(text)
        if self._console is None:
            yield self
            return
        with Live(console=self._console, get_renderable=self._status, transient=True, refresh_per_second=4):
            yield self

    def stage(self, text: str) -> None:
        self._stage, self._reading = text, None
        if self._console is None:
            self._tell(text)

    def gates(self, settled: Settled) -> None:
        for name, met in settled.items():
            if met is not None and name not in self._told:
                self._told.add(name)
                self._tell(f"gate {name} {'met' if met else 'BROKEN'} in this run")

    def failure(self, text: str) -> None:
        for at, line in enumerate(folded(text)):
            self._tell(f"  {line}" if at else line)

    def watch(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def load(self, reading: Reading) -> None:
        if reading is not self._reading:
            self._reading, self._levels = reading, []
        for each in reading.tries[len(self._levels) :]:
            name = level_name(reading.probe, each.step.level)
            self._levels.append(LoadLevel(name=name, level=each.step.level, facts=each.values))
            if self._console is None:
                self._tell(
                    f"{_step(reading.probe, each.step)}: {load_table.in_one_line(self._levels[-1], _slo(reading))}"
                )
        if self._console is None and time.monotonic() - self._spoke >= _QUIET_S and (done := _done(reading)):
            self._tell(done)

    def _line(self, text: str) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        return f"{self._candidate} {minutes}:{seconds:02}  {text}"

    def _tell(self, text: str) -> None:
        self._spoke = time.monotonic()
        with suppress(OSError):  # a terminal that has gone must not keep the run from finishing
            if self._console:
                self._console.print(Text(f"  {self._line(text)}"))
            else:
                click.echo(self._line(text), err=True)

    def _status(self) -> Group:
        now, reading = self._recorder.latest() if self._recorder else None, self._reading
        memory = {"RAM": now.ram_gib, "VRAM": now.vram_gib} if now else {}
        parts = [
            *self._start,
            self._stage,
            *(f"{name} {gib:.1f} GiB" for name, gib in memory.items() if gib is not None),
        ]
        if reading and (done := _done(reading)):
            parts.insert(len(self._start) + 1, done)
        self._spinner.update(text=Text(self._line("  ".join(parts))))
        if not reading or not self._levels:
            return Group(self._spinner)
        header, *rows = load_table.rows(reading.probe.axis, levels := [*self._levels], _slo(reading))
        table = Table(*header, box=None)
        for row in rows:
            table.add_row(*map(Text, row))
        notes = (Text(f" {label}: {text}") for label, text in load_table.notes(levels)[-_NOTES_SHOWN:])
        return Group(table, *notes, self._spinner)


def _done(reading: Reading) -> str | None:
    if not (level := reading.level):
        return None
    measured = level.requests.measured
    done = f"{measured:,} of {count(reading.probe.requests, 'request')} done" if measured else "warm-up"
    return f"{_step(reading.probe, level.step)}: {done}"


def _slo(reading: Reading) -> dict[str, float] | None:
    return reading.probe.slo.model_dump(exclude_none=True) if reading.probe.slo else None


def _step(probe: Load, step: Step) -> str:
    return f"{probe.axis} {spell_level(step.level)}" + (" again" if step.purpose == "confirm" else "")
