"""How two values differ, in few words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.plan.differences import ROOM, edits

SCRIPT = "source /opt/env/bin/activate && " + "export A=1 && " * 10 + "exec vllm serve m --seed {} --port 8000"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (16, 64, [("16", "64")]),
        (1, "1", [("1", '"1"')]),
        (None, "fp8", [("", '"fp8"')]),
        (["a >= 1"], ["a >= 2"], [('["a >= 1"]', '["a >= 2"]')]),
        (["a >= 1", "b < 1"], ["a >= 2", "b < 1"], [('"a >= 1"', '"a >= 2"')]),
        (["serve", "--a", "1", "--b", "1"], ["serve", "--a", "1", "--b", "2"], [("--b 1", "--b 2")]),
        (
            ["serve", "--a=1", "--b"],
            ["serve", "--a=2", "--c", "x y"],
            [("--a=1", "--a=2"), ("--b", ""), ("", "--c 'x y'")],
        ),
        (["--a", "--b"], ["--b", "--a"], [("", "--b"), ("--b", "")]),
        (
            ["sh", "-c", SCRIPT.format(1)],
            ["sh", "-c", SCRIPT.format(2)],
            [("-c ...m --seed 1 --port 8000'", "-c ...m --seed 2 --port 8000'")],
        ),
        ([*range(100)], [*range(99)], [("99", "")]),
    ],
)
def test_only_what_changed_is_shown(before, after, expected):
    assert edits(before, after) == expected


WORDS = st.sampled_from(["--a", "--b=1", "1", "", " ", "x y", "it's", "x" * 300, "x" * 299 + "y", "y, " * 90])
TEXTS = st.lists(WORDS, max_size=6).map("".join)
VALUES = st.none() | st.integers() | TEXTS | st.lists(WORDS | TEXTS, min_size=1, max_size=12)


@given(VALUES, VALUES)
def test_every_change_shows_and_is_short(before, after):
    found = edits(before, after) if before != after else [("a", "b")]
    assert found
    for old, new in found:
        assert old != new
        assert len(old) + len(new) <= 3 * ROOM
