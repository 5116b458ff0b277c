"""Hugging Face's cache on disk. Its variables are read from a given environment, which may be a server's."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ledger.events.locator import COMMIT, Locator

TRUE = ("1", "ON", "YES", "TRUE")
_SNAPSHOT = re.compile(r"(.*)/models--([\w.-]+)/snapshots/([0-9a-f]{40}|[0-9a-f]{64})(/.+)?")
# The first variable that is set, and the cache's place below it.
_PLACES = {"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "", "HF_HOME": "/hub", "XDG_CACHE_HOME": "/huggingface/hub"}


class Snapshot(NamedTuple):
    cache: Path
    model: str
    commit: str
    is_whole: bool
    """Not a folder inside one."""


def is_offline(environment: Mapping[str, str]) -> bool:
    value = environment.get("HF_HUB_OFFLINE") or environment.get("TRANSFORMERS_OFFLINE") or ""
    return value.upper() in TRUE


def place(environment: Mapping[str, str], home: str = "~") -> str:
    named = (environment[name] + below for name, below in _PLACES.items() if environment.get(name))
    return os.path.expandvars(next(named, f"{home}/.cache/huggingface/hub"))


def snapshot_at(folder: Path) -> Snapshot | None:
    found = _SNAPSHOT.fullmatch(folder.as_posix())
    return Snapshot(Path(found[1] or "/"), found[2].replace("--", "/", 1), found[3], not found[4]) if found else None


def find(cache: Path, locator: Locator) -> Path | None:
    """The snapshot that an offline server would load."""
    model, revision = cache / f"models--{locator.name.replace('/', '--')}", locator.asked or "main"
    if ".." not in revision and (ref := Path(f"{model}/refs/{revision}")).is_file():
        revision = ref.read_text(errors="replace").strip()
    folder = model / "snapshots" / revision
    return folder if COMMIT.fullmatch(revision) and folder.is_dir() else None
