"""What a gate requires: two expressions, and the sign between them."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import JsonValue

from ledger.plan.expression import Expression, Values, exact, is_plain, quoted
from ledger.plan.expression import is_number as is_number

_SIGN = re.compile(r"""(==|!=|<=|>=|<|>|(?<=\s)(?:has|lacks)(?=\s+['"]))""")
MEMBERSHIP = ("has", "lacks")
KERNELS = "engine.kernels."
_DOTTED_DIGITS = re.compile(r"[0-9]+\.[0-9]+")
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
TURNED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=", "has": "has", "lacks": "lacks"}
"""Each sign with the one that says the same once the sides have changed places."""


def same(left: JsonValue, right: JsonValue) -> bool:
    """Equality of JSON values: 1 is 1.0, but true is not 1."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    return _alike(left, right) and left == right


def _alike(left: JsonValue, right: JsonValue) -> bool:
    return type(left) is type(right) or (is_number(left) and is_number(right))


def items_of(fact: str, value: JsonValue) -> list[JsonValue] | None:
    """None for a single value. An engine's kernels for one role are one text."""
    if isinstance(value, str) and fact.startswith(KERNELS):
        return [*re.split(", | > ", value)]
    return value if isinstance(value, list) else None


def _meets(left: JsonValue | Fraction, sign: str, right: JsonValue | Fraction) -> bool:
    """Values of unlike types meet no comparison, not even `!=`."""
    if isinstance(left, Fraction) or isinstance(right, Fraction):
        one, other = exact(left), exact(right)
        if one is None or other is None:
            return False
        return _ORDERINGS[sign](one, other) if sign in _ORDERINGS else (one == other) == (sign == "==")
    if sign in _ORDERINGS:
        return is_number(left) and is_number(right) and _ORDERINGS[sign](left, right)
    return _alike(left, right) and same(left, right) == (sign == "==")


class Limit(NamedTuple):
    """A comparison of one fact with a value."""

    text: str
    fact: str
    operator: str
    value: JsonValue

    def holds(self, value: JsonValue) -> bool:
        if self.operator in MEMBERSHIP:
            items = items_of(self.fact, value)
            return items is not None and (self.value in items) == (self.operator == "has")
        return _meets(value, self.operator, self.value)


@dataclass(frozen=True)
class Comparison:
    text: str
    left: Expression
    """It is never a constant."""
    operator: str
    right: Expression

    @classmethod
    def parse(cls, text: str) -> "Comparison":
        """Raises ValueError."""
        parts = _SIGN.split(text, maxsplit=1)
        if len(parts) != 3 or not parts[0].strip() or not parts[2].strip():
            raise ValueError(f"{quoted(text)} is not FACT OP VALUE or FACT OP FACT, with OP one of == != < <= > >=")
        left, sign, right = Expression.parse(parts[0]), parts[1], Expression.parse(parts[2])
        if sign in MEMBERSHIP and (not left.fact or right.facts):
            raise ValueError(f"{quoted(text)} is not FACT {sign} 'TEXT'")
        if not left.facts and not right.facts and _DOTTED_DIGITS.fullmatch(left.text):
            left = Expression(left.text, left.text)  # a source and its fact may both be named by digits
        if not left.facts:
            left, sign, right = right, TURNED[sign], left
        if not left.facts:
            raise ValueError(f"{quoted(text)} is not FACT OP VALUE: it names no fact")
        if not right.facts and not is_number(right.constant) and (sign in _ORDERINGS or left.is_arithmetic):
            raise ValueError(f"{sign} compares numbers here, and {right.text} is not one")
        return cls(text, left, sign, right)

    @cached_property
    def facts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.left.facts, *self.right.facts)))

    @property
    def limit(self) -> Limit | None:
        is_limit = self.left.fact and not self.right.facts
        return Limit(self.text, self.left.fact or "", self.operator, self.right.constant) if is_limit else None

    @property
    def is_arithmetic(self) -> bool:
        return self.left.is_arithmetic or self.right.is_arithmetic

    @property
    def is_plain(self) -> bool:
        """Whether it is written as `FACT OP VALUE` or `FACT OP FACT`."""
        left, _, right = map(str.strip, _SIGN.split(self.text, maxsplit=1))
        return left == self.left.fact and is_plain(right) and self.operator not in MEMBERSHIP

    @property
    def is_ordering(self) -> bool:
        return self.operator in _ORDERINGS

    def holds(self, values: Values) -> bool | None:
        """None where it divides by zero."""
        if self.operator in MEMBERSHIP and (limit := self.limit):
            return limit.holds(values(limit.fact))
        try:
            return _meets(self.left.value(values), self.operator, self.right.value(values))
        except ArithmeticError:
            return None
