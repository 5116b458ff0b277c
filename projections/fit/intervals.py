"""Figures that know their bounds, how well they are known, and where they were read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Final, Literal, Self, get_args

from ledger.events.bodies.base import File
from ledger.events.bodies.forecasts import Place, Status, Step
from ledger.events.facts import Citation
from ledger.state.run import Observed

GIB = 2**30
LOG_ROUNDING = 0.005
"""vLLM prints GiB with two decimals."""

QUANT_CONFIG: Final = "hf_quant_config.json"
SourceFile = File | Literal["hf_quant_config.json"] | None
"""The model's own files are stored only with the forecast. None is its config.json."""
Source = tuple[SourceFile, Citation]


class UnresolvedError(Exception):
    """Something is not modelled, or not known. The message names it."""


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    status: Status
    sources: tuple[Source, ...] = ()

    @classmethod
    def exactly(cls, value: float, status: Status = "confirmed", sources: tuple[Source, ...] = ()) -> Self:
        return cls(value, value, status, sources)

    @classmethod
    def logged(cls, gib: float, sources: tuple[Source, ...] = ()) -> Self:
        return cls(gib - LOG_ROUNDING, gib + LOG_ROUNDING, "measured", sources)

    @classmethod
    def over(cls, values: Iterable[float], *inputs: "Interval") -> Self:
        """The least that holds all these values, which were computed from these inputs."""
        every = list(values)
        sources = {(str(file), place): (file, place) for each in inputs for file, place in each.sources}
        return cls(min(every), max(every), weakest(each.status for each in inputs), tuple(sources.values()))

    def __add__(self, other: "Interval") -> Self:
        return self.over((self.low + other.low, self.high + other.high), self, other)

    def __sub__(self, other: "Interval") -> Self:
        return self.over((self.low - other.high, self.high - other.low), self, other)

    def __mul__(self, other: "Interval") -> Self:
        return self.over((a * b for a in (self.low, self.high) for b in (other.low, other.high)), self, other)

    def scaled(self, factor: float) -> Self:
        return replace(self, low=self.low * factor, high=self.high * factor)

    def at_best(self, status: Status) -> Self:
        return replace(self, status=weakest((self.status, status)))

    def at_least(self, need: "Interval") -> bool | None:
        return True if self.low >= need.high else False if self.high < need.low else None

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def bounds(self, digits: int | None = None) -> list[float | None]:
        return [round(end, digits) if math.isfinite(end) else None for end in (self.low, self.high)]

    def step(self, name: str, unit: str, how: str) -> Step:
        low, high = self.bounds(None if unit not in ("GiB", "") else 4)
        return Step(name=name, low=low, high=high, unit=unit, status=self.status, how=how)


UNKNOWN = Interval(0, math.inf, "unknown")


def weakest(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=get_args(Status).index, default="confirmed")


def sources_of(observed: Observed) -> tuple[Source, ...]:
    return tuple((observed.file, citation) for citation in observed.fact.citations)


def places(sources: Iterable[Source]) -> list[Place]:
    files: dict[str, tuple[SourceFile, dict[Citation, None]]] = {}
    for file, citation in sources:
        files.setdefault(str(file), (file, {}))[1][citation] = None
    return [
        Place(file=file if isinstance(file, File) else None, in_quant_config=file == QUANT_CONFIG, citations=[*cited])
        for file, cited in files.values()
    ]
