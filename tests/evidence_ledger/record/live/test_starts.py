import pytest

from evidence_ledger.record.live.starts import Request, Standing, in_order, named
from ledger.errors import InputError
from ledger.plan.plan import Plan

RESUME = {"resume": True}
DONE = {"verdict": "qualified", "starts": 1}
VERSUS_A = {"baseline": "a", "short": 1, "compared_short": 3, "baseline_short": 2}
TWIN = {"recipe": "a"}

CASES = {
    "once each, as named": ({"a": {}, "b": DONE, "c": {"verdict": "rejected"}}, "cab", {}, "cab"),
    "rounds": ({"a": {}, "b": {}}, "ab", {"repeat": 3}, "ababab"),
    "baselines first": ({"a": {}, "b": {"baseline": "c"}, "c": {"baseline": "d"}, "d": {}}, "abcd", {}, "dcab"),
    "a circle ends": ({"a": {"baseline": "b"}, "b": {"baseline": "a"}}, "ab", {}, "ab"),
    "no baseline unasked": ({"a": {}, "b": VERSUS_A}, "b", {}, "b"),
    "pruned": ({"a": {"is_pruned": True}, "b": {}}, "ab", {}, "b"),
    "pruned too": ({"a": {"is_pruned": True}}, "a", {"pruned_too": True}, "a"),
    "twins each start": ({"a": {}, "b": TWIN}, "ab", {"repeat": 2}, "abab"),
    "the shortfall": ({"a": {"short": 1}, "b": {"short": 3}, "c": {}}, "abc", RESUME, "abbb"),
    "decided": ({"a": DONE | {"short": 1}, "b": {"verdict": "rejected", "short": 1}}, "ab", RESUME, ""),
    "in progress": ({"a": {"short": 1, "can_start": False}}, "a", RESUME | {"repeat": 2}, ""),
    "a qualified baseline is brought in": ({"a": DONE, "b": VERSUS_A}, "b", RESUME, "ababb"),
    "a baseline's own need": ({"a": {"short": 3}, "b": VERSUS_A}, "b", RESUME, "ababab"),
    "a baseline alone": ({"a": DONE, "b": VERSUS_A}, "a", RESUME, "aa"),
    "a rejected baseline": ({"a": {"verdict": "rejected"}, "b": VERSUS_A}, "b", RESUME, "bbb"),
    "none for the rejected": ({"a": DONE, "b": VERSUS_A | {"verdict": "rejected"}}, "ab", RESUME, ""),
    "no gate compares": ({"a": {"short": 1}, "b": {"baseline": "a", "short": 1}}, "b", RESUME, "b"),
    "twins share": ({"a": {"short": 2}, "b": TWIN | {"short": 2}}, "ab", RESUME, "aa"),
    "a second start for drift": (
        {"a": {"short": 1}, "b": TWIN | VERSUS_A | {"compared_short": 1, "baseline_short": 1}},
        "b",
        RESUME,
        "ab",
    ),
    "topped up": ({"a": DONE, "b": {"starts": 3}, "c": {"verdict": "rejected"}}, "abc", RESUME | {"repeat": 3}, "aa"),
    "the limit": ({"a": {"short": 10**12}}, "a", RESUME, "a" * 100),
}


@pytest.mark.parametrize(("standings", "names", "request_", "starts"), CASES.values(), ids=CASES)
def test_the_order_of_starts(standings, names, request_, starts):
    standings = {name: Standing(**{"recipe": name, **keys}) for name, keys in standings.items()}
    assert "".join(in_order(standings, list(names), Request(**request_))) == starts


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([], ["g-1", "g-2"]),
        (["p"], ["g-1", "g-2"]),
        (["g-2", "p/g-*"], ["g-2", "g-1"]),
        (["p/g-files"], ["g-files"]),
        (["*-files"], ["g-files"]),
    ],
)
def test_names_and_patterns(labels, names):
    live = {"model": "m", "command": ["x"]}
    candidates = {"g-1": live, "g-2": live, "g-files": {"model": "m"}}
    plan = Plan.model_validate({"name": "p", "candidates": candidates, "gates": {"g": {"require": ["a.b == 1"]}}})
    assert named(plan, labels) == names
    with pytest.raises(InputError, match=r"unknown candidate 'q/\*'"):
        named(plan, [*labels, "q/*"])


@pytest.mark.parametrize("repeat", [0, -1, 101, 1.5, "2", True])
def test_a_number_of_starts_has_limits(repeat):
    with pytest.raises(InputError, match="from 1 to 100"):
        Request(repeat=repeat)
