import pytest

from tests.support.team import join, merge
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, failed_log, files_under, good_log


@pytest.fixture
def qualified(desk):
    desk.plan()
    desk.passing = desk.collect(log=good_log(), score={"value": 12})
    return desk


def test_pruned_comes_after_rejected_and_before_qualified(qualified):
    pruning = qualified.run("prune", "a", "--reason", "too dear", "--json").json["event"]
    assert "too dear" in qualified.run("gates", code=3).out
    assert qualified.verdict() == "pruned"
    run = qualified.collect(log=failed_log())
    assert qualified.verdict() == "rejected"
    qualified.retract(run)
    qualified.retract(pruning[:8], "affordable now")
    assert (qualified.verdict(), qualified.candidate()["pruned"][0]["retracted"]) == ("qualified", "affordable now")


def test_passing_is_not_promotion(qualified):
    assert qualified.candidate()["promoted"] is False
    bound = qualified.run("promote", "a", "--json").json["gate_state"]
    before = files_under(qualified.ledger)
    assert "Nothing changed" in qualified.run("promote", "a").out
    assert files_under(qualified.ledger) == before
    qualified.run("append", stdin='{"kind": "x.note", "body": {}}')
    held = qualified.candidate()
    assert (held["promoted"], held["gate_state"]) == (True, bound)


@pytest.mark.parametrize(("files", "code"), [({"log": failed_log()}, 1), ({"log": good_log()}, 3)])
def test_only_a_qualified_candidate_can_be_promoted(desk, files, code):
    desk.plan()
    desk.collect(**files)
    before = files_under(desk.ledger)
    assert "cannot promote" in desk.run("promote", "a", code=code).err
    assert files_under(desk.ledger) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda desk: desk.collect(log=good_log(1), score={"value": 13}),
        lambda desk: desk.collect(log=failed_log()),
        lambda desk: desk.retract(desk.passing),
        lambda desk: desk.plan(STARTED + GOOD_SCORE.replace(">= 10", ">= 11")),
        lambda desk: desk.object_path(desk.candidate()["runs"][0]["sources"]["score"]["object"]).unlink(),
    ],
    ids=["a pass", "a failure", "a retraction", "an amendment", "a lost object"],
)
def test_a_promotion_goes_stale(qualified, change):
    qualified.run("promote", "a")
    change(qualified)
    held = qualified.candidate()
    assert (held["promoted"], [each["stale"] for each in held["promotions"]]) == (False, [True])
    assert "STALE" in qualified.run("gates", code=None).out


def test_a_promotion_that_meets_a_rivals_pruning_is_stale(qualified):
    approver = join(qualified, "approver", "approver")
    approver.run("prune", "a", "--reason", "too dear")
    qualified.run("promote", "a")
    merge(qualified, approver)
    held = qualified.candidate()
    assert (held["verdict"], held["promoted"], len(held["promotions"])) == ("pruned", False, 1)


def test_a_new_recipe_leaves_the_old_ones_promotion_stale(qualified):
    qualified.run("promote", "a")
    qualified.plan(candidate=CANDIDATE + 'env.A = "1"')
    assert qualified.candidate()["promoted"] is False
    assert "a promotion that is STALE" in qualified.run("gates", code=3).out
