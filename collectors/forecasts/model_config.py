"""A model's config.json, with its hf_quant_config.json: from a folder, the ledger, the local cache or the hub."""

import hashlib
import io
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from collectors.ingest import intake
from collectors.parsers.results.model_config import CONFIG_BYTES, config_values
from collectors.pins import hub_cache
from collectors.pins.errors import Absent, Unreachable
from collectors.pins.model_files import CONFIG, QUANT_CONFIG
from collectors.privacy.credentials import mask_stream
from ledger.actions.storing import name_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.forecasts import FactsModeled
from ledger.events.bodies.pins import SourcePinned
from ledger.events.locator import COMMIT, Locator
from ledger.wording import short
from ledger.write.commit import Commit

if TYPE_CHECKING:
    from collectors.pins.origins.hub_access import HubAccess


@dataclass(frozen=True)
class ModelConfig:
    name: str
    content: bytes
    values: dict[str, JsonValue]
    masked_lines: list[int] = field(default_factory=list)
    file: File | None = None
    """Where the ledger has it already."""
    quant: "ModelConfig | None" = None
    """The hf_quant_config.json beside it, where vLLM would read that."""

    @classmethod
    def read(cls, path: Path, name: str | None = None) -> Self:
        path = path / CONFIG if path.is_dir() else path
        config, beside = cls._one_file(path, name or name_of(path)), path.with_name(QUANT_CONFIG)
        is_of_this_model = path.name == CONFIG or not path.with_name(CONFIG).exists()
        if config.takes_quant and is_of_this_model and beside.is_file():
            return replace(config, quant=cls._one_file(beside, QUANT_CONFIG))
        return config

    @classmethod
    def stored(cls, folder: LedgerFolder, file: File, quant: File | None = None) -> Self:
        with folder.open_object(file.object) as stream:
            content = stream.read(CONFIG_BYTES)
        config = cls(file.name, content, config_values(content, str(file)), file=file)
        return replace(config, quant=cls.stored(folder, quant)) if quant and config.takes_quant else config

    @classmethod
    def from_cache(cls, model: str, revision: str | None) -> Self | None:
        cached = _cached_with_a_config(model, revision or "main")
        return cls.read(cached, CONFIG) if cached else None

    @classmethod
    def from_hub(cls, model: str, revision: str | None) -> Self:
        """The cache answers for a commit that it has the weights of, and whenever the hub does not. It is never
        written: a snapshot that held only these files would be the one that an offline server loads."""
        from collectors.pins.origins.hub_access import HubAccess
        from collectors.pins.origins.timeouts import BRIEF, USUAL

        asked, wanted = revision or "main", f"the {CONFIG} of {model}{f'@{revision}' if revision else ''}"
        cached = _cached_with_a_config(model, asked)
        if cached and COMMIT.fullmatch(asked) and any(any(cached.glob(each)) for each in ("*.safetensors", "*.bin")):
            return cls.read(cached, CONFIG)
        try:
            if hub_cache.is_offline(os.environ):
                raise Unreachable("it is not in the Hugging Face cache, and HF_HUB_OFFLINE is set")
            hub = HubAccess(model, BRIEF if cached else USUAL, allows_http=True)
            config = cls._served(hub, asked, CONFIG)
            with suppress(Absent):
                return replace(config, quant=cls._served(hub, asked, QUANT_CONFIG)) if config.takes_quant else config
            return config
        except (InputError, Unreachable) as error:
            if cached:
                return cls.read(cached, CONFIG)
            raise InputError(f"cannot get {wanted}: {error}; or give the file with --config") from None

    @classmethod
    def _one_file(cls, path: Path, name: str) -> Self:
        lines: list[int] = []
        content = b"".join(intake.masked(path, lines, CONFIG_BYTES))
        return cls(name, content, config_values(content, str(path)), lines)

    @classmethod
    def _served(cls, hub: "HubAccess", revision: str, name: str) -> Self:
        served, lines = hub.file(revision, name, CONFIG_BYTES), list[int]()
        content = b"".join(mask_stream(io.BytesIO(served), lines))
        return cls(name, content, config_values(content, f"the {name} that {hub.url.host} sent"), lines)

    @property
    def takes_quant(self) -> bool:
        """Whether an hf_quant_config.json would add to it."""
        return self.quant is None and self.values.get("quantization_config") is None

    @property
    def quant_values(self) -> dict[str, JsonValue] | None:
        return self.quant.values if self.quant else None

    def keep(self, commit: Commit) -> File:
        return self.file or intake.record(commit, self.name, [self.content], self.masked_lines)


def _cached_with_a_config(model: str, revision: str) -> Path | None:
    snapshot = hub_cache.cached(Locator.model(model, revision))
    return snapshot if snapshot and (snapshot / CONFIG).is_file() else None


def is_stored_in(config: ModelConfig | None, body: FactsModeled) -> bool:
    return _is_stored_as(config, body.config) and _is_stored_as(config.quant if config else None, body.quant_config)


def _is_stored_as(config: ModelConfig | None, file: File | None) -> bool:
    if config is None or file is None:
        return config is None and file is None
    return hashlib.sha256(config.content).hexdigest() == file.object.sha256


def kept_by(folder: LedgerFolder, pin: SourcePinned, path: str) -> File | None:
    file = next((each.file for each in pin.files if each.path == path), None)
    if pin.source not in ("hub", "folder", "image") and path == CONFIG:
        file = pin.file
    return file if file and not folder.object_problem(file.object) else None


def lists_quant(pin: SourcePinned) -> bool:
    """Earlier releases listed the file, and did not keep it."""
    return any(each.path == QUANT_CONFIG for each in pin.files)


def named(text: str, folder: LedgerFolder | None, pins: Iterable[tuple[str, SourcePinned]]) -> ModelConfig:
    """What `--config` names: a path, else a pin by its id or locator, else a model on the hub."""
    if (path := Path(text).expanduser()).exists():
        return ModelConfig.read(path)
    locator = Locator.remote(text)
    for event, pin in sorted(pins, key=lambda each: each[1].retrieved_at, reverse=True):
        if folder and ((len(text) >= 4 and event.startswith(text)) or (locator and locator.finds(pin))):
            return _of_pin(folder, event, pin)
    if locator is None or locator.source != "hub" or text.endswith(".json"):
        raise InputError(f"--config: '{text}' is no file, folder, pin or model name such as ORG/MODEL@REVISION")
    return ModelConfig.from_hub(locator.name, locator.asked)


def _of_pin(folder: LedgerFolder, event: str, pin: SourcePinned) -> ModelConfig:
    if not (file := kept_by(folder, pin, CONFIG)):
        raise InputError(f"the pin {short(event)} holds no {CONFIG}")
    config = ModelConfig.stored(folder, file, kept_by(folder, pin, QUANT_CONFIG))
    if not (config.takes_quant and lists_quant(pin)):
        return config
    if pin.revision and (fetched := ModelConfig.from_hub(pin.name, pin.revision)).quant:
        return replace(config, quant=fetched.quant)
    raise InputError(f"the pin {short(event)} lists an {QUANT_CONFIG} and does not hold it: give the model's folder")
