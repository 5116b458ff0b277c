import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.plan import load
from tests.support.load_records import load_probe


def searched(probe, answer):
    tried = []
    while step := load.next_step(probe, tried):
        tried.append((step, answer(step)))
        assert len(tried) <= load.most_steps(probe)
    return tried


def up_to(capacity):
    return lambda step: "met" if step.level <= capacity else "missed"


def test_it_doubles_bisects_and_confirms():
    steps = [step for step, _ in searched(load_probe(concurrency={"search": [1, 256]}), up_to(11))]
    assert [step.level for step in steps] == [1, 2, 4, 8, 16, 12, 10, 11, 11]
    assert [step.purpose for step in steps] == ["search"] * 8 + ["confirm"]


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 310))
def test_it_finds_every_concurrency_exactly(one, other, capacity):
    tried = searched(load_probe(concurrency={"search": [one, other]}), up_to(capacity))
    found = load.capacity({step.level: outcome for step, outcome in tried})
    assert found == (min(capacity, max(one, other)) if capacity >= min(one, other) else 0)


@given(st.floats(0.25, 90))
def test_it_finds_a_rate_to_within_a_twentieth(capacity):
    [*_, (step, outcome)] = searched(load_probe(rate={"search": [0.25, 100]}), up_to(capacity))
    assert (step.purpose, outcome) == ("confirm", "met")
    assert step.level <= capacity < 1.05 * step.level + 1e-9


@given(st.sampled_from([{"concurrency": {"search": [3, 200]}}, {"rate": {"search": [0.3, 50]}}]), st.data())
def test_whatever_the_server_does_the_search_ends_within_its_bound_and_tries_nothing_until_it_passes(axis, data):
    probe = load_probe(**axis)
    tried = searched(probe, lambda step: data.draw(st.sampled_from(["met", "met", "missed", "undecided"])))
    assert len({step for step, _ in tried}) == len(tried)
    for at, (step, _) in enumerate(tried):
        assert probe.levels[0] <= step.level <= probe.levels[-1]
        earlier = [outcome for other, outcome in tried[:at] if other.level == step.level]
        assert earlier == (["met"] if step.purpose == "confirm" else [])


def test_a_level_that_passed_by_luck_gives_way_to_the_next_below():
    def answer(step):
        return "met" if step.level <= 13 or step == (16, "search") else "missed"

    assert searched(load_probe(concurrency={"search": [1, 16]}), answer)[-1] == ((13, "confirm"), "met")


def test_an_undecided_level_does_not_end_the_doubling():
    tried = searched(load_probe(concurrency={"search": [1, 8]}), lambda s: "undecided" if s.level == 2 else "met")
    assert tried[-1] == ((8, "confirm"), "met")


@pytest.mark.parametrize(
    ("outcomes", "capacity"),
    [
        ("met met missed", 2),
        ("met missed met", 1),
        ("met undecided met", 3),
        ("missed met met", 0),
        ("undecided missed met", None),
        ("undecided undecided", None),
    ],
)
def test_the_capacity_is_the_highest_level_met_with_none_below_it_missed(outcomes, capacity):
    assert load.capacity(dict(enumerate(outcomes.split(), 1))) == capacity


def test_listed_levels_go_from_the_lowest_and_are_named_without_dots():
    probe = load_probe(rate=[100, 2.5, 0.001, 2, 2.0])
    names = [load.level_name(probe, step.level) for step, _ in searched(probe, up_to(0))]
    assert names == ["r0_001", "r2", "r2_5", "r100"]
