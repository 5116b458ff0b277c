import pytest

from ledger.events.excerpts import Row, clipped, lines_around, members_around
from ledger.events.facts import Citation, Fact

FACT = Fact(name="engine.dtype", value="bfloat16", citations=[Citation(line=1)])


def test_lines_have_their_neighbours_and_a_long_range_both_ends():
    assert lines_around(Citation(line=2)) == {1: False, 2: True, 3: False, 4: False}
    assert lines_around(Citation(line=5, last_line=90), context=1) == {4: False, 5: True, 6: True, 90: True}


def test_a_value_stands_between_its_neighbours():
    document = {"a/b": [10, 11, 12, 13]}
    assert members_around(document, "/a~1b/0", context=1) == [(["a/b", "0"], 10, True), (["a/b", "1"], 11, False)]
    assert members_around(document, "") == [([], document, True)]


@pytest.mark.parametrize("pointer", ["/absent", "/a/4", "/a/0/below", "no-slash"])
def test_a_pointer_to_nothing_is_a_lookup_error(pointer):
    with pytest.raises(LookupError):
        members_around({"a": [1]}, pointer)


@pytest.mark.parametrize("room", [120, 480, 520])
@pytest.mark.parametrize("before", [0, 159, 160, 1000, 3333])
def test_a_long_cited_row_keeps_the_part_that_states_the_fact(room, before):
    text = "dtype_of_draft=half, " + "x" * before + " dtype=torch.bfloat16, " + "y" * 2000
    shown = clipped(Row("1", text, cited=True), FACT, room).text
    assert "dtype=torch.bfloat16" in shown
    assert len(shown.strip("…")) == room
    assert clipped(Row("1", text, cited=False), FACT, room).text == text[:room] + "…"
