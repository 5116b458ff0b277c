import pytest

from ledger.plan.comparison import Comparison


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a.b>=131_072", 131072),
        (" a.b == -1.5e3 ", -1500.0),
        ("a.b == 'it is \"so\"'", 'it is "so"'),
        ('a.b != ""', ""),
        ("a.b == True", True),
    ],
)
def test_values(text, value):
    parsed = Comparison.parse(text)
    assert (parsed.fact, parsed.value, type(parsed.value)) == ("a.b", value, type(value))


@pytest.mark.parametrize(
    "text",
    ["a.b = 1", "a.b >= 131,072", "a.b >= 128K", "a.b == ready", "a.b < 'x'", "a.b >= 1 and a.c >= 2", "1 < a.b", ""],
)
def test_what_is_no_comparison_is_refused(text):
    with pytest.raises(ValueError, match=r"is not|compares numbers"):
        Comparison.parse(text)


@pytest.mark.parametrize(
    ("sign", "below", "equal", "above"),
    [("<", 1, 0, 0), ("<=", 1, 1, 0), (">", 0, 0, 1), (">=", 0, 1, 1), ("==", 0, 1, 0), ("!=", 1, 0, 1)],
)
def test_each_operator_at_its_boundary(sign, below, equal, above):
    comparison = Comparison.parse(f"a.b {sign} 10")
    assert [comparison.holds(left, 10) for left in (9.999, 10.0, 11)] == [below, equal, above]
