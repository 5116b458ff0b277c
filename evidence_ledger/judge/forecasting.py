"""The arithmetic of a forecast, given the starts that a ledger holds. `fit` and `verify --deep` both use it."""

from collections.abc import Sequence

from collectors.deep_check import forecasts
from collectors.deep_check.forecasts import Config
from collectors.forecasts.inputs import device_memory
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.forecasts import FactsModeled, Forecast
from ledger.state.history import History
from ledger.state.run import PlannedCandidate, Run
from projections.fit.candidates import METHOD, Inputs, forecast
from projections.fit.starts import MeasuredStart


def measured_starts(folder: LedgerFolder, runs: Sequence[Run]) -> list[MeasuredStart]:
    return [MeasuredStart(run, device_memory(folder, run)) for run in runs]


def rederive(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    """What is wrong with the recorded forecasts, and what cannot be settled."""

    def derive(
        entry: PlannedCandidate, config: Config, quant: Config, runs: Sequence[Run], of: FactsModeled
    ) -> Forecast:
        return forecast(Inputs(entry, config, measured_starts(folder, runs), of.chosen, of.without_accelerator, quant))

    return forecasts.rederive(folder, history, METHOD, derive)
