"""The text that `json.dumps` gives a value, in pieces, so that a large result is never copied whole."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import to_json

_AT_ONCE = 1000
_LONG_ROW = 8


def pieces(value: Any, dumps: Callable[[Any], str]) -> Iterator[str]:
    """They join to `dumps(value)`, which must sort keys, and write floats and punctuation as `json.dumps` does."""
    if isinstance(value, dict) and 0 < len(value) <= _AT_ONCE:
        for at, key in enumerate(sorted(value)):
            yield f"{', ' if at else '{'}{json.dumps(key)}: "
            yield from pieces(value[key], dumps)
        yield "}"
    elif isinstance(value, list) and value:
        for start in range(0, len(value), _AT_ONCE):
            yield ", " if start else "["
            yield from _items(value[start : start + _AT_ONCE], dumps)
        yield "]"
    else:
        yield dumps(value)


def _items(items: list[Any], dumps: Callable[[Any], str]) -> Iterator[str]:
    kinds = set(map(type, items))
    if kinds == {float}:
        yield _floats(items)
    elif len(items) == 1 or (kinds == {list} and sum(map(len, items)) > _LONG_ROW * len(items)):
        for at, item in enumerate(items):
            if at:
                yield ", "
            yield from pieces(item, dumps)
    else:
        yield dumps(items)[1:-1]


def _floats(numbers: list[float]) -> str:
    """Pydantic finds the same shortest digits as Python, several times as fast. Only their exponents differ."""
    spell = repr if math.isfinite(sum(numbers)) else json.dumps
    spelled = [each if 1e-4 <= each < 1e15 else spell(each) for each in numbers]
    return to_json(spelled)[1:-1].replace(b'"', b"").replace(b",", b", ").decode()
