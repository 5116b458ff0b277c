"""Where `fit` finds a candidate's config.json, and the hf_quant_config.json that goes with it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from collectors.forecasts import model_config
from collectors.forecasts.model_config import ModelConfig, kept_by, lists_quant
from collectors.pins.model_files import CONFIG, QUANT_CONFIG
from evidence_ledger.base.handle import Handle
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.forecasts import FactsModeled
from ledger.events.bodies.pins import PINS, SourcePinned
from ledger.plan.engines import engine_named
from ledger.plan.hub_names import hub_identity
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections.pins import pins_for


def named_config(ledger: Handle, text: str, folder: LedgerFolder | None) -> ModelConfig:
    pins = []
    if folder:
        with ledger.index() as index:
            pins = [(pin.id, pin.body) for pin in index.history([PINS]).pins()]
    return model_config.named(text, folder, pins)


class Configs:
    def __init__(self, ledger: Handle, history: History, given: str | None) -> None:
        self._ledger, self._folder, self._history = ledger, ledger.folder, history
        self._given = named_config(ledger, given, ledger.folder) if given else None
        self._fetched = cache(self._fetch)

    def of(self, entry: PlannedCandidate) -> ModelConfig | None:
        """That which was given, else that of its last forecast, which may have been given, else its model's own."""
        found = pins_for(self._history, entry)
        pins = [pin.body for pin in (found.folder, found.model) if pin]
        config = self._given or self._last_used(entry) or self._pinned(pins)
        if config is None:
            return self._fetched(*_model(entry))
        if not config.takes_quant:
            return config
        if file := next(filter(None, (kept_by(self._folder, pin, QUANT_CONFIG) for pin in pins)), None):
            return replace(config, quant=ModelConfig.stored(self._folder, file))
        if not any(map(lists_quant, pins)):
            own = None if pins else _on_this_machine(*_model(entry))
            return replace(config, quant=own.quant) if own else config
        if (own := self._fetched(*_model(entry))) and own.quant:
            return replace(config, quant=own.quant)
        self._ledger.notify(f"the pin of {entry.name} lists an {QUANT_CONFIG}: give --config a folder that holds it")
        return None

    def _last_used(self, entry: PlannedCandidate) -> ModelConfig | None:
        for last in self._history.decisions(FactsModeled, entry)[-1:]:
            files = list(filter(None, (last.body.config, last.body.quant_config)))
            if last.body.config and not any(self._folder.object_problem(file.object) for file in files):
                return self._brought_up_to_date(entry, ModelConfig.stored(self._folder, *files), last.body.method)
        return None

    def _brought_up_to_date(self, entry: PlannedCandidate, config: ModelConfig, method: int) -> ModelConfig:
        """The first method never looked for an hf_quant_config.json."""
        own = self._fetched(*_model(entry)) if method == 1 and config.takes_quant else None
        return replace(config, quant=own.quant) if own else config

    def _pinned(self, pins: list[SourcePinned]) -> ModelConfig | None:
        file = next(filter(None, (kept_by(self._folder, pin, CONFIG) for pin in pins)), None)
        return ModelConfig.stored(self._folder, file) if file else None

    def _fetch(self, model: str | None, revision: str | None) -> ModelConfig | None:
        try:
            return _models_own(model, revision, ModelConfig.from_hub)
        except InputError as error:
            self._ledger.notify(str(error))
            return None


def _model(entry: PlannedCandidate) -> tuple[str | None, str | None]:
    candidate = entry.candidate
    return (candidate.model, candidate.revision) if engine_named(candidate.engine).has_vllm_internals else (None, None)


def _on_this_machine(model: str | None, revision: str | None) -> ModelConfig | None:
    """A config that was given by hand may be a copy, made without the file beside it."""
    with suppress(InputError):
        return _models_own(model, revision, ModelConfig.from_cache)
    return None


def _models_own(
    model: str | None, revision: str | None, by_name: Callable[[str, str | None], ModelConfig | None]
) -> ModelConfig | None:
    if model and (Path(model) / CONFIG).is_file():
        return ModelConfig.read(Path(model))
    name, cached = hub_identity(model)
    return by_name(name, cached or revision) if name else None
