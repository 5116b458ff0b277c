"""Committing a forecast, and the pruning that follows from one."""

from collectors.forecasts.model_config import ModelConfig, is_stored_in
from ledger.events.bodies.decisions import CandidatePruned
from ledger.events.bodies.forecasts import FactsModeled, Forecast
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.write.commit import Commit


def record(
    commit: Commit, history: History, entry: PlannedCandidate, body: FactsModeled, config: ModelConfig | None
) -> tuple[str, bool]:
    """The id of the event that holds this forecast, and whether it is new."""
    for latest in history.decisions(FactsModeled, entry)[-1:]:
        if latest.body.forecast.stored() == body.forecast.stored() and is_stored_in(config, latest.body):
            return latest.id, False
    files = {"config": config, "quant_config": config.quant if config else None}
    kept = {key: each.keep(commit) if each else None for key, each in files.items()}
    return commit.add(body.model_copy(update=kept), entry.version), True


def prune(commit: Commit, entry: PlannedCandidate, event: str, forecast: Forecast) -> str:
    failed = "; ".join(condition.says for condition in forecast.conditions if condition.holds is False)
    reason = f"forecast as {forecast.feasibility}; not met: {failed}"
    return commit.add(
        CandidatePruned(candidate=entry.candidate.id, plan=entry.revision.id, reason=reason, forecast=event)
    )
