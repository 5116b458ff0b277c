"""How well a series of samples covers a run: how many devices, how many samples, when, and the longest silence."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter, sub
from typing import NamedTuple

from collectors.parsers.telemetry.clock import Clock, Tick
from collectors.parsers.telemetry.gpu_samples import GpuSample, GpuSamples
from collectors.parsers.telemetry.window import EPOCH, Window
from ledger.errors import InputError
from ledger.events.facts import Citation, Fact

DEVICES = 1024

# nvidia-smi stamps each GPU's row separately, a few milliseconds after the one before.
_ONE_POLL = timedelta(milliseconds=25)
_SLOWEST_ROW = timedelta(milliseconds=90)
_LENGTH = attrgetter("length")
_TWO_CLOCKS = "only some times have a zone; give the others' with --zone"


class SampleGap(NamedTuple):
    length: timedelta
    lines: tuple[int, ...]


@dataclass
class DeviceSeries:
    """One device's samples."""

    first: GpuSample
    last: GpuSample
    count: int = 1
    repeats: int = 0
    """Samples with the time of the one before."""


@dataclass
class Coverage:
    window: Window
    how_to_time: str | None
    """Given where only distinct times count as samples: see `Reader`."""
    sampler: Clock
    _series: dict[tuple[Hashable, ...], DeviceSeries] = field(default_factory=dict)
    _longest: SampleGap = SampleGap(timedelta.min, ())  # noqa: RUF009 (immutable)
    _clock: datetime | None = None
    _untimed: str | None = None
    _crowded: bool = False

    def add(self, sample: GpuSample) -> None:
        self._check_clock(sample)
        if (series := self._series.get(key := _key(sample))) is None:
            check_devices(len(self._series), sample.line)
            self._series[key] = DeviceSeries(sample, sample)
            return
        if series.last.time and sample.time:
            gap = SampleGap(self._between(series.last.time, sample.time), (series.last.line, sample.line))
            if gap.length < timedelta(0):
                self._untimed = self._untimed or f"time runs backwards at line {sample.line}"
            if gap.length > self._longest.length:
                self._longest = gap
            series.repeats += not gap.length
            self._crowded |= abs(gap.length) < _ONE_POLL and not any(sample.device)
        series.last, series.count = sample, series.count + 1

    def add_many(self, samples: GpuSamples) -> None:
        """As `add` for each, which is left to tell apart devices that have no names and to find a clock's step back."""
        firsts = [samples[places[0]] for places in samples.places.values()]
        gaps = [_gaps(samples.instants, places) for places in samples.places.values()]
        totals = None if all(any(each.device) for each in firsts) else samples.counters.get("memory.total")
        totals_differ = totals and len(set(totals.values)) > 1
        steps_back = not self._untimed and any(each and min(each) < timedelta(0) for each in gaps)
        if steps_back or totals_differ or len(set(map(_key, firsts))) < len(firsts):
            for at in range(len(samples.lines)):
                self.add(samples[at])
            return
        for first in firsts:
            self.add(first)
        for first, places, lengths in zip(firsts, samples.places.values(), gaps, strict=True):
            series = self._series[_key(first)]
            series.last, series.count = samples[places[-1]], series.count + len(places) - 1
            if lengths:
                at = lengths.index(max(lengths))
                gap = SampleGap(lengths[at], (samples.lines[places[at]], samples.lines[places[at + 1]]))
                in_order = sorted((self._longest, gap), key=lambda each: each.lines[-1:])
                self._longest = max(in_order, key=_LENGTH)  # of equals, the first
                series.repeats += lengths.count(timedelta(0))
                self._crowded |= not any(first.device) and min(map(abs, lengths)) < _ONE_POLL

    def report(self, facts: list[Fact], notes: list[str]) -> None:
        every = list(self._series.values())
        if self._numbers_rows(every):
            notes.append("gpu.count is absent: no index comes twice, and the rows are too far apart to be one poll")
        elif len({tuple(map(bool, series.first.device)) for series in every}) == 1 and any(every[0].first.device):
            gpus = len({(host, device) for host, device, _ in self._series})
            facts.append(Fact(name="gpu.count", value=gpus, citations=[_span(every[0].first, every[-1].first)]))
        else:
            notes.append("gpu.count is absent: rows that name no device pass for one GPU's; add index to the query")

        least = min(every, key=self._count)
        if self.how_to_time and self._untimed:
            notes.append(f"gpu.samples is absent: {self._untimed}")
        elif self._crowded:
            notes.append("gpu.samples is absent: rows come together, as from several GPUs; add index to the query")
        else:
            citations = [_span(least.first, least.last)]
            facts.append(Fact(name="gpu.samples", value=self._count(least), citations=citations))

        if self._count(least) == 1:
            notes.append("a single sample of a GPU shows one moment, not the run's least or most")
            notes.append("gpu.max_gap_s is absent: it needs two samples of each GPU")
        elif self._untimed:
            notes.append(f"gpu.max_gap_s is absent: {self._untimed}")
        elif self._ends_unanswered(every):
            notes.append(f"gpu.max_gap_s is absent: line {self.sampler.unanswered_at} shows a GPU lost, with no time")
        else:
            gap = max(self._longest, *self._edges(), key=_LENGTH)
            citations = [Citation(line=line) for line in dict.fromkeys(gap.lines)]
            facts.append(Fact(name="gpu.max_gap_s", value=gap.length.total_seconds(), citations=citations))

    def _count(self, series: DeviceSeries) -> int:
        return series.count - series.repeats if self.how_to_time else series.count

    def _numbers_rows(self, every: list[DeviceSeries]) -> bool:
        """Whether the column called index is a spreadsheet's row number, not a GPU's."""
        first, last = every[0].first.time, every[-1].first.time
        if self.how_to_time or self._untimed or not first or not last or any(series.count > 1 for series in every):
            return False
        return self._between(first, last) > _SLOWEST_ROW * (len(every) - 1)

    def _check_clock(self, sample: GpuSample) -> None:
        if sample.time is None:
            lack = f"time; {self.how_to_time}" if self.how_to_time else "timestamp like 2026/01/31 14:05:09"
            self._untimed = self._untimed or f"line {sample.line} has no {lack}"
            return
        self._clock = self._clock or sample.time
        if not self.window.comparable(self._clock, sample.time):
            self._untimed = self._untimed or _TWO_CLOCKS

    def _ends_unanswered(self, every: list[DeviceSeries]) -> bool:
        last = max(series.last.line for series in every)
        is_timed = self.window.until or any(line > last for _, line in self.sampler.ticks())
        return last < self.sampler.unanswered_at and not is_timed

    def _edges(self) -> list[SampleGap]:
        """A sampler that started late or died early, or a GPU that dropped out, leaves its gap at an end."""
        firsts = [(series.first.time, series.first.line) for series in self._series.values() if series.first.time]
        lasts = [(series.last.time, series.last.line) for series in self._series.values() if series.last.time]
        start = self.window.since or min((time for time, _ in firsts), key=self.window.instant)
        end = self.window.until or max((time for time, _ in lasts), key=self.window.instant)
        gaps = [SampleGap(self._between(start, time), (line,)) for time, line in firsts]
        gaps += [SampleGap(self._between(time, end), (line,)) for time, line in lasts]
        for tick, at in self._ticks(firsts[0][0]):
            if not self.window.since:
                gaps += [SampleGap(self._between(tick, time), (at, line)) for time, line in firsts]
            if not self.window.until:
                gaps += [SampleGap(self._between(time, tick), (line, at)) for time, line in lasts]
        return gaps

    def _ticks(self, sampled: datetime) -> list[Tick]:
        """`date` writes a zone and nvidia-smi none, but on one machine they show the same hour."""
        return [
            (time if self.window.comparable(time, sampled) else time.replace(tzinfo=sampled.tzinfo), line)
            for time, line in self.sampler.ticks()
        ]

    def _between(self, earlier: datetime, later: datetime) -> timedelta:
        return self.window.instant(later) - self.window.instant(earlier)


class Span:
    """The earliest and the latest time, to the second: as written, or in UTC where the file has offsets."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._ends: list[tuple[timedelta, int, datetime]] = []
        self._has_offset: set[bool] = set()

    def add(self, sample: GpuSample) -> None:
        if sample.time:
            self._has_offset.add(sample.time.tzinfo is not None)
            row = self._window.instant(sample.time), sample.line_of("timestamp"), sample.time
            self._ends = [min(self._ends[0], row), max(self._ends[1], row)] if self._ends else [row, row]

    def add_many(self, samples: GpuSamples) -> None:
        if instants := samples.instants:
            self.add(samples[instants.index(min(instants))])
            self.add(samples[-1 - instants[::-1].index(max(instants))])

    def report(self, facts: list[Fact], notes: list[str]) -> None:
        for end, name in enumerate(("gpu.first_time", "gpu.last_time")):
            if not self._ends:
                notes.append(f"{name} is absent: no row has a timestamp like 2026/01/31 14:05:09")
            elif len(self._has_offset) > 1 and not self._window.zone:
                notes.append(f"{name} is absent: {_TWO_CLOCKS}")
            else:
                instant, line, written = self._ends[end]
                try:
                    time = EPOCH + instant if True in self._has_offset else written
                except OverflowError:
                    notes.append(f"{name} is absent: in UTC, the time on line {line} is outside the calendar")
                    continue
                text = time.replace(tzinfo=None).isoformat(timespec="seconds")
                facts.append(Fact(name=name, value=text, citations=[Citation(line=line)]))


def check_devices(so_far: int, line: int) -> None:
    if so_far == DEVICES:
        raise InputError(f"line {line}: the file has more than the limit of {DEVICES:,} devices")


def _key(sample: GpuSample) -> tuple[Hashable, ...]:
    unnamed = sample.labels.get("name"), sample.counters.get("memory.total")
    return sample.labels.get("hostname"), sample.device if any(sample.device) else unnamed, sample.labels.get("mig")


def _gaps(instants: Sequence[timedelta], places: Sequence[int]) -> list[timedelta]:
    own = list(map(instants.__getitem__, places)) if instants else []
    return list(map(sub, own[1:], own))


def _span(first: GpuSample, last: GpuSample) -> Citation:
    return Citation(line=first.line, last_line=last.line if last.line > first.line else None)
