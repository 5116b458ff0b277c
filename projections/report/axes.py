"""Where a figure lies along a chart, in percent, so that the chart takes any width and its text keeps its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Context, Decimal

from ledger.rounding import Number
from ledger.wording import spell

_LARGEST = 10**100
_MOST_TICKS = 6
_DIGITS = Context(prec=12)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    marks: tuple[float, ...]
    is_log: bool = False

    @classmethod
    def around(cls, values: Iterable[Number]) -> "Axis":
        """From one round number to another, with room beyond the values except at 0."""
        least, most = min(held := [*map(_held, values)]), max(held)
        step = round_step((most - least or abs(most) / 10) / 3)
        first, last = math.ceil(least / step) - 1 if least else 0, math.floor(most / step) + 1
        return cls(first * step, last * step, tuple(n * step for n in range(first, last + 1)))

    @classmethod
    def showing(cls, values: Iterable[Number], telling: Iterable[Number]) -> "Axis":
        """From 0, or logarithmic where one of the `telling` values would otherwise lie too near 0 to be seen."""
        small = [*map(_held, telling)]
        held = [*map(_held, values), *small]
        if min(held) < 0 or not any(0 < each < max(held) / 16 for each in small):
            return cls.around([0, *held])
        least, most = min(each for each in small if each > 0) / 1.5, max(held)
        decades = range(math.floor(_log(least)) - 1, math.ceil(_log(most)) + 1)
        steps = [float(f"{digit}e{power}") for power in decades for digit in (1, 3)]
        low, high = max(each for each in steps if each <= least), min(each for each in steps if each >= most)
        marks = [each for each in steps if low <= each <= high]
        if len(marks) > _MOST_TICKS:
            marks = [each for each in steps[::2] if each in marks][:: math.ceil(len(marks) / 2 / _MOST_TICKS)]
        return cls(low, high, tuple(marks), is_log=True)

    def at(self, value: Number) -> float:
        """What lies beyond an end is put at that end."""
        along = [self.low, min(max(_held(value), self.low), self.high), self.high]
        low, place, high = map(_log, along) if self.is_log else along
        return round(100 * (place - low) / (high - low), 1)

    def down(self, value: Number) -> float:
        """From the top, as SVG counts."""
        return round(100 - self.at(value), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(mark), spell(mark)) for mark in self.marks]


def round_step(rough: float) -> float:
    """The least round number that is no smaller."""
    power = 10.0 ** math.floor(_log(rough)) if rough > 1e-9 else 1.0
    return next(power * digit for digit in (1, 2, 5, 10, 20) if power * digit >= rough)


def _held(value: Number) -> float:
    held = float(min(max(value, -_LARGEST), _LARGEST))
    return held if abs(held) > 1 / _LARGEST else 0.0


def _log(value: float) -> float:
    """Decimal's is the same on every machine, as a page must be for `verify` to build it again."""
    return float(Decimal(value).log10(_DIGITS))
