"""How the values that a path matches become one value."""

import decimal
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeGuard

from collectors.parsers.results.json_values import brief
from ledger.plan.comparison import is_number
from ledger.pointers import pointer_of
from ledger.statistics import nearest_rank

Location = tuple[str | int, ...]


class Match(NamedTuple):
    location: Location
    value: Any


class Aggregate(NamedTuple):
    value: Any
    grounds: Sequence[Location]


class AbsentError(Exception):
    """Why a fact cannot be given. It becomes a note."""


def is_finite(value: object) -> TypeGuard[int | float]:
    """A result file may hold NaN or Infinity, which no fact can."""
    return is_number(value) and abs(value) < math.inf


def take(how: str, matches: Sequence[Match]) -> Aggregate:
    """`matches` is not empty."""
    if how in _OF_ANY_VALUES:
        return _OF_ANY_VALUES[how](matches)
    for match in matches:
        if not is_finite(match.value):
            raise AbsentError(f"{_describe(match)}, and {how} needs every match to be a number")
    if how in ("sum", "mean"):
        total = _exact_sum(matches)
        return Aggregate(plain(total / len(matches) if how == "mean" else total), _locations(matches))
    if how in ("min", "max"):
        chosen = (min if how == "min" else max)(matches, key=_value)
    else:
        chosen = sorted(matches, key=_value)[nearest_rank(Fraction(decimal.Decimal(how[1:])), len(matches))]
    return Aggregate(chosen.value, [chosen.location])


def plain(number: Fraction) -> int | float:
    """An exact number as JSON holds it, rounded once."""
    if number.denominator == 1 and abs(number) < 2**53:
        return int(number)
    try:
        return float(number)
    except OverflowError:
        raise AbsentError("the result is too large for a JSON number") from None


def rounding_of(number: float) -> float:
    """How far the true figure may lie from one that is written with these digits."""
    return float(decimal.Decimal(5).scaleb(int(decimal.Decimal(repr(number)).as_tuple().exponent) - 1))


def agrees(stated: float, recomputed: float, off: float = 0) -> bool:
    """Allows for another order of summing, and for rounding that hardly changes the figure.

    `off` is how far the rounding of its operands may have moved `recomputed`.
    """
    is_rounding = abs(stated - recomputed) <= (rounding_of(stated) + off) * (1 + 1e-6)
    return math.isclose(stated, recomputed, rel_tol=2e-3 if is_rounding else 1e-9, abs_tol=1e-9)


def _one(matches: Sequence[Match]) -> Aggregate:
    if len(matches) > 1:
        raise AbsentError(
            f"the path has {len(matches)} matches; narrow it, or set take to count, min, max, sum, mean, all or pNN"
        )
    if matches[0].value is None:
        raise AbsentError(_describe(matches[0]))
    return Aggregate(matches[0].value, _locations(matches))


def _count(matches: Sequence[Match]) -> Aggregate:
    return Aggregate(len(matches), _locations(matches))


def _all(matches: Sequence[Match]) -> Aggregate:
    if false := [match for match in matches if match.value is False]:
        return Aggregate(False, _locations(false))
    for match in matches:
        if match.value is not True:
            raise AbsentError(f"{_describe(match)}, and all needs every match to be true or false")
    return Aggregate(True, _locations(matches))


_OF_ANY_VALUES: dict[str, Callable[[Sequence[Match]], Aggregate]] = {"one": _one, "count": _count, "all": _all}


def _exact_sum(matches: Sequence[Match]) -> Fraction:
    """Of the numbers as they are written, so that 0.1 and 0.2 make 0.3 in any order."""
    with decimal.localcontext(prec=decimal.MAX_PREC):
        return Fraction(sum(decimal.Decimal(repr(match.value)) for match in matches))


def _describe(match: Match) -> str:
    """Text is never quoted, because it may be a prompt or a response."""
    kinds: dict[type, str] = {str: "text", list: "an array", dict: "an object"}
    return f"the value at {brief(pointer_of(match.location))} is {kinds.get(type(match.value)) or brief(match.value)}"


def _value(match: Match) -> Any:
    return match.value


def _locations(matches: Sequence[Match]) -> list[Location]:
    return [match.location for match in matches]
