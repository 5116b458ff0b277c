"""A candidate's latest forecast, and what its real starts measured."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from ledger.events.bodies.forecasts import Condition, FactsModeled, Feasibility, Forecast
from ledger.events.event import Signed
from ledger.events.facts import Fact
from ledger.plan.comparison import is_number
from ledger.state.history import History
from ledger.state.run import Observed, PlannedCandidate
from projections.fit.allocator import VERSIONS, covers
from projections.fit.feasibility import INFEASIBLE, classify
from projections.judge import verdicts
from projections.judge.identity.gate import identify
from projections.judge.run_view import RunView
from projections.judge.trace import Cited

# What is forecast, the fact that has the forecast's bounds, and the fact that measures it.
_MEASURED_BY = (
    ("kv_cache_gib", "kv_cache_gib.range", "engine.kv_cache_gib"),
    ("block_tokens", "block_tokens", "engine.attention_block_tokens"),
    ("tokens", "tokens", "engine.kv_cache_tokens"),
    ("gpu.free_mib.min", "gpu.free_mib.min", "gpu.free_mib.min"),
    ("gpu.workload.free_mib.min", "gpu.workload.free_mib.min", "gpu.workload.free_mib.min"),
    ("fits", "fits", "engine.outcome"),
)


@dataclass(frozen=True)
class Measurement:
    name: str
    """Of the modeled fact."""
    forecast: JsonValue
    observed: Observed
    agrees: bool | None
    """Whether the measurement lies within the forecast's bounds. None where the forecast did not commit itself."""
    independent: bool
    """False where the forecast could draw on this very run, and so foretold nothing."""


@dataclass(frozen=True)
class RecordedForecast:
    modeled: Signed[FactsModeled]
    feasibility: Feasibility
    """The class in the light of the candidate's runs. `forecast.feasibility` is that of the arithmetic alone."""
    measurements: Sequence[Measurement]
    """Of the latest start."""
    has_served: bool

    @property
    def forecast(self) -> Forecast:
        return self.modeled.body.forecast

    @property
    def rules_out(self) -> bool:
        return self.forecast.feasibility in INFEASIBLE and not self.has_served and not assumes_layers(self.forecast)

    @property
    def is_tested(self) -> bool:
        """Whether a later start has borne it out or refuted it. A forecast made afterwards would prove less."""
        return any(each.independent and each.agrees is not None for each in self.measurements)


def forecast_of(history: History, entry: PlannedCandidate) -> RecordedForecast | None:
    if not (made := history.decisions(FactsModeled, entry)):
        return None
    modeled, assessment = made[-1], verdicts.assess(history, entry)
    starts = [view for view in assessment.views if outcome_of(view) and not identify(view).contradicted]
    measurements = _beside(modeled.body, starts[-1]) if starts else []
    return RecordedForecast(
        modeled, _class(modeled.body.forecast, assessment, starts), measurements, has_served(history, entry)
    )


def modeled_facts(history: History, entry: PlannedCandidate) -> list[Cited]:
    """The latest forecast's facts, each once for every file that it cites."""
    return [
        Cited(Fact(name=fact.name, value=fact.value, citations=place.citations), "modeled", modeled.event, file)
        for modeled in history.decisions(FactsModeled, entry)[-1:]
        for fact in modeled.body.forecast.facts
        for place in fact.places
        if (file := modeled.body.file_of(place))
    ]


def reason_not_to_prune(history: History, entry: PlannedCandidate, event: str, forecast: Forecast) -> str | None:
    """Why a candidate is not to be pruned on this forecast, though the forecast finds it infeasible."""
    if has_served(history, entry):
        return "a real start of it came up"
    if assumes_layers(forecast):
        return "its architecture's layers are only assumed"
    version = entry.candidate.engine_version
    if version and not covers(version):
        return f"the arithmetic is that of vLLM {' to '.join(VERSIONS)}, and its engine_version is {version}"
    prunings = verdicts.assess(history, entry).prunings
    if any(pruning.retracted and pruning.pruned.body.forecast == event for pruning in prunings):
        return "its pruning on this forecast was retracted"
    return None


def assumes_layers(forecast: Forecast) -> bool:
    return any(step.name == "layers" and step.status == "assumed" for step in forecast.working)


def outcome_of(view: RunView) -> JsonValue:
    outcome = view.fact("engine.outcome")
    return outcome.value if outcome and not view.run.retracted else None


def has_served(history: History, entry: PlannedCandidate) -> bool:
    """Whether this recipe came up under any plan, even if it died later."""
    runs = (run for run in history.runs.values() if run.started.body.candidate == entry.candidate.id)
    views = (RunView(run, run.entry, frozenset()) for run in runs if not run.retracted)
    return any(outcome_of(view) == "ready" or _answered(view) for view in views)


def _answered(view: RunView) -> bool:
    ready = view.fact("server.ready")
    return ready is not None and ready.value is True


def _class(forecast: Forecast, assessment: verdicts.Assessment, starts: Sequence[RunView]) -> Feasibility:
    if not starts:
        return forecast.feasibility
    served = any(outcome_of(view) == "ready" for view in starts)
    conditions = [_as_measured(condition, assessment) for condition in forecast.conditions]
    return classify(
        conditions,
        forecast.unresolved if forecast.value("demand_bytes") is None else [],
        broke=not served or any(each.name == "tokens" and each.holds is False for each in conditions),
        rejected=assessment.verdict == "rejected",
        qualified=assessment.verdict == "qualified",
    )


def _as_measured(condition: Condition, assessment: verdicts.Assessment) -> Condition:
    """A server that came up has settled all but the plan's floors, and the runs may have settled those."""
    if condition.gate is None or condition.gate not in assessment.gates:
        return condition.model_copy(update={"holds": True})
    ending = ".kv_cache_tokens" if condition.name == "tokens" else ".free_mib.min"
    seen = [
        limit.holds(observed.value)
        for limit in assessment.entry.plan.gates[condition.gate].limits
        if limit.fact.endswith(ending)
        for view in assessment.views
        if not view.run.retracted and (observed := view.fact(limit.fact))
    ]
    unmeasured = condition.holds if condition.name == "headroom" else None
    return condition.model_copy(update={"holds": all(seen) if seen else unmeasured})


def _beside(body: FactsModeled, view: RunView) -> list[Measurement]:
    forecast, independent = body.forecast, view.run.id not in body.starts
    failed = [condition for condition in forecast.conditions if condition.holds is False]
    # A start can come up and still miss one of the plan's floors, so its outcome says nothing of those.
    undecided = ("fits",) if failed and all(condition.gate for condition in failed) else ()

    def agrees(bounds: str, seen: Observed) -> bool | None:
        return None if bounds in undecided else _agrees(forecast.value(bounds), seen.value)

    return [
        Measurement(f"fit.{name}", forecast.value(name), seen, agrees(bounds, seen), independent)
        for name, bounds, measure in _MEASURED_BY
        if (seen := view.fact(measure)) and (forecast.value(name) is not None or measure.startswith("engine."))
    ]


def _agrees(bounds: JsonValue, measured: JsonValue) -> bool | None:
    if isinstance(bounds, bool):
        return bounds == (measured == "ready")
    low, high = bounds if isinstance(bounds, list) and len(bounds) == 2 else (bounds, bounds)
    return low <= measured <= high if is_number(low) and is_number(high) and is_number(measured) else None
