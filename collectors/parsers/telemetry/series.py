"""A stored GPU or host file as series to plot."""

import math
import re
from array import array
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import compress
from typing import BinaryIO, NamedTuple

from collectors import text
from collectors.parsers.telemetry import forms, host_series
from collectors.parsers.telemetry.gpu_samples import GpuSamples
from collectors.parsers.telemetry.smi_fields import COUNTERS
from collectors.parsers.telemetry.smi_samples import samples
from collectors.parsers.telemetry.window import Window
from ledger.errors import InputError
from ledger.plan.sources import Scope, Source

_HOST_SERIES = ("host.ram_gib", "host.available_gib")
_HOST_ROW = re.compile(r"^([0-9T:.-]{19,26}Z), (?:([0-9]{1,10}) MiB|[^,\n]*+), (?:([0-9]{1,10}) MiB)?", re.MULTILINE)


class Series(NamedTuple):
    """The readings of all the run's devices, in the file's order. A row that cannot be read gives no point."""

    times: "array[float]"
    """Seconds since 1970. NaN for a row without a time."""
    values: "array[float]"


def read_series(stream: BinaryIO, source: Source, names: Sequence[str]) -> dict[str, Series]:
    """`names` are like `gpu.free_mib`, `host.ram_gib` and `host.available_gib`. Raises InputError."""
    stream.seek(0)
    if source.format == host_series.FORMAT.name:
        found = _host(stream)
    else:
        fields = {f"gpu.{each.fact}": field for field, each in COUNTERS.items() if f"gpu.{each.fact}" in names}
        found = _gpu(stream, source, fields)
    return {name: found[name] for name in names if name in found and found[name].values}


def span_of(scope: Scope) -> tuple[float, float]:
    """A scope's window, on the clock of a series."""
    window = Window.of(scope)
    since, until = (window.instant(bound).total_seconds() if bound else None for bound in (window.since, window.until))
    return float("-inf") if since is None else since, float("inf") if until is None else until


def _empty(names: Iterable[str]) -> dict[str, Series]:
    return {name: Series(array("d"), array("d")) for name in names}


def _host(stream: BinaryIO) -> dict[str, Series]:
    found = _empty(_HOST_SERIES)
    for rows in filter(None, (_HOST_ROW.findall(block) for _, block in text.blocks(stream))):
        stamps, *columns = zip(*rows, strict=True)
        try:
            times = [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]
        except ValueError:
            raise InputError("a row's time cannot be read") from None
        for series, cells in zip(found.values(), columns, strict=True):
            series.times.extend(compress(times, cells))
            series.values.extend([int(cell) / 1024 for cell in cells if cell])
    return found


def _gpu(stream: BinaryIO, source: Source, fields: dict[str, str]) -> dict[str, Series]:
    found, window = _empty(fields), Window.of(source)
    for part in samples(stream, forms.reader_for(stream, source), window, source, fields.values()):
        if isinstance(part, GpuSamples):
            times = list(map(timedelta.total_seconds, part.instants)) or [math.nan] * len(part.lines)
            columns = {field: column.values for field, column in part.counters.items()}
        else:
            times = [window.instant(part.time).total_seconds() if part.time else math.nan]
            columns = {field: [value] for field, value in part.counters.items()}
        for name, field in fields.items():
            values = columns.get(field, [])
            found[name].times.extend(compress(times, [value is not None for value in values]))
            found[name].values.extend([value for value in values if value is not None])
    return found
