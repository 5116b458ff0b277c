"""Columns of cells as typed values. A long file repeats its cells, so each is read once."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import compress, repeat
from typing import Any, TypeVar

from collectors.parsers.telemetry.gpu_samples import GpuSamples, Labels, Numbers
from collectors.parsers.telemetry.rows import Rows
from collectors.parsers.telemetry.smi_fields import COUNTERS, DIGITS_AS_ZERO, LABELS, quantity
from collectors.parsers.telemetry.window import Window, moment

# As nvidia-smi and our sampler write a time, with its digits as zeros.
_USUAL_TIME = re.compile(rb"( ?)0000[-/]00[-/]00[ T]00:00:00(\.000|\.000000|)(Z?)\n")
_USUAL_POWER = re.compile(r"(?: ?+(?:0|[1-9][0-9]{0,8}+)\.[0-9]{2}(?: W)?+,)++")
_MOST_REMEMBERED = 50_000

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """A function's answers, to look up at the speed of a dictionary."""

    def __init__(self, answer: Callable[[Key], Value]) -> None:
        self._answer = answer

    def __missing__(self, key: Key) -> Value:
        if len(self) == _MOST_REMEMBERED:
            self.clear()
        value = self[key] = self._answer(key)
        return value


class ColumnReader:
    def __init__(
        self, label: Callable[[str, str], str | None], decimal: str | None, window: Window, counters: Iterable[str]
    ) -> None:
        self._label, self._decimal, self._window = label, decimal, window
        self._labels: dict[tuple[str, ...], Memo[tuple[str, ...], Labels]] = {}
        self._numbers = {field: Memo(partial(self._read_number, field)) for field in counters}
        self._spellings = Memo[int | float | None, str](lambda value: "null" if value is None else repr(value))

    def without_counters(self, rows: Rows) -> GpuSamples:
        """Raises ValueError where the times are not all of one kind."""
        fields = tuple(field for field in LABELS if field in rows.cells)
        cells = zip(*map(rows.cells.__getitem__, fields), strict=True) if fields else repeat((), len(rows.lines))
        known = self._labels.setdefault(fields, Memo(partial(self._read_labels, fields)))
        labels = list(map(known.__getitem__, cells))
        times, spelled = _times(rows.cells["timestamp"]) if "timestamp" in rows.cells else ([], [])
        return GpuSamples(rows.lines, labels, times, spelled, self._window.instants(times) if times else [])

    def with_counters(self, found: GpuSamples, rows: Rows, kept: Sequence[bool]) -> GpuSamples:
        """Only of the rows that are kept, for the others' may be anything. Raises InputError."""
        columns = {field: rows.cells[field] for field in self._numbers if field in rows.cells}
        if not all(kept):
            only = partial(_only, kept)
            found = GpuSamples(
                only(found.lines),
                only(found.labels),
                only(found.times),
                only(found.spelled_times),
                only(found.instants),
            )
            columns = {field: only(cells) for field, cells in columns.items()}
        return replace(found, counters={field: self._column(field, cells) for field, cells in columns.items()})

    def _column(self, field: str, cells: list[str]) -> Numbers:
        if field == "power.draw" and _USUAL_POWER.fullmatch(written := ",".join(cells) + ","):
            # It has too many readings to remember. Without the zeros at their ends they are JSON's.
            written = written.replace(" ", "").replace("W", "").replace("0,", ",").replace(".0,", ",")[:-1]
            if len(spelled := written.split(",")) == len(cells):
                return Numbers(json.loads(f"[{written}]"), spelled)
        values = list(map(self._numbers[field].__getitem__, cells))
        return Numbers(values, list(map(self._spellings.__getitem__, values)))

    def _read_labels(self, fields: tuple[str, ...], cells: tuple[str, ...]) -> Labels:
        return Labels({field: self._label(field, cell.strip()) for field, cell in zip(fields, cells, strict=True)})

    def _read_number(self, field: str, cell: str) -> int | float | None:
        return quantity(cell.strip(), COUNTERS[field], self._decimal)


def _only(kept: Sequence[bool], column: Sequence[Any]) -> list[Any]:
    return list(compress(column, kept))


def _times(cells: list[str]) -> tuple[list[datetime], list[str]]:
    """And each as `str` gives it. Usual ones are put that way all at once, and then read."""
    written = "\n".join(cells) + "\n"
    shapes = written.encode().translate(DIGITS_AS_ZERO)
    # Python 3.14 takes 24:00 for the next day in a date and time, and `moment` does not.
    if (usual := _USUAL_TIME.match(shapes)) and shapes == usual[0] * len(cells):
        indent, fraction, zone = (group.decode() for group in usual.groups())
        ending = ("000" if fraction == ".000" else "") + ("+00:00" if zone else "")
        written = written.replace("/", "-").replace("T", " ")[len(indent) :] + indent
        written = written.replace(f"{zone}\n{indent}", f"{ending}\n").replace(".000000", "")
        if " 24:" not in written:
            spelled = written[:-1].split("\n")
            return list(map(datetime.fromisoformat, spelled)), spelled
    times = [time for time in map(moment, cells) if time]
    if times and (len(times) < len(cells) or len({time.tzinfo is None for time in times}) > 1):
        raise ValueError("the times are of several kinds")
    return times, list(map(str, times))
