"""Figures as people read them."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.rounding import figure, rounded, unit_of


@pytest.mark.parametrize(
    ("value", "name", "against", "shown"),
    [
        (2169.1196215, "bench.p99_ttft_ms", [500], "2,169 ms"),
        (45.678, "load.c4.tpot_ms.p95", [], "45.7 ms"),
        (500.04, "bench.p99_ttft_ms", [], "500 ms"),
        (500.04, "bench.p99_ttft_ms", [500], "500.04 ms"),
        (499.9996, "bench.p99_ttft_ms", [500], "499.9996 ms"),
        (500.0, "bench.p99_ttft_ms", [500], "500 ms"),
        (1234.56, "bench.p99_ttft_ms", [1234.56], "1,234.56 ms"),
        (1234567.89, "bench.output_throughput", [], "1,234,568 tok/s"),
        (123456789, "engine.kv_cache_tokens", [], "123,456,789"),
        (79.25, "engine.gpu_memory_gib", [], "79.25 GiB"),
        (0.812345, "eval.arc_easy.acc", [], "0.8123"),
        (0.99996, "smoke.pass_rate", [], "0.99996"),
        (99.96, "gpu.utilization_pct.max", [], "99.96%"),
        (-0.000123456, "", [], "-0.0001235"),
        (1.23456e-9, "", [], "1.235e-9"),
        (1.23456e300, "", [], "1.235e+300"),
        (0.0, "gpu.power_w.max", [], "0 W"),
        (Fraction(1, 3), "", [Fraction(1, 3)], "0.3333"),
        (Fraction(1, 3), "", [0.3333], "0.33333"),
        (float("inf"), "", [], "?"),
        (1.5, "", [float("inf"), float("nan")], "1.5"),
        (None, "", [], "?"),
    ],
)
def test_a_figure_has_its_unit_and_the_digits_that_its_comparison_needs(value, name, against, shown):
    assert figure(value, name, against) == shown


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("baseline.bench.mean_ttft_ms", "ms"),
        ("mine.ttft_ms_p99", "ms"),
        ("gpu.workload.free_mib.min", "MiB"),
        ("fit.kv_cache_gib.range", "GiB"),
        ("gpu.max_gap_s", "s"),
        ("gpu.temperature_c.max", "°C"),
        ("load.capacity.output_tokens_per_s", "tok/s"),
        ("load.r0_5.goodput_per_s", "req/s"),
        ("bench.request_throughput", "req/s"),
        ("mine.images_per_s", "per s"),
        ("load.c4.joules_per_token", "J/tok"),
        ("mine.tokens_per_ms", ""),
        ("mine.tokens_per_w", ""),
        ("bench.p99_ttft_ms.lost_requests", ""),
        ("eval.belebele_ms.acc", ""),
        ("engine.kv_cache_tokens", ""),
        ("gpu.samples", ""),
        ("bench.p99_ttft_ms / bench.mean_ttft_ms", ""),
        ("2*bench.mean_ttft_ms", ""),
        ("", ""),
    ],
)
def test_a_unit_comes_from_the_end_of_a_name(name, unit):
    assert unit_of(name) == unit


@st.composite
def neighbours(draw):
    """Three numbers, most often so close that rounding would make them one."""
    first = draw(st.floats(-1e300, 1e300, allow_subnormal=False) | st.integers(-(10**6), 10**6))
    steps = st.builds(lambda times, power: times * 10.0**-power, st.integers(-9, 9), st.integers(1, 17))
    return draw(st.permutations([first, first * (1 + draw(steps)), first * (1 + draw(steps))]))


def read(text):
    return Fraction(text.replace(",", ""))


def order(one, other):
    return (one > other) - (one < other)


@given(neighbours(), st.sampled_from(["", "ttft_ms", "cpu_percent"]))
def test_no_rounding_changes_how_two_numbers_compare(numbers, name):
    value, other, third = numbers
    exact = read(rounded(other, name, [other]))
    assert exact == Fraction(repr(other))
    expected = order(Fraction(repr(value)), exact)
    for shown in (rounded(value, name, [other]), rounded(value, name, [other, third])):
        assert order(read(shown), exact) == expected
        assert order(read(shown), read(rounded(other, name, [value]))) == expected
        assert abs(read(shown) - Fraction(value)) <= abs(Fraction(value)) / 199
