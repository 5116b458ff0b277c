"""Measured figures as people read them: rounded, and with their units."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

Number = float | Fraction

_UNITS = {
    "tokens?_per_s(ec)?|output_throughput|token_throughput": "tok/s",
    "(requests|goodput)_per_s(ec)?|request_(throughput|goodput|rate)": "req/s",
    "per_s(ec)?": "per s",
    "joules_per_token": "J/tok",
    "per_[a-z]+": "",
    "ms": "ms",
    "s|seconds": "s",
    "w": "W",
    "pct|percent": "%",
    "temperature_c": "°C",
    "bytes": "bytes",
    "mib": "MiB",
    "gib": "GiB",
}
"""By how a fact's name ends. The first that fits is taken."""
_STATISTIC = r"[._](min|max|mean|avg|median|range|at_least|at_most|p[0-9_]+)"
_STEADY = ("", "MiB", "GiB")
"""Figures in these units get four digits. Times and rates vary from run to run, and get three."""


@lru_cache(maxsize=4096)
def unit_of(name: str) -> str:
    """`ms` for `load.c4.ttft_ms.p95`. Empty where the name states none, and for arithmetic on facts."""
    endings = (unit for end, unit in _UNITS.items() if re.fullmatch(rf"[\w.-]*[._]({end})({_STATISTIC})*", f".{name}"))
    return next(endings, "")


def figure(value: Number | None, name: str = "", against: Iterable[Number] = ()) -> str:
    """`2,169 ms`: the value as `rounded` gives it, with the unit of the fact `name`."""
    text, unit = rounded(value, name, against), unit_of(name)
    return text + unit if unit in ("", "%") else f"{text} {unit}"


def rounded(value: Number | None, name: str = "", against: Iterable[Number] = ()) -> str:
    """Three or four digits, or all those before the point, and more until it keeps its order with each of `against`.

    The order holds whether they are printed exactly or rounded against this value. So 500.04 against 500 is `500.04`,
    and a value against itself is exact. A share that is short of the whole never reads as the whole.
    """
    if value is None or (exact := _as_written(value)) is None:
        return "?"
    if isinstance(value, int):
        return f"{value:,}"
    unit = unit_of(name)
    against = [value] if name.startswith("requested.") else against  # a server's argument was not measured
    wholes = [whole for of, whole in (("", 1), ("%", 100)) if unit == of and exact < whole]
    others = sorted({each for each in map(_as_written, (*against, *wholes)) if each is not None})
    at = bisect_left(others, exact)
    others = others[max(at - 1, 0) : at + 2]  # only its neighbours can be confused with it
    digits = 4 if unit in _STEADY else 3
    while not all(_keeps_order(exact, other, digits) for other in others):
        digits += 1
    shown = _to_digits(exact, digits)
    return f"{shown:,f}" if -7 < shown.adjusted() < 15 else f"{shown:e}"


def among(values: Sequence[Number | None], name: str = "", limits: Sequence[Number] = ()) -> list[str]:
    """Figures that stand side by side. Those that differ read differently, and an absent one is `-`."""
    known = sorted({value for value in values if value is not None})
    near = {value: [*known[max(at - 1, 0) : at], *known[at + 1 : at + 2]] for at, value in enumerate(known)}
    return ["-" if value is None else figure(value, name, [*limits, *near[value]]) for value in values]


@lru_cache(maxsize=4096, typed=True)
def _as_written(value: Number) -> Fraction | None:
    if isinstance(value, float):
        return Fraction(repr(value)) if math.isfinite(value) else None
    return Fraction(value)


def _to_digits(value: Fraction, digits: int) -> Decimal:
    context = Context(prec=max(digits, len(str(int(abs(value)))) if abs(value) < 10**15 else 0))
    return context.divide(value.numerator, value.denominator).normalize(context)


def _keeps_order(one: Fraction, other: Fraction, digits: int) -> bool:
    ones, others = ((each, Fraction(_to_digits(each, digits))) for each in (one, other))
    if one == other:  # a third has no last digit
        return ones[1] == one or 10 ** one.denominator.bit_length() % one.denominator != 0
    return max(ones) < min(others) or min(ones) > max(others)
