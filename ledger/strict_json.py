"""JSON that every reader takes the same way: no repeated key, NaN, infinity or lone surrogate."""

import json
import math
from typing import Any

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
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":"))
_SCALARS = (str, int, float, type(None))
_TOO_DEEP = f"it is nested more than {limits.NESTING} deep"


def loads(text: str) -> Any:
    """Raises ValueError."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if text.count("[") + text.count("{") > limits.NESTING:
        _check(value, limits.NESTING)
    return value


def is_one_value(data: bytes) -> bool:
    """True only if `loads` would take it, even one level down. False may also mean that it takes a closer look."""
    if data.count(b"[") + data.count(b"{") >= limits.NESTING:
        return False
    try:
        text = data.decode()
        return _DECODER.raw_decode(text)[1] == len(text)
    except ValueError:
        return False


def dumps(value: object) -> bytes:
    """Compact UTF-8 that `loads` reads back as the same value. Raises ValueError."""
    _check(value, limits.NESTING)
    return _ENCODER.encode(value).encode()


def _check(value: object, depth_left: int) -> None:
    if depth_left < 0:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str):
                raise ValueError("a key is not a string")
            if not isinstance(item, _SCALARS):
                _check(item, depth_left - 1)
    elif isinstance(value, (list, tuple)):
        for item in value:
            if not isinstance(item, _SCALARS):
                _check(item, depth_left - 1)
    elif not isinstance(value, _SCALARS):
        raise ValueError(f"JSON has no value of type {type(value).__name__}")
