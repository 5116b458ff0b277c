"""What makes a large result quick to read gives what the plain way gives."""

import hashlib
import json
import math
import random
import struct
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from collectors.parsers.results import abridged, json_text, json_values
from collectors.parsers.results.load_tools.distribution import at_ranks
from collectors.parsers.results.load_tools.level import are_amounts, is_amount
from ledger.errors import InputError

NUMBERS = st.floats() | st.integers() | st.sampled_from([2**53 - 1, 2**53, 2.0**53, 10**400, -0.0, 1e-4, 1e15, 1e16])
SCALARS = st.none() | st.booleans() | NUMBERS | st.sampled_from(["", 'a, "b"', "é🙂", "\ud800"])
VALUES = st.recursive(
    SCALARS | st.lists(st.floats(), max_size=12),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from("abé\ud800🙂"), inner, max_size=4),
    max_leaves=10,
)
TOKENS = (
    *("0", "-0", "-0.0", "1E400", "-1e-400", "0.1e+2", "2.4703282292062328e-324", "9007199254740993.0", "1" * 30),
    *("1" * 4301, "1" * 4301 + ".0", "01", "1.", ".5", "+1", "1e", "-", "NaN", "-NaN", "nan", "Infinity", "-Infinity"),
    *("true", "True", "null", '"a"', r'"\u0061"', r'"\ud83d\ude42"', r'"\ud83d"', r'"\ude42a"', r'"\u0000\/"'),
    *(r'"\x41"', r'"\u12"', '"\t"', '"\x7f\u2028é"', '"NaN"', "'a'", "", "1,", "\f1", "\xa01", "\ufeff1", "\r\n\t 1"),
    *("[" * 99 + "]" * 99, "[" * 100 + "]" * 100, "[" * 300 + "]" * 300, "1 1", "//\n1", '{"a":1,"a":1}'),
)


def loaded(content):
    try:
        return repr(json_values.load(content, "keep one"))
    except InputError as error:
        return type(error), str(error)


def assert_both_decoders_agree(content):
    quickly = loaded(content)
    with mock.patch.object(json_values, "load_flawless", side_effect=ValueError):
        assert quickly == loaded(content)


@pytest.mark.parametrize("around", ["%s", "[%s]", '{"a":%s}', '{"a":1,%s:2}'])
def test_both_decoders_agree_on_odd_spellings(around):
    for token in TOKENS:
        assert_both_decoders_agree(around % token)


@given(VALUES, st.booleans(), st.integers(0, 60), st.sampled_from(["", "", "", *'[]{}",:\\e-.0 ']))
def test_both_decoders_agree_on_any_document_with_a_stray_character(value, is_ascii, at, stray):
    content = json.dumps(value, ensure_ascii=is_ascii)
    assert_both_decoders_agree(content[:at] + stray + content[at:])


def test_arrays_that_hold_nan_are_equal_as_python_decodes_them():
    one, other = json_values.load("[[NaN], [NaN]]", "")
    assert one == other


@given(VALUES, st.sampled_from([2, 1000]))
@example([[0.5] * 20, [], [1, 2.5] * 10], 1000)
def test_the_fingerprint_is_that_of_the_whole_text(value, at_once):
    whole = json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)
    with mock.patch.object(json_text, "_AT_ONCE", at_once):
        assert json_values.fingerprint(value) == hashlib.sha256(whole.encode()).hexdigest()


def test_floats_are_written_and_read_with_pythons_digits():
    """Also where two spellings are as near, and at the powers of two, whose neighbours are unevenly far."""
    chance = random.Random(1)
    numbers = [*struct.unpack("5000d", chance.randbytes(40_000)), *(2.0**power for power in range(-20, 60))]
    numbers += [math.ldexp(chance.getrandbits(chance.randint(1, 53)), -chance.randint(0, 66)) for _ in range(20_000)]
    numbers += [2.0**49 + quarters / 4 for quarters in range(100)]
    numbers = list(filter(math.isfinite, numbers))
    written = "".join(json_text.pieces(numbers, json.dumps))
    assert written.split() == json.dumps(numbers).split()
    assert json_values.load_flawless(written.encode()) == numbers


@given(st.dictionaries(st.tuples(st.sampled_from("abcd")), VALUES, min_size=1))
@example({("b",): [1, 2], ("a",): [1000], ("c",): [0.25]})
def test_the_largest_value_is_the_first_with_the_longest_text(values):
    assert abridged._largest(values) == max(sorted(values), key=lambda location: len(json.dumps(values[location])))


@given(st.lists(SCALARS, max_size=3) | st.lists(st.floats(0, 9) | NUMBERS, max_size=4))
@example([1.0, math.nan, 2.0])
@example([math.nan, 10**400])
def test_amounts_are_checked_together_as_one_by_one(values):
    assert are_amounts(values) == all(map(is_amount, values))


SPREADS = {
    "random": lambda at, chance: chance.random(),
    "rounded": lambda at, chance: chance.choice((0, 1, 1.0, 2.5)),
    "rising": lambda at, chance: at,
    "low where sampled": lambda at, chance: chance.random() + bool(at % 64),
    "high where sampled": lambda at, chance: chance.random() - bool(at % 64),
}


@given(st.sampled_from([*SPREADS]), st.sampled_from([1, 65, 5000]), st.lists(st.floats(0, 1), max_size=20))
def test_ranks_are_those_of_the_sorted_values(spread, count, shares):
    chance = random.Random(1)
    values = [SPREADS[spread](at, chance) for at in range(count)]
    ranks, ordered = {round(share * (count - 1)) for share in shares}, sorted(values)
    assert repr(at_ranks(values, ranks)) == repr({rank: ordered[rank] for rank in sorted(ranks)})
