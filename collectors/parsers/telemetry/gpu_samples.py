"""What was read of one device at one moment, or of many a column at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from collectors.parsers.telemetry.smi_fields import IDENTIFIERS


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


@dataclass(frozen=True, eq=False)
class Labels:
    """Rows with the same cells share one, which is much quicker to look up than its texts."""

    by_field: dict[str, str | None]


class Numbers(NamedTuple):
    values: list[int | float | None]
    spelled: list[str]
    """As JSON."""


@dataclass(frozen=True)
class GpuSamples:
    """Of whole rows, each on a line of its own. Their times all have an offset, or all lack one, or are absent."""

    lines: Sequence[int]
    labels: list[Labels]
    times: list[datetime]
    spelled_times: list[str]
    """As `str` gives them."""
    instants: list[timedelta]
    counters: dict[str, Numbers] = field(default_factory=dict)

    def __getitem__(self, at: int) -> GpuSample:
        counters = {name: column.values[at] for name, column in self.counters.items()}
        time = self.times[at] if self.times else None
        return GpuSample(self.lines[at], time, self.labels[at].by_field, counters, None, None)

    @cached_property
    def places(self) -> dict[Labels, Sequence[int]]:
        """Where each device's samples are, in the order that the devices first come."""
        devices = dict.fromkeys(self.labels)
        if self.labels[len(devices) :] == self.labels[: -len(devices)]:  # they take turns
            return {each: range(at, len(self.labels), len(devices)) for at, each in enumerate(devices)}
        places: dict[Labels, list[int]] = {each: [] for each in devices}
        for at, each in enumerate(self.labels):
            places[each].append(at)
        return dict(places)
