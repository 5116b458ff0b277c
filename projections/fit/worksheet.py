"""A forecast while it is being worked out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import JsonValue

from ledger.events.bodies.forecasts import Condition, Forecast, ModeledFact, Step
from projections.fit.feasibility import classify, fits
from projections.fit.intervals import Interval, Source, UnresolvedError, places


@dataclass
class Worksheet:
    working: list[Step] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    unresolved: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _facts: list[ModeledFact] = field(default_factory=list)
    _sources: list[Source] = field(default_factory=list)

    def show(self, name: str, figure: Interval, unit: str, how: str) -> Interval:
        self.working.append(figure.step(name, unit, how))
        self._sources += figure.sources
        return figure

    def state(self, name: str, value: JsonValue, figure: Interval) -> None:
        self._facts.append(ModeledFact(name=f"fit.{name}", value=value, places=places(figure.sources)))

    def state_range(self, name: str, figure: Interval, digits: int | None = None) -> None:
        self.state(name, [*figure.bounds(digits)], figure)

    def state_number(self, name: str, figure: Interval) -> None:
        """A range only where the figure is not one number."""
        low, high = figure.bounds()
        self.state(name, low if low == high else [low, high], figure)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except UnresolvedError as error:
            if str(error) not in self.unresolved:
                self.unresolved.append(str(error))

    def doubt_failures(self, reason: str) -> None:
        if any(each.holds is False for each in self.conditions):
            self.conditions = [each.changed(holds=each.holds or None) for each in self.conditions]
            self.unresolved.append(f"it would not fit as far as can be seen, but {reason}")

    def forecast(self) -> Forecast:
        feasibility, cited = classify(self.conditions, self.unresolved), places(self._sources)
        verdict = [
            ModeledFact(name="fit.class", value=feasibility, places=cited),
            ModeledFact(name="fit.fits", value=fits(feasibility), places=cited),
        ]
        return Forecast(
            feasibility=feasibility,
            facts=[*verdict, *self._facts],
            working=self.working,
            conditions=self.conditions,
            unresolved=self.unresolved,
            notes=self.notes,
        )
