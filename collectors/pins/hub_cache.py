"""Hugging Face's cache on disk. Its variables are read from a given environment, which may be a server's."""

import os
from collections.abc import Mapping
from pathlib import Path

from ledger.events.locator import COMMIT, Locator
from ledger.plan.hub_names import CachePath, cache_paths

TRUE = ("1", "ON", "YES", "TRUE")
# The first variable that is set, and the cache's place below it.
_PLACES = {"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "", "HF_HOME": "/hub", "XDG_CACHE_HOME": "/huggingface/hub"}


def is_offline(environment: Mapping[str, str]) -> bool:
    value = environment.get("HF_HUB_OFFLINE") or environment.get("TRANSFORMERS_OFFLINE") or ""
    return value.upper() in TRUE


def place(environment: Mapping[str, str], home: str = "~") -> str:
    named = (environment[name] + below for name, below in _PLACES.items() if environment.get(name))
    return os.path.expandvars(next(named, f"{home}/.cache/huggingface/hub"))


def snapshot_at(folder: Path) -> CachePath | None:
    return next(reversed(cache_paths(folder.as_posix())), None)


def cached(locator: Locator) -> Path | None:
    """In this process's own cache."""
    return find(Path.cwd() / os.path.expanduser(place(os.environ)), locator)  # noqa: PTH111 (Path's can raise)


def find(cache: Path, locator: Locator) -> Path | None:
    """The snapshot that an offline server would load."""
    model, revision = _folder(cache, locator), locator.asked or "main"
    if ".." not in revision and (ref := Path(f"{model}/refs/{revision}")).is_file():
        revision = ref.read_text(errors="replace").strip()
    folder = model / "snapshots" / revision
    return folder if COMMIT.fullmatch(revision) and folder.is_dir() else None


def commits(cache: Path, locator: Locator) -> list[str]:
    """Those of the model that have a snapshot, whichever revision is asked for."""
    snapshots = _folder(cache, locator).glob("snapshots/*")
    return sorted(each.name for each in snapshots if COMMIT.fullmatch(each.name) and each.is_dir())


def _folder(cache: Path, locator: Locator) -> Path:
    return cache / f"models--{locator.name.replace('/', '--')}"
