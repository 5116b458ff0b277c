"""The `gpu.*` facts of any form's rows, added up in one pass."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from collectors.parsers.base import Format, ParseResult
from collectors.parsers.telemetry.coverage import Coverage, Span
from collectors.parsers.telemetry.fingerprint import Fingerprint
from collectors.parsers.telemetry.gpu_samples import GpuSample, GpuSamples
from collectors.parsers.telemetry.rows import Reader
from collectors.parsers.telemetry.smi_fields import COUNTERS, FIELDS, columns_of
from collectors.parsers.telemetry.smi_samples import samples
from collectors.parsers.telemetry.strays import voided
from collectors.parsers.telemetry.window import Window
from ledger import limits
from ledger.errors import InputError, nearest
from ledger.events.facts import Citation, Fact
from ledger.plan.sources import Scope, Source

_LABEL_FACTS = {"name": "gpu.model", "driver_version": "gpu.driver"}


@dataclass
class Extremes:
    """One counter's least and greatest value. One unreadable row voids both, for it may have held either."""

    field: str
    why_none: str
    least: tuple[int | float, GpuSample] | None = None
    greatest: tuple[int | float, GpuSample] | None = None
    unreadable_at: int | None = None
    has_column: bool = False

    def add(self, sample: GpuSample) -> None:
        self.has_column |= self.field in sample.counters
        if (value := sample.counters.get(self.field)) is None:
            self.unreadable_at = self.unreadable_at or sample.line_of(self.field)
            return
        if self.least is None or value < self.least[0]:
            self.least = value, sample
        if self.greatest is None or value > self.greatest[0]:
            self.greatest = value, sample

    def add_many(self, samples: GpuSamples) -> None:
        column: list[Any] = samples.counters[self.field].values if self.field in samples.counters else [None]
        numbers = column
        if None in column:
            self.add(samples[column.index(None)])
            numbers = [value for value in numbers if value is not None]
        for value in (min(numbers), max(numbers)) if numbers else ():
            self.add(samples[column.index(value)])

    def report(self, facts: list[Fact], notes: list[str], void: Mapping[tuple[str, str], str]) -> None:
        name = f"gpu.{COUNTERS[self.field].fact}"
        if not self.has_column:
            notes.append(f"{name} is absent: {self.why_none}")
        elif self.unreadable_at or not self.least or not self.greatest:
            way_out = "; --device, --since or --until can leave such rows out" if self.least else ""
            notes.append(f"{name} is absent: {self.field} is N/A or unreadable on line {self.unreadable_at}{way_out}")
        else:
            for end, (value, sample) in (("min", self.least), ("max", self.greatest)):
                if sample.doubtful == self.field:
                    reason = f"line {sample.line} lacks its line end or unit, so its last number may be cut off"
                    notes.append(f"{name}.{end} is absent: {reason}")
                elif (self.field, end) in void:
                    notes.append(f"{name}.{end} is absent: {void[self.field, end]}")
                else:
                    citations = [Citation(line=sample.line_of(self.field))]
                    facts.append(Fact(name=f"{name}.{end}", value=value, citations=citations))


class Label:
    """A text that every row must agree on."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._lines: dict[str | None, int] = {}

    def add(self, sample: GpuSample) -> None:
        value = sample.labels.get(self._field)
        if value not in self._lines and len(self._lines) < 2:  # a second text settles it
            self._lines[value] = sample.line_of(self._field)

    def add_many(self, samples: GpuSamples) -> None:
        for places in samples.places.values():
            self.add(samples[places[0]])

    def report(self, facts: list[Fact], notes: list[str]) -> None:
        name = _LABEL_FACTS[self._field]
        if None in self._lines:
            notes.append(f"{name} is absent: line {self._lines[None]} gives no {self._field}")
        elif len(self._lines) > 1:
            lines = " and ".join(map(str, self._lines.values()))
            notes.append(f"{name} is absent: lines {lines} differ in it; choose the run's GPUs with --device")
        else:
            [(value, line)] = self._lines.items()
            facts.append(Fact(name=name, value=value, citations=[Citation(line=line)]))


def gpu_format(
    name: str, version: int, reader_for: Callable[[BinaryIO, Source], Reader], recognises: Callable[[str], bool]
) -> Format:
    """Each has every fact, since a plan's gates are frozen before it is known which form a run will bring."""
    return Format(
        name,
        version,
        partial(_parse, reader_for),
        recognises,
        facts=(
            *("gpu.samples", "gpu.max_gap_s", "gpu.count", "gpu.first_time", "gpu.last_time", *_LABEL_FACTS.values()),
            *(f"gpu.{counter.fact}.{end}" for counter in COUNTERS.values() for end in ("min", "max")),
        ),
        role="gpu",
        options=frozenset(Scope.model_fields),
        check=_check,
    )


def _parse(reader_for: Callable[[BinaryIO, Source], Reader], stream: BinaryIO, source: Source) -> list[ParseResult]:
    _check_lists(source)
    if stream.seek(0, os.SEEK_END) > limits.TEXT_BYTES:
        raise InputError(f"the file is larger than the limit of {limits.TEXT_BYTES // limits.MIB:,} MiB")
    stream.seek(0)
    reader, window, fingerprint = reader_for(stream, source), Window.of(source), Fingerprint()
    tallies: list[Coverage | Span | Label] = [Coverage(window, reader.how_to_time, reader.clock), Span(window)]
    tallies += map(Label, _LABEL_FACTS)
    counters = [Extremes(field, reader.why_no(field)) for field in COUNTERS]
    adders: list[Fingerprint | Coverage | Span | Label | Extremes] = [fingerprint, *tallies, *counters]
    for part in samples(stream, reader, window, source):
        for adder in adders:
            if isinstance(part, GpuSamples):
                adder.add_many(part)
            else:
                adder.add(part)
    ranges = {each.field: (each.least[0], each.greatest[0]) for each in counters if each.least and each.greatest}
    void = voided(reader.strays(stream), ranges, window, source)
    facts: list[Fact] = []
    notes = reader.notes()
    for tally in tallies:
        tally.report(facts, notes)
    for counter in counters:
        counter.report(facts, notes, void)
    return [ParseResult(facts, fingerprint.hexdigest(), notes=notes)]


def _check(source: Source) -> None:
    _check_lists(source)
    Window.of(source)


def _check_lists(source: Source) -> None:
    if any(not str(device).strip() for device in source.devices):
        raise InputError("devices: one is blank; give an index, a UUID, a bus id or a name")
    try:
        columns = columns_of(source.columns)
    except InputError as error:
        raise InputError(f"columns: {error}") from None
    if source.columns and not columns:
        first = source.columns[0][:60]
        raise InputError(f"columns: none is a field that gives facts; for {first!r} {nearest(first, FIELDS)}")
