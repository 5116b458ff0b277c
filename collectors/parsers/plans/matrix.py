"""One candidate's table with a `matrix`, to a table for each cell. No message quotes a value, as it may be a key."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

from ledger.errors import InputError
from ledger.events.facts import MASK
from ledger.model import digest_of
from ledger.plan.cell_names import label_of

Table = dict[str, Any]
Value = str | int | float | bool
Axes = dict[str, list[Value]]

_NAME = r"[A-Za-z_][A-Za-z0-9_-]*+"
PLACEHOLDER = re.compile(rf"(?<![${{])\{{({_NAME})\}}")
"""`${NAME}` is the shell's, and `{{name}}` is Jinja's."""
OWN_KEYS = ("model", "revision", "engine_version", "image")
"""A name of the matrix that is one of these keys gives that key."""
FILLED_AT_LAUNCH = ("model", "revision", "port")
COMMANDS = ("command", "entrypoint")
OTHER_CANDIDATES = ("baseline", "rollback")

_KEEP_THEIR_TYPE = ("settings", "expect", "gpus", "port", "startup_timeout_s", "gpu_count")
_VERSIONS = ("engine_version", "image", "revision")
_LONGEST_NAME = 100


def axes_of(matrix: object) -> Axes:
    """Raises InputError, starting with the key."""
    if not isinstance(matrix, dict):
        raise InputError("matrix: it must be a table, such as { seqs = [16, 64] }")
    axes: Axes = {name: values if isinstance(values, list) else [values] for name, values in matrix.items()}
    for name, values in axes.items():
        if not re.fullmatch(_NAME, name):
            raise InputError(f"matrix.{name}: a name is letters, digits, `_` and `-`, and starts with a letter")
        if name == "port":
            raise InputError("matrix.port: {port} is filled when the server starts; choose another name")
        if not values or not all(map(_is_a_value, values)):
            raise InputError(f"matrix.{name}: it must be a list of texts, numbers, true or false; write JSON as text")
        spelt = [text_of(value).removesuffix("" if isinstance(value, str) else ".0") for value in values]
        if any(times > 1 and MASK not in text for text, times in Counter(spelt).items()):
            raise InputError(f"matrix.{name}: it has a value twice; take one out")
    return axes


def _is_a_value(value: object) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def text_of(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)


def names_in(value: object) -> Counter[str]:
    return Counter(name for text in texts_in(value) for name in PLACEHOLDER.findall(text))


def cells(name: str, table: Table, axes: Axes) -> dict[str, Table]:
    """By name, with the last of the matrix's names changing fastest. Raises InputError, starting with the key."""
    for key in _VERSIONS:
        for each in sorted(names_in(table.get(key)).keys() & axes.keys()):
            if any(isinstance(value, float) for value in axes[each]):
                raise InputError(f"matrix.{each}: put each version in quotes, since TOML reads 0.30 as 0.3")
    labelled = [[(value, _label(value, at)) for at, value in enumerate(values, 1)] for values in axes.values()]
    grid = [dict(zip(axes, cell, strict=True)) for cell in product(*labelled)]
    wanted = ["-".join([name, *(label for _, label in cell.values())]) for cell in grid]
    taken, found = Counter(map(str.lower, wanted)), {}
    for cell, cell_name in zip(grid, wanted, strict=True):
        values, labels = ({each: pair[side] for each, pair in cell.items()} for side in (0, 1))
        if taken[cell_name.lower()] > 1 or len(cell_name) > _LONGEST_NAME:
            mark = digest_of([cell_name, *map(text_of, values.values())])[:8]
            cell_name = f"{cell_name[: _LONGEST_NAME - len(mark) - 1]}-{mark}"
        filled = {key: _of_key(key, table[key], labels if key in OTHER_CANDIDATES else values, axes) for key in table}
        found[cell_name] = filled | {"matrix": values}
    return found


def _label(value: Value, place: int) -> str:
    """What stands for it in a cell's name. Masked values are told apart by their place."""
    return label_of(value.replace(MASK, f"masked{place}") if isinstance(value, str) else value)


def _of_key(key: str, typed: Any, values: Mapping[str, Value], axes: Axes) -> Any:
    if key == "hardware" and isinstance(typed, dict):
        return {part: _of_key(part, each, values, axes) for part, each in typed.items()}
    if key in COMMANDS and isinstance(typed, list):
        values = {name: value for name, value in values.items() if name not in FILLED_AT_LAUNCH}
        typed = [word for before, word in zip(["", *typed], typed, strict=False) if _stays(word, before, values, axes)]

    def fill(text: str) -> Value:
        if key in _KEEP_THEIR_TYPE and (name := _alone(text, values)):
            return values[name]
        return PLACEHOLDER.sub(lambda found: text_of(values.get(found[1], found[0])), text)

    return _each_text(typed, fill)


def _stays(word: object, before: object, values: Mapping[str, Value], axes: Axes) -> bool:
    """An empty word is left out, unless it is an option's value."""
    if not (name := _alone(word, values)):
        return True
    if re.match(r"--[\w.-]+\s", text_of(values[name])):
        raise InputError(f"matrix.{name}: a value stays one word, so write an option with its value as --option=value")
    is_a_value = str(before).startswith("-") and "=" not in str(before)
    return values[name] != "" or (is_a_value and not any(str(each).startswith("-") for each in axes[name]))


def _alone(word: object, values: Mapping[str, Value]) -> str | None:
    found = PLACEHOLDER.fullmatch(word) if isinstance(word, str) else None
    return found[1] if found and found[1] in values else None


def _each_text(value: Any, change: Callable[[str], Value]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
