"""A forecast as `fit --json` gives it."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, JsonValue, PlainSerializer

from evidence_ledger.base.output import Outcome, Output
from evidence_ledger.base.parts import CitedPlace
from ledger.events.bodies.forecasts import Condition, Feasibility, Forecast, Step
from projections.fit.allocator import VERSIONS
from projections.fit.feasibility import fits
from projections.fit.recorded import Measurement, RecordedForecast
from projections.judge.trace import citations

_FIGURES = ("context", "block_tokens", "demand_bytes", "kv_cache_gib", "tokens", "margin_bytes", "longest_context")

Number = int | float
Range = Annotated[list[Number | None], Field(min_length=2, max_length=2)]
"""Low and high. An end that is open is null."""


class FitRecipeOutput(Output):
    """`evidence fit --context ... --json`. A pair is a low and a high, and a figure that is not known is null."""

    feasibility: Feasibility = Field(alias="class")
    fits: bool | None
    context: Number | Range | None
    block_tokens: Number | Range | None
    demand_bytes: Number | Range | None
    kv_cache_gib: Number | None
    tokens: Range | None
    margin_bytes: Range | None
    longest_context: Range | None
    kv_cache_gib_range: Range | None
    conditions: list[Annotated[Condition, PlainSerializer(lambda condition: condition.model_dump())]]
    unresolved: list[str]
    notes: list[str]
    working: list[Step]
    vllm_versions: list[str]

    @classmethod
    def of(cls, forecast: Forecast, feasibility: Feasibility, **more: object) -> Self:
        return cls.model_validate(
            {
                "class": feasibility,
                "fits": fits(feasibility),
                **{name: forecast.value(name) for name in _FIGURES},
                "kv_cache_gib_range": forecast.value("kv_cache_gib.range"),
                "conditions": forecast.conditions,
                "unresolved": forecast.unresolved,
                "notes": forecast.notes,
                "working": forecast.working,
                "vllm_versions": list(VERSIONS),
                **more,
            }
        )

    @property
    def outcome(self) -> Outcome:
        return _outcome_of([self])


class MeasuredFigure(Output):
    """A forecast figure beside the fact that a run then gave."""

    name: str
    forecast: JsonValue
    fact: str
    measured: JsonValue
    agrees: bool | None
    independent: bool
    run: str
    citations: list[CitedPlace]


class CandidateFit(FitRecipeOutput):
    """`class` takes the candidate's runs into account, and `forecast_class` does not."""

    forecast_class: Feasibility
    measured: list[MeasuredFigure]
    event: str
    changed: bool
    pruned: bool


class FitOutput(Output):
    """`evidence fit [CANDIDATE]... --json`."""

    candidates: dict[str, CandidateFit]

    @property
    def outcome(self) -> Outcome:
        return _outcome_of(self.candidates.values())


def candidate_fit(recorded: RecordedForecast, changed: bool, pruned: bool) -> CandidateFit:
    return CandidateFit.of(
        recorded.forecast,
        recorded.feasibility,
        forecast_class=recorded.forecast.feasibility,
        measured=list(map(_measured, recorded.measurements)),
        event=recorded.modeled.id,
        changed=changed,
        pruned=pruned,
    )


def _measured(each: Measurement) -> MeasuredFigure:
    return MeasuredFigure(
        name=each.name,
        forecast=each.forecast,
        fact=each.observed.fact.name,
        measured=each.observed.value,
        agrees=each.agrees,
        independent=each.independent,
        run=each.observed.evidence.body.run,
        citations=[CitedPlace(**place) for place in citations([each.observed])],
    )


def _outcome_of(forecasts: Iterable[FitRecipeOutput]) -> Outcome:
    answers = {each.fits for each in forecasts}
    if False in answers:
        return "failed"
    return "inconclusive" if None in answers else "holds"
