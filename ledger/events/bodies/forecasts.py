"""Facts that were computed, which can rule a candidate out and never pass a gate."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.decisions import Decision
from ledger.events.facts import Citation
from ledger.model import Digest, Model, Name, Since
from ledger.wording import short

Status = Literal["measured", "confirmed", "estimated", "assumed", "unknown"]
"""How well a figure is known, best first."""

Feasibility = Literal[
    "empirically-disqualified",
    "proven-infeasible",
    "modeled-infeasible",
    "policy-infeasible",
    "requirements-disqualified",
    "unresolved",
    "benchmark-survivor",
    "math-qualified",
]


class Place(Model):
    file: File | None = None
    """None for the model's config.json, and for its hf_quant_config.json."""
    in_quant_config: Annotated[bool, Since(2)] = False
    citations: list[Citation] = Field(min_length=1)


class ModeledFact(Model):
    name: str
    value: JsonValue
    places: list[Place] = []


class Step(Model):
    """One line of the working. A bound that is not known is None."""

    name: str
    low: int | float | None
    high: int | float | None
    unit: str
    status: Status
    how: str


class Condition(Model):
    """It holds if its worst case does, and fails if its best case does. Otherwise `holds` is None."""

    name: Literal["context", "cache", "tokens", "startup", "headroom"]
    holds: bool | None
    status: Status
    says: str
    gate: Name | None = None


class Forecast(Model):
    feasibility: Feasibility
    facts: list[ModeledFact]
    working: list[Step] = []
    conditions: list[Condition] = []
    unresolved: list[str] = []
    """What is not modelled, or not known."""
    notes: list[str] = []

    def value(self, name: str) -> JsonValue:
        return next((fact.value for fact in self.facts if fact.name == f"fit.{name}"), None)


class FactsModeled(Decision):
    """A forecast, with all that it takes to compute it again."""

    kind = "facts.modeled"
    needs = "operator"

    method: int
    """The version of the arithmetic."""
    config: File | None = None
    quant_config: Annotated[File | None, Since(2)] = None
    starts: dict[Digest, list[Digest]] = {}
    """By run, the events with its facts, of the starts that the forecast could draw on."""
    chosen: Digest | None = None
    """The candidate whose starts the operator chose to calibrate from."""
    without_accelerator: bool = False
    """Whether the machine that made the forecast had no GPU."""
    forecast: Forecast

    def objects(self) -> Sequence[ObjectRef]:
        files = [self.config, self.quant_config, *(place.file for fact in self.forecast.facts for place in fact.places)]
        return list(dict.fromkeys(file.object for file in files if file))

    def file_of(self, place: Place) -> File | None:
        return place.file or (self.quant_config if place.in_quant_config else self.config)

    def summary(self) -> str:
        return f"candidate {short(self.candidate)}: {self.forecast.feasibility}"
