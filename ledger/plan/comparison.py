"""What a gate requires: `FACT OP VALUE` or `FACT OP FACT`."""

import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

from pydantic import JsonValue

_FACT = r"[A-Za-z0-9][A-Za-z0-9_-]*\.[A-Za-z0-9._-]+"
_COMPARISON = re.compile(rf"({_FACT})\s*(==|!=|<=|>=|<|>)\s*(.+)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(?:_[0-9]{3}){0,9}(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
_TEXT = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_WORDS: dict[str, JsonValue] = {"true": True, "false": False}
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def is_number(value: object) -> TypeGuard[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same(left: JsonValue, right: JsonValue) -> bool:
    """Equality of JSON values: 1 is 1.0, but true is not 1."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    return _alike(left, right) and left == right


def _alike(left: JsonValue, right: JsonValue) -> bool:
    return type(left) is type(right) or (is_number(left) and is_number(right))


@dataclass(frozen=True)
class Comparison:
    text: str
    fact: str
    operator: str
    other_fact: str | None
    value: JsonValue

    @classmethod
    def parse(cls, text: str) -> "Comparison":
        """Raises ValueError."""
        match = _COMPARISON.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{json.dumps(text)} is not FACT OP VALUE or FACT OP FACT, with OP one of == != < <= > >=")
        fact, sign, right = match.groups()
        value: JsonValue
        if number := _NUMBER.fullmatch(right):
            value = float(right) if number[1] or number[2] else int(right)
        elif quoted := _TEXT.fullmatch(right):
            value = quoted[1] or quoted[2] or ""
        elif right.lower() in _WORDS:
            value = _WORDS[right.lower()]
        elif re.fullmatch(_FACT, right):
            return cls(text, fact, sign, right, None)
        else:
            raise ValueError(
                f"{json.dumps(right)} is not a value or a fact: write a number without commas or units, "
                "true, false, or text in quotes"
            )
        if sign in _ORDERINGS and not is_number(value):
            raise ValueError(f"{sign} compares numbers, and {right} is not one")
        return cls(text, fact, sign, None, value)

    @property
    def facts(self) -> tuple[str, ...]:
        return (self.fact, self.other_fact) if self.other_fact else (self.fact,)

    def holds(self, left: JsonValue, right: JsonValue) -> bool:
        """Values of unlike types meet no comparison, not even `!=`."""
        if self.operator in _ORDERINGS:
            return is_number(left) and is_number(right) and _ORDERINGS[self.operator](left, right)
        return _alike(left, right) and same(left, right) == (self.operator == "==")
