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
    parsed = Comparison.parse(text).limit
    assert (parsed.fact, parsed.value, type(parsed.value)) == ("a.b", value, type(value))


@pytest.mark.parametrize(
    "text",
    ["a.b = 1", "a.b >= 131,072", "a.b >= 128K", "a.b == ready", "a.b < 'x'", "a.b >= 1 and a.c >= 2", "1 < 2", ""],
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
    assert [comparison.holds({"a.b": left}.get) for left in (9.999, 10.0, 11)] == [below, equal, above]


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("a.b >= a.c - 1", True),
        ("a.b > a.c - 1", False),
        ("a.b + 1 == a.c", True),
        ("2 + 3 * a.b == 32", True),
        ("(2 + 3) * a.b == 50", True),
        ("a.c - a.b - 1 == 0", True),
        ("a.b / 5 / 2 == 1", True),
        ("-a.b < -9", True),
        ("11 > a.b", True),
        ("a.b*1e+1>=1e2", True),
        ("a.tenth * 3 == 0.3", True),
        ("a.b >= 0.07 * 100 + 3", True),
        ("my-bench.acc.strict-match * 2 == 1", True),
        ("a.b / (a.c - 11) > 0", None),
        ("a.text + 1 != 2", False),
        ("a.flag + 1 == 2", False),
    ],
)
def test_arithmetic_is_exact(text, holds):
    facts = {"a.b": 10, "a.c": 11, "a.tenth": 0.1, "my-bench.acc.strict-match": 0.5, "a.text": "1", "a.flag": True}
    assert Comparison.parse(text).holds(facts.get) is holds


def test_arithmetic_on_numbers_alone_is_a_limit():
    assert Comparison.parse("128 * 1024 <= a.b").limit[1:] == ("a.b", ">=", 131072)


@pytest.mark.parametrize(
    "side",
    [
        "__import__('os').system('true')",
        "a.c.real()",
        "a.c(1)",
        "a.c ** 9",
        "a.c // 2",
        "a.c % 2",
        "[a.c][0]",
        "(lambda: 1)()",
        "a.c if a.c else 1",
        "x0 + 1",
        "()",
        "(*a.c)",
        "a.c + 'x'",
        "a.c + true",
        "a.c 1",
        "1 / (2 - 2)",
        "5-3",
        "a.c + \0",
        "*".join(["1e99"] * 9),
        "(" * 49 + "1",
    ],
)
def test_nothing_but_arithmetic_is_taken(side):
    with pytest.raises(ValueError, match=r"is not a value|by zero|too large"):
        Comparison.parse(f"a.b > {side}")


@pytest.mark.parametrize(
    "side", ["(" * 60 + "1" + ")" * 60, "(" * 100_000 + "1" + ")" * 100_000, "-" * 900 + "1", "1 + " * 100_000 + "1"]
)
def test_a_long_or_deep_expression_is_refused_before_it_is_parsed(side, monkeypatch):
    monkeypatch.setattr("ledger.plan.expression.ast", None)
    with pytest.raises(ValueError, match="the limit of") as refusal:
        Comparison.parse(f"a.b > {side}")
    assert len(str(refusal.value)) < 200
