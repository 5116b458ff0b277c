"""The rows that belong to one run, as typed samples."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, compress
from typing import BinaryIO

from collectors.parsers.telemetry.gpu_samples import GpuSample, GpuSamples
from collectors.parsers.telemetry.rows import Reader, Row, Rows
from collectors.parsers.telemetry.smi_columns import ColumnReader
from collectors.parsers.telemetry.smi_fields import COUNTERS, LABELS, quantity
from collectors.parsers.telemetry.window import Window, moment
from ledger.errors import InputError
from ledger.plan.sources import Source

_LABELS_REMEMBERED = 10_000
_WHOLE_FRACTION = re.compile(r"[.,][0-9]{2}\Z")


def samples(
    stream: BinaryIO, reader: Reader, window: Window, source: Source, wanted: Iterable[str] = COUNTERS
) -> Iterator[GpuSample | GpuSamples]:
    """Counters that are not `wanted` may be left out. Raises InputError without a sample of each chosen device."""
    choice = _Choice(reader, window, source, wanted)
    for part in reader.parts(stream):
        yield from choice.of_many(part) if isinstance(part, Rows) else choice.of_one(part)
    choice.check()


class _Choice:
    def __init__(self, reader: Reader, window: Window, source: Source, wanted: Iterable[str]) -> None:
        self._reader, self._window, self._devices = reader, window, source.devices
        self._decimal = reader.decimal or source.decimal
        self._needs_times = reader.how_to_time and (window.bounds or window.zone)
        self._columns = ColumnReader(reader.label, self._decimal, window, wanted)
        self._unseen = dict(enumerate(source.devices, 1))
        self._seen_labels: set[tuple[str, str | None]] = set()
        self._first: datetime | None = None
        self._last: datetime | None = None
        self._in_window = False

    def of_one(self, row: Row) -> Iterator[GpuSample]:
        reader = self._reader
        if _ends_in_part_of_a_label(row, self._seen_labels):
            reader.cut_off.append(row.line)
            return
        time = moment(row.cells.get("timestamp", ""))
        labels = {field: reader.label(field, row.cells[field]) for field in LABELS if field in row.cells}
        self._see(time, labels)
        try:
            if self._needs_times and not time:
                raise InputError(f"--since, --until and --zone need a time, and it has none; {reader.how_to_time}")
            if not self._window.holds(time):
                return
            self._in_window = True
            if row.damage:
                raise InputError(row.damage)
            if self._chooses(labels):
                yield _sample(row, time, labels, self._decimal)
            elif time and reader.how_to_time:
                reader.clock.add(time, row.line)
        except InputError as error:
            raise InputError(f"line {row.line}: {error}") from None

    def of_many(self, rows: Rows) -> Iterator[GpuSample | GpuSamples]:
        """Rows with a fault among them, or with times of several kinds, are taken one by one, which finds the line."""
        try:
            found = self._at_once(rows)
        except (InputError, ValueError):
            yield from chain.from_iterable(map(self.of_one, rows.each()))
        else:
            yield from [found] if found.lines else []

    def check(self) -> None:
        if not self._in_window and self._first:
            raise InputError(
                f"no row is in the window: the rows run from {self._first} to {self._last}; "
                "check --since, --until, --zone"
            )
        if not self._in_window:
            raise InputError("the file has no rows of samples")
        indexes = [value for field, value in self._seen_labels if field == "index"]
        for place, device in self._unseen.items():
            raise InputError(_no_such_device(place, device, indexes))

    def _at_once(self, rows: Rows) -> GpuSamples:
        found = self._columns.without_counters(rows)
        times: Sequence[datetime | None] = found.times or [None]
        for labels in found.places:
            self._see(times[0], labels.by_field)
        self._last = times[-1] or self._last
        kept = [True] * len(rows.lines)
        if self._window.bounds:
            kept = self._window.holds_each(found.times, found.instants) if found.times else [self._window.holds(None)]
        self._in_window |= any(kept)
        if self._devices:
            chosen = {each for each in dict.fromkeys(compress(found.labels, kept)) if self._chooses(each.by_field)}
            kept = [is_kept and each in chosen for is_kept, each in zip(kept, found.labels, strict=True)]
        return self._columns.with_counters(found, rows, kept)

    def _see(self, time: datetime | None, labels: dict[str, str | None]) -> None:
        self._first, self._last = self._first or time, time or self._last
        if len(self._seen_labels) < _LABELS_REMEMBERED:
            self._seen_labels.update(labels.items())

    def _chooses(self, labels: dict[str, str | None]) -> bool:
        chosen_as = [device for device in self._devices if is_device(labels, device)]
        self._unseen = {place: device for place, device in self._unseen.items() if device not in chosen_as}
        return bool(chosen_as) or not self._devices


def _sample(row: Row, time: datetime | None, labels: dict[str, str | None], decimal: str | None) -> GpuSample:
    counters = {name: quantity(row.cells[name], each, decimal) for name, each in COUNTERS.items() if name in row.cells}
    return GpuSample(row.line, time, labels, counters, row.open_field if _may_go_on(row, counters) else None, row.lines)


def _ends_in_part_of_a_label(row: Row, seen: set[tuple[str, str | None]]) -> bool:
    if row.open_field not in LABELS or (row.open_field, row.cells[row.open_field]) in seen:
        return False
    return any(field == row.open_field and value and value.startswith(row.cells[field]) for field, value in seen)


def _may_go_on(row: Row, counters: dict[str, int | float | None]) -> bool:
    """Whether the number that ends the file would be a possible reading with another digit."""
    if row.open_field is None or not (value := counters.get(row.open_field)):
        return False
    cell = row.cells[row.open_field]
    if not cell.isdigit():
        return not _WHOLE_FRACTION.search(cell)
    if row.open_field == "power.draw":
        return True
    total = counters.get("memory.total") if row.open_field in ("memory.free", "memory.used") else None
    return value * 10 <= (total or COUNTERS[row.open_field].ceiling)


def is_device(labels: dict[str, str | None], device: int | str) -> bool:
    wanted = str(device).strip().lower()
    gpu, _, instance = wanted.rpartition("/")
    if instance.isdecimal() and (gpu.isdecimal() or gpu.startswith("gpu-")):
        return is_device(labels, gpu) and labels.get("mig") == instance
    if wanted.isdecimal():
        field = "index"
    elif ":" in wanted:
        field = "pci.bus_id"
    else:
        field = "uuid" if wanted.startswith(("gpu-", "mig-")) else "name"
    if (label := labels.get(field)) is None:
        raise InputError(f"--device (devices in the plan) chooses by {field}, which this row does not give")
    if field == "uuid":
        return label.lower().startswith(wanted)
    if field == "name":
        return label.lower() == wanted
    # Tools pad an index, or a bus id's domain, with more zeros or fewer.
    return label.lower().lstrip("0:") == wanted.lstrip("0:")


def _no_such_device(place: int, device: int | str, indexes: Sequence[str | None]) -> str:
    which = f"device {device}" if isinstance(device, int) else f"the device given in place {place}"
    known = ", ".join(map(str, sorted(int(index) for index in indexes if index)[:32]))
    return f"{which} has no row to use; check --device (devices in the plan)" + (known and f": the file has {known}")
