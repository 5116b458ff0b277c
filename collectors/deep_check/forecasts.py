"""Whether each recorded forecast is what its inputs give."""

from collections.abc import Callable, Mapping, Sequence

from pydantic import JsonValue

from collectors.forecasts.inputs import evidence_of
from collectors.parsers.results.model_config import CONFIG_BYTES, config_values
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.decisions import CandidatePruned
from ledger.events.bodies.forecasts import FactsModeled, Forecast
from ledger.state.history import History
from ledger.state.run import PlannedCandidate, Run

Config = Mapping[str, JsonValue] | None
Derive = Callable[[PlannedCandidate, Config, Config, Sequence[Run], FactsModeled], Forecast]
"""The arithmetic, given a recorded forecast's inputs."""


def _stored_config(folder: LedgerFolder, file: File | None) -> Config:
    if file is None:
        return None
    with folder.open_object(file.object) as stream:
        return config_values(stream.read(CONFIG_BYTES), str(file))


def rederive(folder: LedgerFolder, history: History, method: int, derive: Derive) -> tuple[list[str], list[str]]:
    """The forecasts that their inputs do not give, and those whose inputs are no longer all here."""
    wrong, unsettled = [], []
    for modeled in history.of(FactsModeled):
        place, body = modeled.event.place, modeled.body
        entry = history.entry_in(body.plan, body.candidate)
        runs = [history.runs[run] for run in body.starts if run in history.runs]
        logs = [log.body.file.object for run in runs if (log := run.evidence.get("log"))]
        if body.plan in history.newer_plans or body.plan in history.state.erased_events:
            unsettled.append(f"{place}: could not be checked: its plan was redacted, or written by a newer release")
        elif entry is None:
            wrong.append(f"{place}: its plan does not have its candidate")
        elif body.method > method:
            unsettled.append(
                f"{place}: could not be checked: forecast by method {body.method}, which this release lacks"
            )
        elif evidence_of(runs) != body.starts or folder.unreadable([*body.objects(), *logs]):
            unsettled.append(
                f"{place}: could not be checked: the evidence behind the forecast is absent, or has been added to"
            )
        else:
            try:
                config, quant_config = _stored_config(folder, body.config), _stored_config(folder, body.quant_config)
            except InputError as error:
                wrong.append(f"{place}: {error}")
                continue
            if derive(entry, config, quant_config, runs, body).stored() == body.forecast.stored():
                continue
            if body.method < method:
                unsettled.append(
                    f"{place}: could not be checked: forecast by method {body.method}, and this one gives another"
                )
            else:
                wrong.append(f"{place}: the forecast is not what its config, plan and starts give")
    forecasts = {modeled.id: modeled.body for modeled in history.of(FactsModeled)}
    for pruned in history.of(CandidatePruned):
        if (event := pruned.body.forecast) and (basis := forecasts.get(event)):
            if basis.candidate != pruned.body.candidate or basis.forecast.value("fits") is not False:
                wrong.append(f"{pruned.event.place}: the forecast that it names does not rule its candidate out")
        elif event:
            unsettled.append(f"{pruned.event.place}: could not be checked: the forecast that it names is absent")
    return wrong, unsettled
