"""A model's config.json: from a file, a folder, the ledger, the local Hugging Face cache or the hub."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from collectors.ingest import intake
from collectors.parsers.results.model_config import CONFIG_BYTES, config_values
from ledger.actions.storing import name_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.pins import SourcePinned
from ledger.events.locator import Locator
from ledger.wording import short
from ledger.write.commit import Commit

NAME = "config.json"


@dataclass(frozen=True)
class ModelConfig:
    name: str
    content: bytes
    values: dict[str, JsonValue]
    masked_lines: list[int] = field(default_factory=list)
    file: File | None = None
    """Where the ledger has it already."""

    @classmethod
    def read(cls, path: Path, name: str | None = None) -> Self:
        path = path / NAME if path.is_dir() else path
        lines: list[int] = []
        content = b"".join(intake.masked(path, lines, CONFIG_BYTES))
        return cls(name or name_of(path), content, config_values(content, str(path)), lines)

    @classmethod
    def stored(cls, folder: LedgerFolder, file: File) -> Self:
        with folder.open_object(file.object) as stream:
            content = stream.read(CONFIG_BYTES)
        return cls(file.name, content, config_values(content, str(file)), file=file)

    @classmethod
    def from_hub(cls, model: str, revision: str | None) -> Self:
        """The library answers from its cache for a commit, and whenever HF_HUB_OFFLINE is set or the hub is away."""
        import httpx
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, LocalEntryNotFoundError

        wanted = f"{model}@{revision}" if revision else model
        try:
            path = hf_hub_download(model, NAME, revision=revision)
        except LocalEntryNotFoundError:
            reason = "it is not in the Hugging Face cache; the hub refused or is out of reach, or HF_HUB_OFFLINE is set"
        except (HfHubHTTPError, EntryNotFoundError):
            reason = "the hub has no such file, or it takes a token (HF_TOKEN)"
        except (OSError, ValueError, httpx.HTTPError) as error:
            reason = f"the download failed with {type(error).__name__}"
        else:
            return cls.read(Path(path), NAME)
        raise InputError(f"cannot get the {NAME} of {wanted}: {reason}; give the file with --config")

    def keep(self, commit: Commit) -> File:
        return self.file or intake.record(commit, self.name, [self.content], self.masked_lines)


def is_stored_as(config: ModelConfig | None, file: File | None) -> bool:
    if config is None or file is None:
        return config is None and file is None
    return hashlib.sha256(config.content).hexdigest() == file.object.sha256


def of_pin(pin: SourcePinned) -> File | None:
    if pin.source in ("hub", "folder"):
        return next((each.file for each in pin.files if each.path == NAME), None)
    return pin.file if pin.source != "image" else None


def named(text: str, folder: LedgerFolder | None, pins: Iterable[tuple[str, SourcePinned]]) -> ModelConfig:
    """What `--config` names: a path, else a pin by its id or locator, else a model on the hub."""
    if (path := Path(text).expanduser()).exists():
        return ModelConfig.read(path)
    locator = Locator.remote(text)
    for event, pin in sorted(pins, key=lambda each: each[1].retrieved_at, reverse=True):
        if folder and ((len(text) >= 4 and event.startswith(text)) or (locator and locator.finds(pin))):
            if file := of_pin(pin):
                return ModelConfig.stored(folder, file)
            raise InputError(f"the pin {short(event)} holds no {NAME}")
    if locator is None or locator.source != "hub" or text.endswith(".json"):
        raise InputError(f"--config: '{text}' is no file, folder, pin or model name such as ORG/MODEL@REVISION")
    return ModelConfig.from_hub(locator.name, locator.asked)
