"""Putting a plan's probes to a server that is ready."""

import json
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import cast

from pydantic import JsonValue

from collectors.plans.reading import PlanFile
from collectors.probes import kinds
from collectors.probes.target import Target
from collectors.runs import schedule
from collectors.runs.interruption import Interrupted, Interruption
from collectors.runs.journal import Journal
from ledger.probes import Harness

Records = Iterator[dict[str, JsonValue]]


@dataclass(frozen=True)
class Probing:
    loaded: PlanFile
    target: Target
    journal: Journal
    interruption: Interruption
    settle: Callable[[], schedule.Settled]
    is_serving: Callable[[], bool]
    stage: Callable[[str], None]

    def run(self) -> None:
        """A probe that is skipped has no facts, though a cold repetition that it had made stays in the ledger."""
        plan = self.loaded.as_written
        waiting, begun = schedule.in_order(plan), {}
        with ExitStack() as cleanup:
            settled = self.settle()
            for name in waiting:
                cold = kinds.cold_records(plan.probes[name], self._target_for(name))
                if cold and not schedule.is_ruled_out(plan, name, settled):
                    self.stage(f"probe {name}, cold")
                    begun[name] = cleanup.enter_context(self._records(name))
                    self._write(name, islice(begun[name], cold))

            while name := next((name for name in waiting if schedule.is_due(plan, name, settled)), ""):
                if name not in begun and not self.is_serving():
                    break
                waiting.remove(name)
                self.stage(f"probe {name}")
                if isinstance(probe := plan.probes[name], Harness):
                    self._run_harness(name, probe)
                else:
                    self._write(name, begun.get(name) or cleanup.enter_context(self._records(name)))
                    self.journal.observe_series(name)
                settled = self.settle()
        for name in waiting:
            why = (
                "the server had stopped"
                if schedule.is_due(plan, name, settled)
                else "a gate before its own was not met"
            )
            self.journal.notes.append(f"the probe {name} was skipped: {why}")

    def _target_for(self, name: str) -> Target:
        return replace(self.target, inputs=self.loaded.inputs[name])

    def _records(self, name: str) -> "closing[Generator[dict[str, JsonValue]]]":
        records = kinds.records(self.loaded.as_written.probes[name], self._target_for(name))
        return closing(cast("Generator[dict[str, JsonValue]]", records))

    def _write(self, name: str, records: Records) -> None:
        while True:
            try:
                with self.interruption.allowed():
                    record = next(records, None)
            except Interrupted:
                self.journal.observe_series(name)  # an attempt that had already failed still counts
                raise
            if record is None:
                return
            self.journal.write(name, json.dumps(record).encode() + b"\n")
            self.journal.check()

    def _run_harness(self, name: str, probe: Harness) -> None:
        with tempfile.TemporaryDirectory(prefix="evidence-") as folder:
            self._write(name, kinds.harness_records(probe, self._target_for(name), Path(folder)))
            self.journal.observe_series(name)
            if output := kinds.output_of(probe, Path(folder)):
                self.journal.observe_file(probe.source, output)
            else:
                self.journal.notes.append(f"the probe {name} did not write {probe.output}")
