import pytest

from tests.support.team import join, merge
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, failed_log, files_under, good_log


@pytest.fixture
def qualified(workspace):
    workspace.plan()
    workspace.passing = workspace.collect(log=good_log(), score={"value": 12})
    return workspace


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
def test_only_a_qualified_candidate_can_be_promoted(workspace, files, code):
    workspace.plan()
    workspace.collect(**files)
    before = files_under(workspace.ledger)
    assert "cannot promote" in workspace.run("promote", "a", code=code).err
    assert files_under(workspace.ledger) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda workspace: workspace.collect(log=good_log(1), score={"value": 13}),
        lambda workspace: workspace.collect(log=failed_log()),
        lambda workspace: workspace.retract(workspace.passing),
        lambda workspace: workspace.plan(STARTED + GOOD_SCORE.replace(">= 10", ">= 11")),
        lambda workspace: workspace.object_path(
            workspace.candidate()["runs"][0]["sources"]["score"]["object"]
        ).unlink(),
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
