"""The rows that belong to one run, as typed samples."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import BinaryIO, NamedTuple

from collectors.parsers.telemetry.rows import Reader, Row
from collectors.parsers.telemetry.smi_fields import COUNTERS, IDENTIFIERS, LABELS, quantity
from collectors.parsers.telemetry.window import Window, moment
from ledger.errors import InputError
from ledger.plan.sources import Source

_LABELS_REMEMBERED = 10_000
_WHOLE_FRACTION = re.compile(r"[.,][0-9]{2}\Z")


class GpuSample(NamedTuple):
    line: int
    time: datetime | None
    labels: dict[str, str | None]
    counters: dict[str, int | float | None]
    """Like `labels`, by field: None where the row has the column and it cannot be read."""
    doubtful: str | None
    """A counter that may have lost digits at the end of the file."""
    lines: Mapping[str, int] | None

    def line_of(self, field: str) -> int:
        return self.lines.get(field, self.line) if self.lines else self.line

    @property
    def device(self) -> tuple[str | None, ...]:
        return tuple(map(self.labels.get, IDENTIFIERS))


def samples(stream: BinaryIO, reader: Reader, window: Window, source: Source) -> Iterator[GpuSample]:
    """Raises InputError where there is none, or none of a chosen device."""
    unseen = dict(enumerate(source.devices, 1))
    seen_labels: set[tuple[str, str | None]] = set()
    first = last = None
    in_window = False
    label, decimal = reader.label, reader.decimal or source.decimal
    needs_times = reader.how_to_time and (window.bounds or window.zone)
    for row in reader.rows(stream):
        if _ends_in_part_of_a_label(row, seen_labels):
            reader.cut_off.append(row.line)
            continue
        time = moment(row.cells.get("timestamp", ""))
        first, last = first or time, time or last
        labels = {field: label(field, row.cells[field]) for field in LABELS if field in row.cells}
        if len(seen_labels) < _LABELS_REMEMBERED:
            seen_labels.update(labels.items())
        try:
            if needs_times and not time:
                raise InputError(f"--since, --until and --zone need a time, and it has none; {reader.how_to_time}")
            if not window.holds(time):
                continue
            in_window = True
            if row.damage:
                raise InputError(row.damage)
            chosen_as = [device for device in source.devices if is_device(labels, device)]
            if chosen_as or not source.devices:
                unseen = {place: device for place, device in unseen.items() if device not in chosen_as}
                yield _sample(row, time, labels, decimal)
            elif time and reader.how_to_time:
                reader.clock.add(time, row.line)
        except InputError as error:
            raise InputError(f"line {row.line}: {error}") from None
    if not in_window and first:
        raise InputError(
            f"no row is in the window: the rows run from {first} to {last}; check --since, --until, --zone"
        )
    if not in_window:
        raise InputError("the file has no rows of samples")
    for place, device in unseen.items():
        raise InputError(_no_such_device(place, device, [value for field, value in seen_labels if field == "index"]))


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
