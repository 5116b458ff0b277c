"""What a model's name, or its path in Hugging Face's cache, says about it."""

import re
from typing import NamedTuple

from pydantic import JsonValue

_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(/[\w.-]+)?")
_SNAPSHOT = re.compile(r"(?:^|[/\\])models--([\w.-]+)[/\\]snapshots[/\\]([0-9a-f]{40}|[0-9a-f]{64})(?=[/\\]|$)")
_SHA1_DIGITS = 40


class CachePath(NamedTuple):
    cache: str
    model: str
    commit: str
    within: str
    """The file or folder inside the snapshot, such as one of a repository's quantisations. Empty for the whole."""


def cache_paths(path: str) -> list[CachePath]:
    """Outermost first. There are several only where one cache lies inside another."""
    return [
        CachePath(
            path[: found.start()],
            found[1].replace("--", "/", 1),
            found[2],
            path[found.end() :].replace("\\", "/").strip("/"),
        )
        for found in _SNAPSHOT.finditer(path)
    ]


def served_from_cache(model: str) -> CachePath | None:
    """Verdicts rest on this, and they know only the commits of 40 digits that the hub has today."""
    return next((each for each in cache_paths(model) if len(each.commit) == _SHA1_DIGITS), None)


def hub_identity(model: JsonValue) -> tuple[str | None, str | None]:
    """The model and revision that a name or a cache path stands for. Any other path names neither."""
    if not isinstance(model, str):
        return None, None
    if cached := served_from_cache(model):
        return cached.model, cached.commit
    return (model if _HUB_NAME.fullmatch(model) and not model.endswith(".gguf") else None), None
