"""A forecast as a table for people."""

from collections import Counter
from collections.abc import Mapping

from pydantic import JsonValue

from cli.views.terminal import say, table
from evidence_ledger.judge.fit import Fitted
from evidence_ledger.judge.fit_output import FitRecipeOutput
from ledger.events.bodies.forecasts import Feasibility, Forecast, Step
from ledger.wording import short, spell_range
from projections.fit import Measurement, RecordedForecast
from projections.fit.feasibility import fits
from projections.fit.recorded import assumes_layers

_HOLDS = {True: "holds", False: "failed", None: "undecided"}
_FITS = {True: "fits", False: "does not fit", None: "undecided"}
_AGREES = {True: "agrees", False: "DIFFERS", None: ""}


def show(forecast: Forecast | FitRecipeOutput, feasibility: Feasibility, name: str = "") -> None:
    answer = f"{_FITS[fits(feasibility)]} ({feasibility})"
    say(f"{name}: {answer}" if name else answer, bold=True)
    if forecast.working:
        table([(step.name, _figure(step), step.status, step.how) for step in forecast.working], indent=2)
        say()
    rows = [(_HOLDS[c.holds], f"gate {c.gate}: {c.says}" if c.gate else c.says) for c in forecast.conditions]
    rows += [("unresolved", reason) for reason in forecast.unresolved] + [("note", note) for note in forecast.notes]
    table(rows, indent=2)


def show_candidate(name: str, fitted: Fitted) -> None:
    recorded = fitted.recorded
    show(recorded.forecast, recorded.feasibility, name)
    if measurements := recorded.measurements:
        run = short(measurements[0].observed.evidence.body.run)
        say()
        table([("", "forecast", f"run {run}", ""), *map(_side_by_side, measurements)], indent=2)
        if not measurements[0].independent:
            say("  The forecast was made after this run, and could draw on it.")
    say(f"  {'Recorded as' if fitted.changed else 'Unchanged since'} event {short(recorded.modeled.id)}.")
    if fitted.pruning:
        say(f"  Pruned, so `run` skips it. `evidence retract {short(fitted.pruning)}` undoes that.")
    elif recorded.rules_out:
        say("  `evidence fit --prune` rules it out.")


def show_matrix(candidates: Mapping[str, Fitted]) -> None:
    rows = [("candidate", "answer", "context", "cache tokens", "pruning", "why")]
    for name, each in candidates.items():
        forecast, answer = each.recorded.forecast, _FITS[fits(each.recorded.feasibility)]
        figures = _range(forecast.value("context")), _range(forecast.value("tokens"))
        rows.append((name, answer, *figures, short(each.pruning or "-"), _why(each.recorded)))
    table(rows)
    say()
    answers = ", ".join(f"{answer}: {times}" for answer, times in Counter(row[1] for row in rows[1:]).items())
    say(f"{answers.capitalize()}. The ledger has these forecasts, and `evidence fit CANDIDATE` shows the working.")
    if pruned := sum(bool(each.pruning) for each in candidates.values()):
        say(f"Pruned: {pruned}. `run` skips them, and `evidence retract PRUNING` undoes one.")
    if left := sum(each.recorded.rules_out and not each.pruning for each in candidates.values()):
        say(f"`evidence fit --prune` rules out {left}.")


def _why(recorded: RecordedForecast) -> str:
    """Its class, and the first thing that keeps it from fitting."""
    forecast, fitting = recorded.forecast, fits(recorded.feasibility)
    if fitting or recorded.feasibility != forecast.feasibility:
        return recorded.feasibility + (", if its layers are as assumed" if fitting and assumes_layers(forecast) else "")
    unmet = [f"needs that {each.says}" for each in forecast.conditions if each.holds is fitting]
    causes = unmet if fitting is False else [*forecast.unresolved, *unmet]
    return ": ".join([recorded.feasibility, *causes[:1]])


def _side_by_side(each: Measurement) -> tuple[str, ...]:
    forecast = _FITS[each.forecast] if isinstance(each.forecast, bool) else _range(each.forecast)
    return each.observed.fact.name, forecast, _range(each.observed.value), _AGREES[each.agrees]


def _figure(step: Step) -> str:
    unit = step.unit.removesuffix("s") if step.low == step.high == 1 else step.unit
    figure = f"{_range([step.low, step.high])} {unit}".strip()
    if step.unit != "bytes" or step.low is None or step.high is None or max(-step.low, step.high) < 2**20:
        return figure
    unit, size = ("GiB", 2**30) if max(-step.low, step.high) >= 2**30 else ("MiB", 2**20)
    rounded = f"{_range([round(step.low / size, 2), round(step.high / size, 2)])} {unit}"
    return f"{figure} ({rounded})" if step.low == step.high else rounded


def _range(value: JsonValue) -> str:
    low, high = value if isinstance(value, list) else (value, value)
    return spell_range(low, high, unknown="-")
