"""A stored GPU or host file as series to plot.

The parser that gives facts weighs every row, which is too slow for a report of many long runs. A file as a sampler
writes it is read here a column at a time, and any other goes through that parser. Both ways give the same points.
"""

import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import compress, repeat
from operator import sub
from typing import BinaryIO, NamedTuple

from collectors import text
from collectors.parsers.telemetry import forms, host_series
from collectors.parsers.telemetry.smi_fields import COUNTERS, IDENTIFIERS, columns_of, quantity
from collectors.parsers.telemetry.smi_samples import GpuSample, samples
from collectors.parsers.telemetry.smi_table import Table, find_header
from collectors.parsers.telemetry.window import Window, moment
from ledger.errors import InputError
from ledger.plan.sources import Scope, Source

_HOST_SERIES = ("host.ram_gib", "host.available_gib")
_HOST_ROW = re.compile(r"^([0-9T:.-]{19,26}Z), (?:([0-9]{1,10}) MiB|[^,\n]*+), (?:([0-9]{1,10}) MiB)?", re.MULTILINE)
_NEEDS_THE_PARSER = '"#\r\x1b\0'
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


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
        try:
            found = _by_column(stream, source, fields)
        except (ValueError, TypeError):  # also of a time that is written otherwise, or in another zone, than the first
            stream.seek(0)
            found, reader = _empty(fields), forms.reader_for(stream, source)
            _add_samples(found, samples(stream, reader, Window.of(source), source), source, fields)
    return {name: found[name] for name in names if name in found and found[name].values}


def span_of(scope: Scope) -> tuple[float, float]:
    """A scope's window, on the clock of a series."""
    window = Window.of(scope)
    since, until = (window.instant(bound).total_seconds() if bound else None for bound in (window.since, window.until))
    return float("-inf") if since is None else since, float("inf") if until is None else until


def _empty(names: Iterable[str]) -> dict[str, Series]:
    return {name: Series(array("d"), array("d")) for name in names}


def _blocks(stream: BinaryIO) -> Iterator[str]:
    """Whole lines, many at a time, and last whatever follows the last line end."""
    rest = ""
    for piece in text.decode(stream):
        whole, end, rest = (rest + piece).rpartition("\n")
        if end:
            yield (whole + end).replace("\r\n", "\n")
    if rest:
        yield rest


def _host(stream: BinaryIO) -> dict[str, Series]:
    found = _empty(_HOST_SERIES)
    for rows in filter(None, map(_HOST_ROW.findall, _blocks(stream))):
        stamps, *columns = zip(*rows, strict=True)
        try:
            times = [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]
        except ValueError:
            raise InputError("a row's time cannot be read") from None
        for series, cells in zip(found.values(), columns, strict=True):
            series.times.extend(compress(times, cells))
            series.values.extend([int(cell) / 1024 for cell in cells if cell])
    return found


def _add_samples(found: dict[str, Series], taken: Iterable[GpuSample], source: Source, fields: dict[str, str]) -> None:
    window = Window.of(source)
    for sample in taken:
        for name, field in fields.items():
            if (value := sample.counters.get(field)) is not None:
                found[name].times.append(window.instant(sample.time).total_seconds() if sample.time else float("nan"))
                found[name].values.append(value)


def _by_column(stream: BinaryIO, source: Source, fields: dict[str, str]) -> dict[str, Series]:
    """Raises ValueError unless the file is one header and then rows of its width, each with a time."""
    found, table = _empty(fields), None
    for block in _blocks(stream):
        if table is None:
            header, _, block = block.partition("\n")
            table = _RegularTable(header, source)
        if block.endswith("\n"):
            table.add(block, found, fields)
        elif block:
            _add_samples(found, table.ending(block), source, fields)
    return found


class _RegularTable:
    def __init__(self, header: str, source: Source) -> None:
        if source.columns or not (found := find_header(header)):
            raise ValueError("the first line does not name the columns")
        self._header, self._source, self._window = header, source, Window.of(source)
        self._delimiter, self._width, self._columns = found[0], len(found[1]), columns_of(found[1])
        if "timestamp" not in self._columns:
            raise ValueError("the rows have no time")
        self._last_row = ""
        self._chosen: dict[tuple[str, ...], bool] = {}

    def add(self, block: str, found: dict[str, Series], fields: dict[str, str]) -> None:
        rows = block[:-1].split("\n")
        widths = set(map(str.count, rows, repeat(self._delimiter)))
        if widths != {self._width - 1} or any(mark in block for mark in _NEEDS_THE_PARSER):
            raise ValueError("not every line is a plain row")
        cells, self._last_row = self._delimiter.join(rows).split(self._delimiter), rows[-1]
        instants = self._instants(cells[self._columns["timestamp"].position :: self._width])
        kept = self._of_the_runs_devices(rows, cells)
        if self._window.bounds:
            since = self._window.instant(self._window.since) if self._window.since else timedelta.min
            until = self._window.instant(self._window.until) if self._window.until else timedelta.max
            kept = [chosen and since <= instant <= until for chosen, instant in zip(kept, instants, strict=True)]
        times = list(map(timedelta.total_seconds, compress(instants, kept)))
        for name, field in fields.items():
            column = self._columns.get(field)
            if column and column.unit in ("", COUNTERS[field].unit):
                written = list(compress(cells[column.position :: self._width], kept))
                meanings = (
                    (cell, quantity(cell.strip(), COUNTERS[field], self._source.decimal)) for cell in {*written}
                )
                numbers = {cell: number for cell, number in meanings if number is not None}
                readable = list(map(numbers.__contains__, written))
                found[name].times.extend(compress(times, readable))
                found[name].values.extend(map(numbers.__getitem__, compress(written, readable)))

    def ending(self, fragment: str) -> list[GpuSample]:
        """The parser says whether a last line without its end is whole."""
        return [sample for sample in self._parsed(f"{self._last_row}\n{fragment}", self._source) if sample.line > 2]

    def _instants(self, stamps: list[str]) -> list[timedelta]:
        times = list(map(datetime.fromisoformat, map(str.strip, "\n".join(stamps).replace("/", "-").split("\n"))))
        if moment(stamps[0]) != times[0]:
            raise ValueError("the parser reads these times otherwise")
        if self._window.zone:
            return list(map(self._window.instant, times))
        return list(map(sub, times, repeat(_EPOCH.replace(tzinfo=UTC) if times[0].tzinfo else _EPOCH)))

    def _of_the_runs_devices(self, rows: list[str], cells: list[str]) -> list[bool]:
        """The parser is asked about one row of each device. A first cell such as `max` marks a row of totals."""
        labels = (*IDENTIFIERS, "name") if self._source.devices else ()
        places = {0, *(self._columns[label].position for label in labels if label in self._columns)}
        places.discard(self._columns["timestamp"].position)
        if not places:
            return [True] * len(rows)
        devices = list(zip(*(cells[place :: self._width] for place in sorted(places)), strict=True))
        at_any_time = self._source.model_copy(update={"since": None, "until": None})
        for device, row in dict(zip(devices, rows, strict=True)).items():
            if device not in self._chosen:
                self._chosen[device] = bool(self._parsed(f"{row}\n", at_any_time))
        return list(map(self._chosen.__getitem__, devices))

    def _parsed(self, rows: str, source: Source) -> list[GpuSample]:
        taken: list[GpuSample] = []
        with suppress(InputError):  # so few rows may well hold none of some device, or none in the window
            for sample in samples(io.BytesIO(f"{self._header}\n{rows}".encode()), Table(()), Window.of(source), source):
                taken.append(sample)
        return taken
