"""One side of a comparison, or an objective: a value, a fact, or exact arithmetic on numbers and facts."""

import ast
import json
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeGuard

from pydantic import JsonValue

from ledger import limits
from ledger.statistics import as_written

Values = Callable[[str], JsonValue]
"""A run's facts by name, with None for one that it lacks."""

_FACT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*\.[A-Za-z0-9._-]+")
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(?:_[0-9]{3}){0,9}(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
_TEXT = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_WORDS: dict[str, JsonValue] = {"true": True, "false": False}
_OPERAND = re.compile(r"[0-9.]+[eE]\+[0-9]+|[^\s()*/+-][^\s()*/+]*")
_OPERATIONS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class _Constant(NamedTuple):
    value: JsonValue


class _Operation(NamedTuple):
    apply: Callable[[Fraction, Fraction], Fraction]
    left: "_Node"
    right: "_Node"


_Node = str | _Constant | _Operation


def is_number(value: object) -> TypeGuard[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_json(value: JsonValue | Fraction) -> JsonValue:
    """None for a number that no float can hold."""
    if not isinstance(value, Fraction):
        return value
    if value.denominator == 1 and abs(value) < 2**53:
        return int(value)
    return float(value) if abs(value) < 10**308 else None


@dataclass(frozen=True)
class Expression:
    text: str
    _root: _Node

    @classmethod
    def parse(cls, text: str) -> "Expression":
        """Raises ValueError. Arithmetic on numbers alone becomes its result."""
        text = text.strip()
        if (plain := _leaf(text)) is not None:
            return cls(text, plain)
        whole = cls(" ".join(text.split()), _arithmetic(text))
        if whole.facts:
            return whole
        try:
            if (result := as_json(whole.value(lambda name: None))) is None:
                raise ValueError(f"{quoted(text)} is too large a number")
        except ZeroDivisionError:
            raise ValueError(f"{quoted(text)} divides by zero") from None
        return cls(whole.text, _Constant(result))

    @cached_property
    def facts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_names(self._root)))

    @property
    def fact(self) -> str | None:
        """Where it is one fact and no more."""
        return self._root if isinstance(self._root, str) else None

    @property
    def constant(self) -> JsonValue:
        return self._root.value if isinstance(self._root, _Constant) else None

    @property
    def is_arithmetic(self) -> bool:
        return isinstance(self._root, _Operation)

    def value(self, values: Values) -> JsonValue | Fraction:
        """Arithmetic gives a Fraction, or None on what is no number. Raises ArithmeticError where it has no result."""
        return _value(self._root, values)


def exact(value: JsonValue | Fraction) -> Fraction | None:
    """Raises OverflowError for the end of a range that has none."""
    if isinstance(value, float) and math.isinf(value):
        raise OverflowError
    return value if isinstance(value, Fraction) else as_written(value) if is_number(value) else None


def is_plain(text: str) -> bool:
    return _leaf(text) is not None


def quoted(text: str) -> str:
    return json.dumps(text if len(text) <= 120 else f"{text[:100]}...", ensure_ascii=False)


def _leaf(word: str) -> _Node | None:
    if number := _NUMBER.fullmatch(word):
        return _Constant(float(word) if number[1] or number[2] else int(word))
    if text := _TEXT.fullmatch(word):
        return _Constant(text[1] or text[2] or "")
    if word.lower() in _WORDS:
        return _Constant(_WORDS[word.lower()])
    return word if _FACT.fullmatch(word) else None


def _arithmetic(text: str) -> _Node:
    """Python's parser sees only signs, brackets and names of our making, and nothing of what it gives is run."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise ValueError(f"{quoted(text)} is longer than the limit of {limits.EXPRESSION_CHARACTERS:,} characters")
    if sum(map(text.count, "(+-*/")) > limits.EXPRESSION_SIGNS:
        raise ValueError(f"{quoted(text)} has more than the limit of {limits.EXPRESSION_SIGNS} signs and brackets")
    leaves: dict[str, _Node] = {}
    unreadable = ValueError(
        f"{quoted(text)} is not a value or a fact, nor arithmetic on them: write a number without commas or units, "
        "true, false, text in quotes, or numbers and facts with + - * / and brackets, with spaces around a minus"
    )

    def named(operand: re.Match[str]) -> str:
        leaf = _leaf(operand[0])
        if leaf is None or (isinstance(leaf, _Constant) and not is_number(leaf.value)):
            raise unreadable
        leaves[name := f"x{len(leaves)}"] = leaf
        return f" {name} "

    def node(tree: ast.expr) -> _Node:
        match tree:
            case ast.Name():
                return leaves[tree.id]
            case ast.UnaryOp(op=ast.USub()):
                return _Operation(operator.sub, _Constant(0), node(tree.operand))
            case ast.BinOp() if type(tree.op) in _OPERATIONS:
                return _Operation(_OPERATIONS[type(tree.op)], node(tree.left), node(tree.right))
        raise unreadable

    try:
        return node(ast.parse(" ".join(_OPERAND.sub(named, text).split()), mode="eval").body)
    except SyntaxError:
        raise unreadable from None


def _names(node: _Node) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, _Operation):
        yield from (*_names(node.left), *_names(node.right))


def _value(node: _Node, values: Values) -> JsonValue | Fraction:
    if isinstance(node, _Operation):
        left, right = exact(_value(node.left, values)), exact(_value(node.right, values))
        return None if left is None or right is None else node.apply(left, right)
    return values(node) if isinstance(node, str) else node.value
