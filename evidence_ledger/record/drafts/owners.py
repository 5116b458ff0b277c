"""Which log a result belongs with. A wrong guess could pass the wrong setup, so what is in doubt goes with none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from collectors.ingest import intake
from evidence_ledger.record.drafts.results import Result
from evidence_ledger.record.drafts.setups import Start

_OF_ANY_LOG = {
    "log",
    "logs",
    "server",
    "serve",
    "vllm",
    "sglang",
    "start",
    "startup",
    "engine",
    "out",
    "stdout",
    "output",
}


@dataclass(frozen=True)
class Log:
    """A file, or the part of it that `pipe` gives."""

    path: Path
    candidate: str
    starts: Sequence[Start]
    pipe: str = ""


class Owner(NamedTuple):
    log: Log | None
    why: str = ""
    may_be_ours: bool = True


def log_of(result: Result, logs: Sequence[Log], root: Path) -> Owner:
    """By its model, then by its folder, then by its name."""
    fitting = [log for log in logs if all(_serves(log, model) for model in result.models)]
    if not fitting:
        return Owner(None, f"it is a result of {', '.join(result.models)}, which no log serves", may_be_ours=False)
    nearest = max(_in_common(log.path, result.path) for log in logs)
    near = [log for log in logs if _in_common(log.path, result.path) == nearest]
    own = _words(result.path, root)
    shared = set.intersection(*(_words(log.path, root) for log in near))
    called = [(_words(log.path, root), log) for log in near]
    named = [(words, log) for words, log in called if words and (words - shared or words) <= own]
    named = [(words, log) for words, log in named if not any(words < other for other, _ in named)]
    chosen = [log for log in [log for _, log in named] or near if log in fitting]
    if result.format.role != "gpu":  # a server that never got ready gave no result
        chosen = [log for log in chosen if any(start.is_ready for start in log.starts)] or chosen
    if len({log.candidate for log in chosen}) == 1:
        return Owner(chosen[-1])
    return Owner(None, "cannot tell which setup it is of; add it to that one's `collect` line")


def telling_words(logs: Sequence[Log], root: Path) -> set[str]:
    return {word for log in logs for word in _words(log.path, root)}


def _serves(log: Log, model: str) -> bool:
    names = (name for start in log.starts if start.model for name in start.names)
    return any(_last_part(name) == _last_part(model) for name in names)


def _last_part(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2].casefold()


def _in_common(one: Path, other: Path) -> int:
    pairs = zip(one.parent.parts, other.parent.parts, strict=False)
    return next((at for at, (a, b) in enumerate(pairs) if a != b), min(len(one.parts), len(other.parts)) - 1)


def _words(path: Path, root: Path) -> set[str]:
    spelled = f"{path.parent.relative_to(root)}/{intake.stem(path)}".lower()
    return set(re.findall(r"[a-z0-9]+(?:\.[0-9]+)*", spelled)) - _OF_ANY_LOG
