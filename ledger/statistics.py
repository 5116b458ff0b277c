"""Exact one-sided tests at 95%, with three outcomes. They use only integers, so every machine gets the same answer."""

from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from math import comb
from typing import Literal, NamedTuple

RISK = Fraction(1, 20)
RUNS_FOR_A_BOUND = 3
"""On each side of a ratio."""

Outcome = Literal["met", "missed", "undecided"]

_GRID = 10**9
_WHOLE_TERMS_UP_TO = 100  # trials; with more, the binomial's terms are kept to `_BITS`
_BITS = 256


class Thresholds(NamedTuple):
    """For a number of trials that was fixed beforehand. Any count of misses between the two is undecided."""

    met_up_to: int
    """-1 where the trials are too few ever to show the share."""
    missed_from: int

    def outcome(self, misses: int) -> Outcome:
        return "met" if misses <= self.met_up_to else "missed" if misses >= self.missed_from else "undecided"


def as_written(number: float) -> Fraction:
    """0.95 is 19/20, and not the double nearest to that."""
    return Fraction(repr(number))


@lru_cache(maxsize=256)
def thresholds(trials: int, share: Fraction, risk: Fraction = RISK) -> Thresholds:
    """The binomial test of "at least `share` of all trials succeed", for a share between 0 and 1."""
    first, weights = _binomial(trials, 1 - share)
    rare = sum(weights) * risk.numerator // risk.denominator
    low, high = (sum(tail <= rare for tail in accumulate(end)) for end in (weights, reversed(weights)))
    return Thresholds(first + low - 1, first + len(weights) - high)


def trials_needed(share: Fraction, misses: int = 0, risk: Fraction = RISK) -> int:
    """The fewest that show the share in spite of so many misses."""

    def are_enough(trials: int) -> bool:
        return thresholds(trials, share, risk).met_up_to >= misses

    most = 1
    while not are_enough(most):
        most *= 2
    return bisect_left(range(most), True, key=are_enough)


def rate_bounds(passed: int, trials: int) -> tuple[Fraction, Fraction]:
    """Clopper and Pearson's, each one-sided, and rounded outwards to nine decimals."""
    return _lower_bound(passed, trials), 1 - _lower_bound(trials - passed, trials)


def ratio_bounds(baseline: Sequence[Fraction], candidate: Sequence[Fraction]) -> tuple[Fraction, Fraction] | None:
    """Hodges and Lehmann's, on the factor between two sets of positive values. None where they are too few."""
    dropped = pairs_allowed(len(baseline), len(candidate))
    ratios = sorted(value / base for base in baseline for value in candidate)
    return (ratios[dropped], ratios[-1 - dropped]) if dropped >= 0 else None


@lru_cache(maxsize=256)
def pairs_allowed(one: int, other: int) -> int:
    """Of all pairs from two sets of runs, how many may lie past a bound: Mann and Whitney's critical value, or -1."""
    orders = _mann_whitney(min(one, other), max(one, other))
    rare = RISK * sum(orders)
    return sum(tail <= rare for tail in accumulate(orders)) - 1


def nearest_rank(percent: int | Fraction, count: int) -> int:
    """The index of a percentile among so many sorted values."""
    return max(1, -(-percent * count // 100)) - 1


def _lower_bound(passed: int, trials: int) -> Fraction:
    """The highest share that the test would call met."""

    def is_too_high(step: int) -> bool:
        return thresholds(trials, Fraction(step, _GRID)).met_up_to < trials - passed

    return Fraction(bisect_left(range(1, _GRID), True, key=is_too_high), _GRID)


def _binomial(trials: int, chance: Fraction) -> tuple[int, list[int]]:
    """The least count that has any weight, and from there on the weights. They are worked outwards from the mode."""
    hit, other = chance.numerator, chance.denominator - chance.numerator
    mode = int((trials + 1) * chance)
    peak = comb(trials, mode) * hit**mode * other ** (trials - mode) if trials <= _WHOLE_TERMS_UP_TO else 2**_BITS
    above, below = [peak], [peak]
    for count in range(mode, trials):
        if not (weight := above[-1] * (trials - count) * hit // ((count + 1) * other)):
            break
        above.append(weight)
    for count in range(mode, 0, -1):
        if not (weight := below[-1] * count * other // ((trials - count + 1) * hit)):
            break
        below.append(weight)
    return mode - len(below) + 1, below[:0:-1] + above


def _mann_whitney(one: int, other: int) -> list[int]:
    """For each value of U, how many orders of the two samples give it: the Gaussian binomial's coefficients."""
    orders = [1] + [0] * (one * other)
    for step in range(1, one + 1):
        for at in range(len(orders) - 1, other + step - 1, -1):
            orders[at] -= orders[at - other - step]
        for at in range(step, len(orders)):
            orders[at] += orders[at - step]
    return orders
