from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ledger.statistics import as_written, rate_bounds, ratio_bounds, thresholds, trials_needed

SHARES = st.integers(1, 9999).map(lambda step: Fraction(step, 10_000))
TRIALS = st.integers(1, 300) | st.integers(1, 100_000)


@pytest.mark.parametrize(
    ("share", "risk", "needed"),
    [
        (0.9, 0.05, [29, 46, 61, 103, 167]),
        (0.95, 0.05, [59, 93, 124, 208, 336]),
        (0.99, 0.05, [299, 473, 628, 1049, 1693]),
        (0.99, 0.01, [459, 662, 838, 1307, 2010]),
    ],
)
def test_the_fewest_trials_that_show_a_share(share, risk, needed):
    assert [trials_needed(as_written(share), misses, as_written(risk)) for misses in (0, 1, 2, 5, 10)] == needed


def test_the_three_outcomes():
    outcomes = [thresholds(1000, as_written(0.99)).outcome(misses) for misses in (4, 5, 15, 16)]
    assert outcomes == ["met", "undecided", "undecided", "missed"]


@pytest.mark.parametrize(
    ("share", "trials", "lower", "upper"),
    [(0.95, 58, 52, None), (0.95, 59, 53, 59), (0.95, 100, 91, 99), (0.95, 200, 185, 196), (0.99, 1000, 985, 996)],
)
def test_the_thresholds_are_the_ranks_that_bound_the_percentile(share, trials, lower, upper):
    met_up_to, missed_from = thresholds(trials, as_written(share))
    assert (trials - missed_from + 1, trials - met_up_to if met_up_to >= 0 else None) == (lower, upper)


def test_a_chance_of_exactly_one_in_twenty_decides():
    assert thresholds(1, as_written(0.95)).outcome(1) == "missed"
    assert thresholds(1, as_written(0.05)).outcome(0) == "met"


@pytest.mark.parametrize(
    ("passed", "trials", "lower", "upper"),
    [
        (3, 3, 0.368403, 1),
        (20, 20, 0.860892, 1),
        (59, 59, 0.950492, 1),
        (85, 100, 0.778463, 0.905206),
        (95, 100, 0.897747, 0.980094),
        (99, 100, 0.953440, 0.999487),
        (196, 200, 0.954820, 0.993140),
        (0, 10, 0, 0.258866),
    ],
)
def test_the_bounds_of_a_pass_rate(passed, trials, lower, upper):
    assert [round(float(bound), 6) for bound in rate_bounds(passed, trials)] == [lower, upper]


def test_cases_that_flipped_between_two_setups():
    """Of 500, 12 were lost and 3 gained, which has the chance 0.017578 if neither is better."""
    outcomes = [thresholds(15, Fraction(1, 2), as_written(risk)).outcome(12) for risk in (0.017578, 0.017579)]
    assert outcomes == ["undecided", "missed"]
    assert round(float(rate_bounds(12, 500)[1]), 6) == 0.038596


@pytest.mark.parametrize(
    ("baseline", "candidate", "bounds"),
    [
        ([100, 102, 98, 101, 99], [101, 103, 100, 102, 104], [1, 1.040404]),
        ([100, 102, 98, 101, 99], [103, 106, 101, 108, 104], [1.019608, 1.070707]),
        ([100, 102, 98, 101, 99], [110, 112, 108, 111, 109], [1.079208, 1.121212]),
        ([100, 102, 98], [101, 99, 102.5], [0.970588, 1.045918]),
        ([100, 102], [90, 91], None),
    ],
)
def test_the_bounds_of_a_ratio(baseline, candidate, bounds):
    found = ratio_bounds([*map(as_written, baseline)], [*map(as_written, candidate)])
    assert (found and [round(float(bound), 6) for bound in found]) == bounds


@pytest.mark.parametrize(("runs", "dropped"), [(3, 0), (4, 1), (5, 4), (6, 7), (8, 15), (10, 27)])
def test_how_many_ratios_are_dropped_from_each_end(runs, dropped):
    baseline = [Fraction(1, 2**at) for at in range(runs)]
    candidate = [Fraction(2 ** (runs * at)) for at in range(runs)]
    assert ratio_bounds(baseline, candidate) == (2**dropped, 2 ** (runs * runs - 1 - dropped))


@settings(max_examples=300)
@given(TRIALS, SHARES)
def test_the_thresholds_agree_with_scipy(trials, share):
    met_up_to, missed_from = thresholds(trials, share)
    misses = stats.binom(trials, float(1 - share))
    assert misses.cdf(met_up_to) - 1e-12 <= 0.05 < misses.cdf(met_up_to + 1) + 1e-12
    assert misses.sf(missed_from - 1) - 1e-12 <= 0.05 < misses.sf(missed_from - 2) + 1e-12


@given(TRIALS.flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials))))
def test_the_bounds_of_a_rate_agree_with_scipy_and_are_never_narrower(counts):
    passed, trials = counts
    lower, upper = rate_bounds(passed, trials)
    assert -1e-12 <= (stats.beta.ppf(0.05, passed, trials - passed + 1) if passed else 0) - lower < 2e-9
    assert -1e-12 <= upper - (stats.beta.ppf(0.95, passed + 1, trials - passed) if passed < trials else 1) < 2e-9


@given(st.lists(st.integers(900, 1100), min_size=2, max_size=20, unique=True), st.data())
def test_the_bounds_of_a_ratio_agree_with_scipy(values, data):
    cut = data.draw(st.integers(1, len(values) - 1))
    baseline, candidate, factor = values[:cut], values[cut:], Fraction(100_003, 100_000)
    bounds = ratio_bounds([*map(Fraction, baseline)], [*map(Fraction, candidate)])
    scaled = [float(value * factor) for value in baseline]
    less, greater = (
        stats.mannwhitneyu(candidate, scaled, alternative=side, method="exact").pvalue <= 0.05 + 1e-12
        for side in ("less", "greater")
    )
    assert (less, greater) == ((bounds[1] < factor, bounds[0] > factor) if bounds else (False, False))
