"""What pydantic found wrong with a plan, in the plan's own terms."""

import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from ledger.errors import nearest
from ledger.plan.plan import Plan
from ledger.plan.probes import Probe

_PATTERNS = {
    "take": "it must be one, count, min, max, sum, mean, all, or a percentile such as p95",
    "name": "a name is up to 100 letters, digits, `.`, `_` and `-`, and starts with a letter or digit",
}
_NOT_FROZEN = ("defaults", "literal", "slurm")
_OTHER_NAMES = {  # as load tools have them
    "requests": ("num_prompts", "num_requests", "max_requests"),
    "input_tokens": ("input_len", "random_input_len", "prompt_tokens", "isl"),
    "output_tokens": ("output_len", "random_output_len", "max_tokens", "osl"),
    "rate": ("request_rate", "qps", "rps"),
    "tpot_ms": ("itl", "itl_ms"),
}


class Origin(NamedTuple):
    """Where a candidate was typed: its table, and the keys that it has from `[defaults]`."""

    table: str
    inherited: frozenset[str]

    def of(self, message: str) -> str:
        """One that starts with a candidate's key, with that key's table in front."""
        is_default = message.startswith(tuple(key + end for key in self.inherited for end in ".:"))
        return f"{'defaults' if is_default else self.table}.{message}"


def as_typed(message: str, origins: Mapping[str, Origin], names_it: bool = False) -> str:
    """A cell's name is safe to print only once the plan is masked."""
    name = max((name for name in origins if message.startswith(f"candidates.{name}.")), key=len, default=None)
    typed = origins[name].of(message.removeprefix(f"candidates.{name}.")) if name else message
    return f"{typed} (for {name})" if names_it and typed != message else typed


def probe_kinds() -> list[str]:
    models = typing.get_args(typing.get_args(Probe)[0])
    return [typing.get_args(model.model_fields["kind"].annotation)[0] for model in models]


def describe(error: ValidationError) -> str:
    # A misspelt key also shows as a missing one, and is the better thing to be told.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    path, keys = _follow(problem["loc"])
    key = ".".join(path)
    match problem["type"]:
        case "extra_forbidden":
            meant = next((each for each in keys if path[-1] in _OTHER_NAMES.get(each, ())), path[-1])
            return f"{key}: unknown key; {nearest(meant, keys if path[1:] else [*keys, *_NOT_FROZEN])}"
        case "string_type" if path[-1] == "engine_version":
            return f'{key}: put it in quotes, as in "0.30", since TOML reads 0.30 as 0.3'
        case "missing":
            return f"{key}: this key is required"
        case "string_pattern_mismatch":
            return f"{key}: {_PATTERNS.get(path[-1], _PATTERNS['name'])}"
        case "model_type" | "dict_type" | "model_attributes_type":
            return f"{key}: it must be a table"
        case "union_tag_invalid" | "union_tag_not_found":
            *others, last = probe_kinds()
            return f"{key}.kind: it must be {', '.join(others)} or {last}"
        case "value_error":
            message = problem["msg"].removeprefix("Value error, ")
        case _:
            message = problem["msg"].replace("Input should", "it must")
    return f"{key}: {message}" if key else message


def _follow(location: Sequence[int | str]) -> tuple[list[str], list[str]]:
    """The keys of the TOML that an error's location stands for, and the keys that its last table may have."""
    annotation: Any = Plan
    path: list[str] = []
    keys: list[str] = []
    for step in location:
        choices = list(_choices(annotation))
        kinds = {kind: model for model in choices for kind in _kinds(model)}
        if step in kinds:
            annotation = kinds[step]
            continue
        if step == "[key]" or len(choices) != 1:
            break
        path.append(str(step))
        if fields := _fields(choices[0]):
            keys = list(fields)
            annotation = fields[step].annotation if step in fields else None
        else:
            annotation = (typing.get_args(choices[0]) or [None])[-1]
    return path, keys


def _choices(annotation: Any) -> Iterator[Any]:
    """The types that a field may have, without None and without constraints."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        yield from _choices(arguments[0])
    elif origin in (typing.Union, type(int | str)):
        yield from (choice for argument in arguments for choice in _choices(argument))
    elif annotation not in (None, type(None)):
        yield annotation


def _fields(annotation: Any) -> dict[Any, Any]:
    return annotation.model_fields if isinstance(annotation, type) and issubclass(annotation, BaseModel) else {}


def _kinds(annotation: Any) -> tuple[Any, ...]:
    kind = _fields(annotation).get("kind")
    return typing.get_args(kind.annotation) if kind else ()
