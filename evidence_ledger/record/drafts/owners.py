"""Which log a result belongs with. A wrong guess could pass the wrong setup, so what is in doubt goes with none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from collectors.ingest import intake
from evidence_ledger.record.drafts.results import Result
from evidence_ledger.record.drafts.setups import Start

_OF_ANY_FILE = re.compile(
    r"logs?|serve[r]?|vllm|sglang|start(up)?|engine|(std)?out(put)?s?|results?|bench(marks?)?|data|reports?|artifacts"
    r"|metrics|gpu|telemetry|evals?"
)
_OF_A_SETUP = re.compile(
    r"(fp|bf|int|nvfp|mxfp|tp|pp|dp|ep|v)[0-9][\w.]*|w[0-9]+a[0-9]+|[0-9.]+b|[abhl][0-9]{2,3}s?|mi[0-9]{3}x?"
    r"|awq|gptq|gguf|bnb|eager|eagle[0-9]?|mtp|ngram|flashinfer|triton|baseline|old|new|before|after"
)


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
    logs = [log for log in logs if log.path == result.path] or logs
    nearest = max(_in_common(log.path, result.path) for log in logs)
    near = [log for log in logs if _in_common(log.path, result.path) == nearest]
    own = _words(result.path, root)
    shared = set.intersection(*(_words(log.path, root) for log in near))
    called = [(_words(log.path, root), log) for log in near]
    named = [(words, log) for words, log in called if words and (words - shared or words) <= own]
    named = [(words, log) for words, log in named if not any(words < other for other, _ in named)]
    chosen = [log for _, log in named] or [log for log in near if not _is_named_apart(result.path, log, root)]
    chosen = [log for log in chosen if log in fitting]
    if result.format.role != "gpu" and not named:
        chosen = [log for log in chosen if any(start.may_have_served for start in log.starts)]
    if len({log.candidate for log in chosen}) == 1:
        return Owner(next((log for log in reversed(chosen) if log.starts[-1].is_ready), chosen[-1]))
    return Owner(None, "cannot tell which setup it is of; add it to that one's `collect` line")


def _is_named_apart(result: Path, log: Log, root: Path) -> bool:
    """Its path speaks of a setup that the log's does not, or each lies in a folder with a name of its own."""
    known = _words(log.path, root) | {word for start in log.starts for word in _split(start.model.get("model", ""))}
    if any(map(_OF_A_SETUP.fullmatch, _words(result, root) - known)):
        return True
    depth = _in_common(result, log.path)
    one, other = (_split(" ".join(path.parent.parts[depth:])) for path in (result, log.path))
    return bool(one and other and one != other)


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
    return _split(f"{path.parent.relative_to(root)}/{intake.stem(path)}")


def _split(text: str) -> set[str]:
    return {word for word in re.findall(r"[a-z0-9]+(?:\.[0-9]+)*", text.lower()) if not _OF_ANY_FILE.fullmatch(word)}
