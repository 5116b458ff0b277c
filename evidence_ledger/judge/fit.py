"""`fit` in a ledger: the collectors' inputs handed to the arithmetic, and its results handed back."""

from collections.abc import Sequence
from dataclasses import dataclass

from collectors.forecasts import recording
from collectors.forecasts.inputs import evidence_of, has_accelerator
from collectors.forecasts.model_config import ModelConfig, is_stored_in
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge.fit_configs import Configs
from evidence_ledger.judge.fit_output import FitOutput, candidate_fit
from evidence_ledger.judge.forecasting import measured_starts
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.forecasts import FactsModeled
from ledger.events.bodies.pins import PINS
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections.fit import RecordedForecast, forecast_of
from projections.fit.candidates import METHOD, Inputs, forecast
from projections.fit.feasibility import INFEASIBLE
from projections.fit.recorded import reason_not_to_prune
from projections.fit.starts import check_chosen, comparable_runs, model_of
from projections.judge import verdicts


@dataclass(frozen=True)
class Fitted:
    recorded: RecordedForecast
    changed: bool
    pruning: str | None
    """The event that rules the candidate out, whoever decided so."""
    is_a_cell: bool


@dataclass(frozen=True)
class Forecasts:
    output: FitOutput
    candidates: dict[str, Fitted]


def _read_history(ledger: Handle) -> History:
    """A start of any candidate, past or present, may calibrate another."""
    with ledger.index() as index:
        revisions = index.history().revisions.values()
        return index.history({PINS}.union(*(revision.body.plan.candidate_ids for revision in revisions)))


def fit_candidates(
    ledger: Handle, labels: Sequence[str], source: str | None, config: str | None, prune: bool
) -> Forecasts:
    writer, folder, history = ledger.writer, ledger.folder, _read_history(ledger)
    entries = history.select(labels)
    if not entries:
        raise InputError(f"{history.no_plan}: run `evidence plan FILE`, or give --context and --kv-gib")
    chosen = history.entry(source) if source else None
    if chosen:
        check_chosen(history, chosen, entries.values())
    if config and len({model_of(entry.candidate)[0] for entry in entries.values()}) > 1:
        raise InputError("--config is of one model, and these candidates have several: name those that it is for")
    configs = Configs(ledger, history, config)
    drafts = [
        _draft(folder, history, entry, configs.of(entry), chosen)
        for entry in {(entry.plan.name, entry.candidate.id): entry for entry in entries.values()}.values()
    ]

    new, spared = set(), []
    with writer.commit() as commit:
        history = _read_history(ledger)
        for entry, found, body in drafts:
            event, is_new = recording.record(commit, history, entry, body, found)
            new |= {event} if is_new else set()
            if prune and body.forecast.feasibility in INFEASIBLE and not _pruning(history, entry):
                if reason := reason_not_to_prune(history, entry, event, body.forecast):
                    spared.append(f"{entry.name} is not pruned, because {reason}")
                else:
                    recording.prune(commit, entry, event, body.forecast)
    for text in spared:  # once the lock is free, for whoever reads them may be slow
        ledger.notify(text, "note")

    history = _read_history(ledger)
    fitted = {
        name: Fitted(recorded, recorded.modeled.id in new, _pruning(history, entry), bool(entry.candidate.matrix))
        for name, entry in entries.items()
        if (recorded := forecast_of(history, entry))
    }
    outputs = {name: candidate_fit(each.recorded, each.changed, bool(each.pruning)) for name, each in fitted.items()}
    return Forecasts(FitOutput(candidates=outputs), fitted)


def _draft(
    folder: LedgerFolder,
    history: History,
    entry: PlannedCandidate,
    config: ModelConfig | None,
    chosen: PlannedCandidate | None,
) -> tuple[PlannedCandidate, ModelConfig | None, FactsModeled]:
    """The event to record, but for its config, which is stored only under the writer's lock."""
    earlier = forecast_of(history, entry)
    if earlier and earlier.is_tested and not chosen and is_stored_in(config, earlier.modeled.body):
        return entry, config, earlier.modeled.body
    runs, source = comparable_runs(history, entry), chosen.candidate.id if chosen else None
    values, quant_values = (config.values, config.quant_values) if config else (None, None)
    inputs = Inputs(entry, values, measured_starts(folder, runs), source, not has_accelerator(), quant_values)
    body = FactsModeled(
        candidate=entry.candidate.id,
        plan=entry.revision.id,
        method=METHOD,
        starts=evidence_of(runs),
        chosen=source,
        without_accelerator=inputs.without_accelerator,
        forecast=forecast(inputs),
    )
    return entry, config, body


def _pruning(history: History, entry: PlannedCandidate) -> str | None:
    return next((each.pruned.id for each in verdicts.assess(history, entry).prunings if not each.retracted), None)
