"""Putting a plan's probes to a server that is ready."""

import json
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import cast

from pydantic import JsonValue

from collectors.ingest.plan_file import PlanFile
from collectors.live.probes import registry
from collectors.live.probes.cleaning import clean_message
from collectors.live.probes.target import Target
from collectors.live.runs import schedule
from collectors.live.runs.run_recorder import RunRecorder
from collectors.parsers.records.probe_failures import failure_in
from collectors.privacy.credentials import mask_text
from ledger.plan.probes import Harness, Load

Records = Iterator[dict[str, JsonValue]]


@dataclass(frozen=True)
class Probing:
    loaded: PlanFile
    target: Target
    journal: RunRecorder
    settle: Callable[[], schedule.Settled]
    stage: Callable[[str], None]
    tell_failure: Callable[[str], None]
    references: Mapping[str, bytes | None]
    """By drift probe, the record to compare with. A probe whose baseline has recorded nothing is left out."""
    telling: set[str] = field(default_factory=set)
    """The probes whose records give facts even if they are cut short: one with a failed attempt, or a load probe."""
    told: set[tuple[str, str]] = field(default_factory=set)
    """Each probe with the causes of failure that it has had."""
    said: dict[str, str] = field(default_factory=dict)
    """By probe, the server's words on the line that comes next."""

    def run(self) -> None:
        with ExitStack() as cleanup:
            try:
                skipped = self._probe_in_turn(cleanup)
            finally:
                for name in sorted(self.telling - self.journal.standing.keys()):
                    self.journal.observe_series(name)
        self.journal.notes += [f"the probe {name} was skipped: {why}" for name, why in skipped.items()]

    def _probe_in_turn(self, cleanup: ExitStack) -> dict[str, str]:
        """Returns those that were skipped, with the reason."""
        plan, settled = self.loaded.as_written, self.settle()
        skipped = {name: "its baseline has no recording" for name in plan.drift_probes if name not in self.references}
        waiting, begun = [name for name in schedule.in_order(plan) if name not in skipped], {}
        for name in waiting:
            cold = registry.cold_records(plan.probes[name], self._target_for(name))
            if cold and not schedule.is_ruled_out(plan, name, settled):
                self.stage(f"probe {name}, cold")
                begun[name] = cleanup.enter_context(self._records(name))
                self._write(name, islice(begun[name], cold))

        while name := next((name for name in waiting if schedule.is_due(plan, name, settled)), ""):
            if name not in begun and not self.target.is_serving():
                break
            waiting.remove(name)
            self.stage(f"probe {name}")
            if isinstance(probe := plan.probes[name], Harness):
                self._run_harness(name, probe)
            elif isinstance(probe, Load):
                self._run_load(name)
            else:
                self._write(name, begun.get(name) or cleanup.enter_context(self._records(name)))
                self.journal.observe_series(name)
            if name in plan.drift_probes:
                self._note_drift(name)
            settled = self.settle()
        reasons = {True: "the server had stopped", False: "a gate before its own was not met"}
        return skipped | {name: reasons[schedule.is_due(plan, name, settled)] for name in waiting}

    def _target_for(self, name: str) -> Target:
        return replace(
            self.target,
            inputs=self.loaded.inputs[name],
            reference=self.references.get(name),
            draws=self.target.draws.under(name),
            overhear=partial(self.said.__setitem__, name),
        )

    def _records(self, name: str) -> "closing[Generator[dict[str, JsonValue]]]":
        records = registry.records(self.loaded.as_written.probes[name], self._target_for(name))
        return closing(cast("Generator[dict[str, JsonValue]]", records))

    def _write(self, name: str, records: Records) -> None:
        while True:
            with self.target.interruption.allowed():
                record = next(records, None)
                if record and record.get("passed") is False and name not in self.telling:
                    self.target.interruption.await_signal()
            if record is None:
                return
            if record.get("passed") is False:
                self.telling.add(name)
            self._add(name, record)

    def _add(self, name: str, record: dict[str, JsonValue]) -> None:
        self.journal.write(name, json.dumps(record).encode() + b"\n")
        self.journal.check()
        said = self.said.pop(name, "")
        if (failure := failure_in(record)) and (name, failure.cause) not in self.told:
            self.told.add((name, failure.cause))
            last_line = failure.error.rpartition("\n")[2].strip()
            self._tell(name, failure.cause, failure.detail, clean_message(said, self.target) or last_line)
        elif said and not failure:
            self._tell(name, "the server said", clean_message(said, self.target))

    def _tell(self, name: str, *parts: str) -> None:
        self.tell_failure(mask_text(": ".join([f"probe {name}", *filter(None, parts)]), self.target.credentials))

    def _note_drift(self, name: str) -> None:
        """After a failure, its only note would repeat what was told."""
        if name in self.journal.standing and name not in self.telling:
            self.journal.notes += [f"{name}: {text}" for text in self.journal.standing[name][1].notes]

    def _run_load(self, name: str) -> None:
        """It looks out for an interruption itself, so that the requests under way get their lines."""
        self.telling.add(name)
        with self._records(name) as records:
            for record in records:
                self._add(name, record)
                if record.get("line") == "stopped":
                    self.journal.notes.append(f"{name}: {record['detail']}")
        self.journal.observe_series(name)

    def _run_harness(self, name: str, probe: Harness) -> None:
        with tempfile.TemporaryDirectory(prefix="evidence-") as folder:
            self._write(name, registry.harness_records(probe, self._target_for(name), Path(folder)))
            self.journal.observe_series(name)
            if output := registry.output_of(probe, Path(folder)):
                self.journal.observe_file(probe.source, output)
            else:
                self.journal.notes.append(f"the probe {name} {registry.why_no_output(probe, Path(folder))}")
