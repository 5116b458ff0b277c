"""What an owner and an auditor are told when a bundle passes between them."""

import pytest

from tests.support.handover import TWO, audit, copied, qualify
from tests.support.team import save
from tests.support.workspace import CANDIDATE, Workspace, files_under, good_log


@pytest.fixture
def owner(workspace):
    workspace.plan(candidate=TWO)
    qualify(workspace)
    return workspace


def test_a_bundle_says_that_it_added_an_event_and_the_others_add_none(owner):
    before = files_under(owner.ledger)
    assert "added" not in owner.run("bundle", "a", "--dry-run").err
    for command in (["attest", "a"], ["report"], ["proof", owner.events("plan.frozen")[0]["id"]]):
        owner.run(*command, "--out", command[0])
    assert files_under(owner.ledger) == before

    made = owner.run("bundle", "a", "--out", "a.zip", "--json")
    assert f"added event {made.json['event'][:8]} to the ledger. Push the ledger" in made.err
    save(owner)
    assert "Commit and push evidence/:" in owner.run("bundle", "a", "--out", "a.zip").err


def test_a_copy_without_the_bundles_event_is_not_consistent_and_is_told_from_one_that_lost_more(owner):
    older = copied(owner, "older")
    qualify(owner, 1)
    unpushed = copied(owner, "unpushed")
    owner.run("bundle", "b", "--out", "b.zip")
    owner.run("bundle", "a", "--out", "a.zip")
    for copy, is_only_that in ((unpushed, True), (older, False)):
        found, details = audit(owner, copy, "--extends", "a.zip", code=1)
        assert (found["consistent"], "added by making bundles" in details) == ("no", is_only_that)


def test_a_report_with_no_ledger_asks_for_a_bundle(owner, tmp_path):
    owner.run("report", "--out", "report.html")
    said = Workspace(tmp_path / "elsewhere").run("verify", owner.folder / "report.html", code=2).err
    assert "give --ledger with a bundle" in said and "init" not in said


def test_with_several_plans_a_bundles_candidates_are_named_in_full_and_so_are_those_left_out(owner):
    owner.plan(candidate=f"{CANDIDATE}settings.variant = 3\n", name="next")
    assert "Wrote first.zip: trial/b, with" in owner.run("bundle", "b", "--out", "first.zip").out
    assert owner.run("bundle", "b", "--dry-run", "--json").json["candidates"] == ["b"]
    assert "for trial/b only" in audit(owner, "first.zip")[1]
    owner.run("bundle", "next", "--out", "second.zip")
    owner.run("bundle", "next", "b", "--out", "both.zip")

    found, details = audit(owner, "second.zip", "--extends", "first.zip")
    assert found["consistent"] == "yes" and "leaves out the evidence of trial/b; keep first.zip" in details
    for whole in ("both.zip", "evidence"):
        assert "leaves out the evidence" not in audit(owner, whole, "--extends", "first.zip")[1]

    scope = "this bundle was made for trial/b only"
    assert f"{scope}, and leaves out 'trial/a'" in owner.refused("gates", "trial/a", "--ledger", "first.zip")
    assert f"unknown candidate 'next/a': {scope}" in owner.refused("gates", "next/a", "--ledger", "first.zip")


def test_a_candidate_that_a_later_bundle_has_only_as_a_baseline_is_named(workspace):
    workspace.plan(candidate=TWO + 'baseline = "a"\n')
    for name in "ab":
        workspace.run("bundle", name, "--out", f"{name}.zip")
    details = audit(workspace, "b.zip", "--extends", "a.zip")[1]
    assert (
        "has the runs of trial/a, but was not made to judge them" in details
        and "leaves out the evidence" not in details
    )


def test_a_public_site_in_an_engines_advice_is_no_host_name(workspace):
    workspace.plan()
    workspace.collect(log=good_log() + "https://docs.vllm.ai/x http://docs.vllm.ai.corp/\n")
    assert workspace.run("bundle", "a", "--dry-run", "--json").json["identifiers"]["host_names"] == [
        "docs.vllm.ai.corp"
    ]
