"""What a comparison with a baseline came to, in words."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from statistics import median
from typing import Any

from pydantic import JsonValue

from ledger import statistics
from ledger.plan.differences import clipped
from ledger.plan.expression import exact
from ledger.rounding import figure, rounded
from ledger.state.run import Observed
from ledger.wording import count, spell
from projections.judge.measurements import Sample
from projections.judge.versus import Versus


def in_words(versus: Versus, disclose: Callable[[Observed, JsonValue], JsonValue]) -> str:
    return f"{versus.comparison.text.strip()}: {'; '.join(_parts(versus, disclose))}"


def ratios(versus: Versus) -> list[str]:
    """The ratio and then its bounds, if any, each on the right side of the gate's limit."""
    limits = _limits(versus)
    return (
        [rounded(each, against=limits) for each in (versus.ratio.median, *(versus.bounds or ()))]
        if versus.ratio
        else []
    )


def _limits(versus: Versus) -> list[Fraction]:
    return turning_ratio(versus, median(versus.theirs.numbers() or ())) if versus.ratio else []


def turning_ratio(versus: Versus, theirs: Fraction) -> list[Fraction]:
    """Given the baseline's figure: 1.05 for `x <= 1.05 * baseline.x`, 0.5 for `baseline.x / x >= 2`, or none."""

    def gap(ratio: Fraction) -> Fraction:
        values: dict[str, Any] = dict.fromkeys(versus.comparison.facts, theirs) | {versus.own.facts[0]: ratio * theirs}
        left, right = (exact(side.value(values.get)) for side in (versus.comparison.left, versus.comparison.right))
        return (left or Fraction()) - (right or Fraction())

    for power in (1, -1):  # the gap is a straight line in the ratio, or in its inverse
        with suppress(ArithmeticError):
            at_one = gap(Fraction(1))
            root = (1 - at_one / (gap(Fraction(2) ** power) - at_one)) ** power
            if gap(root) == 0:
                return [root]
    return []


def _parts(versus: Versus, disclose: Callable[[Observed, JsonValue], JsonValue]) -> Iterator[str]:
    def said(sample: Sample, other: Sample, power: int) -> str:
        if numbers := sample.numbers():
            middle, others = median(numbers), [median(each) for each in [other.numbers()] if each]
            others += [each * limit**power for each in others for limit in _limits(versus) if limit]
            return figure(middle, sample.facts[0], (each for each in others if each != middle))
        seen = (view.fact(sample.facts[0]) for view in sample.counted)
        return " and ".join(dict.fromkeys(clipped(spell(disclose(each, None))) for each in seen if each))

    own, theirs, ratio, is_ordering = versus.own, versus.theirs, versus.ratio, versus.comparison.is_ordering
    if len(own.facts) == len(theirs.facts) == 1:
        figures = f"{said(own, theirs, 1)} against the baseline's {said(theirs, own, -1)}"
        if ratio and is_ordering:
            middle, *bounds = ratios(versus)
            figures += f", a ratio of {middle}" + (f" with bounds {' to '.join(bounds)}" if bounds else "")
        yield figures
    runs = f"{count(len(own.counted), 'run')} against {len(theirs.counted):,}"
    if versus.bounds or len(versus.pairs) == 1:
        yield runs
    else:
        yield f"met by {versus.pairs.count(True):,} of {len(versus.pairs):,} pairs of runs"
    if is_ordering and not versus.is_bounded:
        yield f"noise is unknown, as the gate plans fewer than {statistics.RUNS_FOR_A_BOUND} runs"
    if own.starts(theirs) < own.starts() + theirs.starts():
        yield "one start's log was collected for both sides, so nothing shows that they were two setups"
    elif versus.bounds and any(each.starts() < len(each.counted) for each in (own, theirs)):
        yield "some of these runs are of one start, so the bounds miss the noise between starts"
    if versus.has_more_than_planned:
        yield _more_than_planned(versus)


def _more_than_planned(versus: Versus) -> str:
    own, theirs = (
        f"{made:,}" + (f" ({retracted:,} retracted)" if retracted else "")
        for made, retracted in zip(versus.made, versus.retracted, strict=True)
    )
    text = (
        f"more runs were made than the {versus.planned:,} planned: {own} of this candidate and {theirs} of the baseline"
    )
    if any(versus.retracted):
        text += "; the others count in place of the retracted runs, so check the reasons for retracting them"
    # Where every pair must meet it, more runs only make it harder.
    if versus.is_bounded and max(len(versus.own.counted), len(versus.theirs.counted)) > versus.planned:
        text += "; the extra runs count, but retrying until it passes is not a test"
    return text
