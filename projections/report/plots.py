"""A series as the geometry of a small chart.

Each column of the chart spans the least and the greatest reading in its stretch of time, over all the run's devices,
so thinning loses no peak and no trough.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ledger.wording import spell
from projections.report.axes import Axis, round_step
from projections.report.chains import Value
from projections.report.stored import Points

COLUMNS = 120
Span = tuple[float, float]
ALL_THE_TIME = (-math.inf, math.inf)


class Limit(NamedTuple):
    """A gate's comparison with one extreme of the series."""

    label: str
    threshold: float
    state: str
    chain: str
    span: Span


class Extreme(NamedTuple):
    is_least: bool
    value: Value
    span: Span


class Column(NamedTuple):
    start: float
    end: float
    low: float
    high: float


@dataclass(frozen=True)
class Plot:
    """Places are in percent from the top left."""

    title: str
    samples: int
    band: str
    """An SVG path."""
    x_ticks: list[tuple[float, str]]
    axis: Axis
    limits: list[tuple[float, float, float, Limit]]
    """From, to, height."""
    extremes: list[tuple[float, float, Extreme]]
    workload: tuple[float, float] | None


def thinned(times: Sequence[float], values: Sequence[float]) -> Iterator[Column]:
    """`times` are in order."""
    width = (times[-1] - times[0]) / COLUMNS
    edges = [0, *(bisect_left(times, times[0] + width * step) for step in range(1, COLUMNS)), len(times)]
    for first, after in pairwise(edges):
        if stretch := values[first:after]:
            yield Column(times[first], times[after - 1], min(stretch), max(stretch))


def plot(title: str, points: Points, limits: Sequence[Limit], extremes: Sequence[Extreme], work: Span | None) -> Plot:
    times, values = points
    is_timed = not math.isnan(sum(times)) and list(times) == sorted(times)
    if not is_timed:  # samples are then placed by their order, and no window can be
        times, work = range(len(values)), None
        limits = [limit._replace(span=ALL_THE_TIME) for limit in limits]
        extremes = [extreme for extreme in extremes if extreme.span == ALL_THE_TIME]
    columns, begin, length = list(thinned(times, values)), times[0], times[-1] - times[0]
    heights, thresholds = [end for c in columns for end in (c.low, c.high)], [limit.threshold for limit in limits]
    axis = Axis.showing(heights, [*thresholds, min(heights)] if thresholds else [])
    y = axis.down

    def x(time: float) -> float:
        return round(100 * min(max((time - begin) / length, 0), 1), 1) if length else 50

    def across(span: Span) -> tuple[float, float]:
        return (x(span[0]), max(x(span[1]), round(x(span[0]) + 0.5, 1))) if length else (0, 100)

    outlines = (
        [*((x(c.start), y(c.high)) for c in part), *((x(c.end), y(c.low)) for c in reversed(part))]
        for part in _unbroken(columns)
    )
    marks = []
    for extreme in extremes:
        first, after = bisect_left(times, extreme.span[0]), bisect_right(times, extreme.span[1])
        if stretch := values[first:after]:
            value = min(stretch) if extreme.is_least else max(stretch)
            marks.append((x(times[first + stretch.index(value)]), y(value), extreme))
    unit, seconds = ("h", 3600) if length > 18_000 else ("min", 60) if length > 300 else ("s", 1)
    unit, seconds = (unit, seconds) if is_timed else ("samples", 1)
    tick = round_step(length / seconds / 5)
    return Plot(
        title,
        len(values),
        "".join("M" + " ".join(f"{px:g},{py:g}" for px, py in outline) + "Z" for outline in outlines),
        [(x(begin + n * tick * seconds), f"{spell(n * tick)} {unit}") for n in range(int(length / seconds / tick) + 1)],
        axis,
        [(*across(limit.span), y(limit.threshold), limit) for limit in limits],
        marks,
        across(work) if work else None,
    )


def _unbroken(columns: Sequence[Column]) -> Iterator[Sequence[Column]]:
    """No line is drawn across a pause of several times the usual step, for nothing was measured there."""
    steps = [after.start - before.start for before, after in pairwise(columns)]
    usual, first = sorted(steps)[len(steps) // 2] if steps else 0, 0
    for at, (before, after) in enumerate(pairwise(columns), 1):
        if after.start - before.end > 4 * usual:
            yield columns[first:at]
            first = at
    yield columns[first:]
