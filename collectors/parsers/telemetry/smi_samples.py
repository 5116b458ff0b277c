"""The rows that belong to one run, as typed samples."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import BinaryIO

from collectors.parsers.telemetry.smi_fields import COUNTERS, IDENTIFIERS, quantity
from collectors.parsers.telemetry.smi_table import CsvRow, Table
from collectors.parsers.telemetry.window import Window, moment
from ledger.errors import InputError
from ledger.plan.sources import Source

# What each field looks like, so that a column under the wrong name never puts an identifier into a fact.
_LABELS = {
    "hostname": re.compile(r".{1,253}"),
    "index": re.compile(r"[0-9]{1,4}"),
    "uuid": re.compile(r"[^\[].{3,99}"),
    "pci.bus_id": re.compile(r"[0-9a-f:.]{7,20}", re.IGNORECASE),
    "serial": re.compile(r"[0-9]{4,20}"),
    "name": re.compile(r"(?!GPU-|MIG-|N/A|ERR!)(?!.*[0-9a-f]{8}-[0-9a-f]{4}-)[a-z][ -9;-~]{1,99}", re.IGNORECASE),
    "driver_version": re.compile(r"[0-9]{3,4}(\.[0-9]{1,3}){1,2}"),
}
_LABELS_REMEMBERED = 10_000
_WHOLE_FRACTION = re.compile(r"[.,][0-9]{2}\Z")


@dataclass(frozen=True)
class GpuSample:
    line: int
    time: datetime | None
    labels: dict[str, str | None]
    counters: dict[str, int | float | None]
    """Like `labels`, by field: None where the row has the column and it cannot be read."""
    doubtful: str | None
    """A counter that may have lost digits at the end of the file."""

    @property
    def device(self) -> tuple[str | None, ...]:
        return tuple(self.labels.get(field) for field in IDENTIFIERS)


def samples(stream: BinaryIO, table: Table, window: Window, source: Source) -> Iterator[GpuSample]:
    """Raises InputError where there is none, or none of a chosen device."""
    unseen = dict(enumerate(source.devices, 1))
    seen_labels: set[tuple[str, str | None]] = set()
    first = last = None
    in_window = False
    for row in table.rows(stream):
        if _ends_in_part_of_a_label(row, seen_labels):
            table.cut_off.append(row.line)
            continue
        time = moment(row.cells.get("timestamp", ""))
        first, last = first or time, time or last
        labels = {field: _label(field, row.cells[field]) for field in _LABELS if field in row.cells}
        if len(seen_labels) < _LABELS_REMEMBERED:
            seen_labels.update(labels.items())
        try:
            if not window.holds(time):
                continue
            in_window = True
            if row.damage:
                raise InputError(row.damage)
            chosen_as = [device for device in source.devices if _is_device(labels, device)]
            if chosen_as or not source.devices:
                unseen = {place: device for place, device in unseen.items() if device not in chosen_as}
                yield _sample(row, time, labels, source.decimal)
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


def _sample(row: CsvRow, time: datetime | None, labels: dict[str, str | None], decimal: str | None) -> GpuSample:
    counters = {name: quantity(row.cells[name], each, decimal) for name, each in COUNTERS.items() if name in row.cells}
    return GpuSample(row.line, time, labels, counters, row.open_field if _may_go_on(row, counters) else None)


@lru_cache(maxsize=256)
def _label(field: str, cell: str) -> str | None:
    cell = " ".join(cell.split())
    if field == "driver_version":
        cell = cell.replace(",", ".")
    if field == "index":
        cell = re.sub(r"[.,]0+\Z", "", cell[:20])
    return cell if _LABELS[field].fullmatch(cell) else None


def _ends_in_part_of_a_label(row: CsvRow, seen: set[tuple[str, str | None]]) -> bool:
    if row.open_field not in _LABELS or (row.open_field, row.cells[row.open_field]) in seen:
        return False
    return any(field == row.open_field and value and value.startswith(row.cells[field]) for field, value in seen)


def _may_go_on(row: CsvRow, counters: dict[str, int | float | None]) -> bool:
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


def _is_device(labels: dict[str, str | None], device: int | str) -> bool:
    wanted = str(device).strip().lower()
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
