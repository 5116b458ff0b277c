"""JSON that every reader takes the same way: no repeated key, NaN, infinity or lone surrogate."""

import json
import math
import re
import sys
from collections.abc import Iterable
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from ledger import limits


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) != len(pairs):
        raise ValueError("a key is repeated")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)
_NUMBERS, _CONTAINERS = (int, float), (dict, list, tuple)
_LARGEST = sys.float_info.max
_DIGITS = sys.float_info.max_10_exp + 1
_LONG_NUMBER = re.compile(rf"(?<![0-9])[0-9]{{{_DIGITS}}}")
_TOO_DEEP = f"it is nested more than {limits.NESTING} deep"


def loads(text: str) -> Any:
    """Raises ValueError."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if len(text) > 2 * limits.NESTING and _needs_a_closer_look(text):
        _check(value, limits.NESTING)
    return value


def is_one_value(data: bytes) -> bool:
    """True only if `loads` would take it, even one level down. False may also mean that it takes a closer look."""
    try:
        text = data.decode()
        return not _needs_a_closer_look(text) and _DECODER.raw_decode(text)[1] == len(text)
    except ValueError:
        return False


def _needs_a_closer_look(text: str) -> bool:
    """Whether it has enough brackets to be too deep, or enough digits in a row to be beyond a double."""
    if text.count("[") + text.count("{") >= limits.NESTING:
        return True
    return len(text) >= _DIGITS and _LONG_NUMBER.search(text) is not None


def dumps(value: object) -> bytes:
    """Compact UTF-8 that `loads` reads back as the same value. Raises ValueError."""
    _check(value, limits.NESTING)
    try:
        return to_json(value)
    except PydanticSerializationError:
        raise ValueError("some text is not valid Unicode") from None


def _check(value: object, depth_left: int) -> None:
    """One call for each array or object, and none for the values in it, as this runs for every event."""
    if depth_left < 0:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise ValueError("a key is not a string")
        members: Iterable[object] = value.values()
    else:
        members = value if isinstance(value, (list, tuple)) else (value,)
    for member in members:
        if isinstance(member, str) or member is None:
            continue
        if isinstance(member, _NUMBERS):
            if not -_LARGEST <= member <= _LARGEST:  # which NaN is not either
                raise ValueError("a number is not finite, or is beyond the range of a double")
        elif isinstance(member, _CONTAINERS):
            _check(member, depth_left - 1)
        else:
            raise ValueError(f"JSON has no value of type {type(member).__name__}")
