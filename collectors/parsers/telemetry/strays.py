"""The extremes that are void because a line that gives no sample may have held them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from collectors.parsers.telemetry.rows import Row
from collectors.parsers.telemetry.smi_fields import COUNTERS, LABELS, label, quantity
from collectors.parsers.telemetry.smi_samples import is_device
from collectors.parsers.telemetry.window import Window, moment
from ledger.errors import InputError
from ledger.plan.sources import Source

Ranges = Mapping[str, tuple[float, float]]
"""By field, the least and the greatest of the samples."""


def voided(strays: Iterable[Row], ranges: Ranges, window: Window, source: Source) -> dict[tuple[str, str], str]:
    """By field and end, the reason."""
    reasons: dict[tuple[str, str], str] = {}
    for row in strays:
        if not _is_left_out(row, window, source):
            for field, end, shown_by in _ends_beyond(row, ranges):
                reasons.setdefault((field, end), f"line {(row.lines or {}).get(shown_by, row.line)} {row.damage}")
    return reasons


def _is_left_out(row: Row, window: Window, source: Source) -> bool:
    """A row that does not show its time, or its device, may be of the run."""
    with suppress(InputError):
        if not window.holds(moment(row.cells.get("timestamp", ""))):
            return True
    labels = {field: label(field, row.cells[field]) for field in LABELS if field in row.cells}
    with suppress(InputError):
        return bool(source.devices) and not any(is_device(labels, device) for device in source.devices)
    return False


def _ends_beyond(row: Row, ranges: Ranges) -> Iterator[tuple[str, str, str]]:
    """The field, its end, and the row's field that shows it. A cell that cannot be read is beyond both ends."""
    values = {field: quantity(row.cells[field], each, ".") for field, each in COUNTERS.items() if field in row.cells}
    for field in values.keys() & ranges.keys():
        value, (least, greatest) = values[field], ranges[field]
        if value is None or value < least:
            yield field, "min", field
        if value is None or value > greatest:
            yield field, "max", field
    if "memory.free" in ranges and "memory.free" not in values and "memory.used" in values:
        used, total = values["memory.used"], values.get("memory.total")
        is_fuller = used is None or ("memory.used" in ranges and used > ranges["memory.used"][1])
        if is_fuller or (used and total and total - used < ranges["memory.free"][0]):
            yield "memory.free", "min", "memory.used"
