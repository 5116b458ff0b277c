"""`gates --format markdown --base`."""

import shutil

import pytest
from markdown_it import MarkdownIt

from tests.cli.test_gate_formats import HOSTILE
from tests.support import baselines
from tests.support.baselines import freeze, measure
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, Workspace, failed_log, files_under, good_log

GATES = STARTED + GOOD_SCORE
OTHER = '[candidates.b]\nmodel = "o/other"\n'


@pytest.fixture
def run(workspace):
    """The run on which `a` is promoted in the base."""
    workspace.plan(GATES + OTHER)
    run = workspace.collect(log=good_log(), score={"value": 12})
    workspace.run("promote", "a")
    shutil.copytree(workspace.ledger, workspace.folder / "base/evidence")
    return run


def changes(workspace, *labels, base="base", code=3):
    return workspace.run("gates", *labels, "--format", "markdown", "--base", base, code=code).out


def test_no_change_is_one_line_and_the_exit_code_is_that_of_gates(workspace, run):
    before = files_under(workspace.folder / "base")
    assert changes(workspace) == "2 candidates unchanged: 1 ✅ qualified, 1 ❓ incomplete.\n"
    assert changes(workspace, "a", base="base/evidence", code=0) == "1 candidate unchanged: 1 ✅ qualified.\n"
    assert files_under(workspace.folder / "base") == before


def test_the_headline_is_the_worst_verdict_of_the_plans_that_moved(workspace, run):
    workspace.collect(candidate="b", log=failed_log())
    assert changes(workspace, code=1).startswith("## ❌ rejected: ` b ` (beside 1 qualified)\n")
    shutil.copytree(workspace.ledger, workspace.folder / "later")
    freeze(workspace, runs=1)
    measure(workspace, "old", 100)
    assert changes(workspace, base="later", code=1).startswith("## ❓ incomplete: ` new ` (beside 1 qualified)\n")
    measure(workspace, "new", 100)
    assert changes(workspace, base="later", code=1).startswith("## ✅ qualified: ` old `, ` new `\n")


def test_files_that_a_retracted_run_had_too_are_told_in_one_line(workspace, run):
    runs = [workspace.collect(log=good_log(), score={"value": value}) for value in (13, 14)]
    workspace.retract(run)
    [line] = [line for line in changes(workspace).splitlines() if "also in a retracted run" in line]
    assert f"the log of run {runs[0][:8]}, the log of run {runs[1][:8]} `. A retracted run had the very same" in line


def test_a_worsening(workspace, run):
    workspace.collect(log=good_log(1), score={"value": 1})
    out = changes(workspace, code=1)
    for told in ("✅ qualified → ❌ rejected", "| ✅ passed | ❌ failed |", "it broke good", "**stale promotion**"):
        assert told in out
    assert [text for text in ("` started `", "` b `", "only in the base") if text in out] == []


def test_a_failure_that_is_retracted_stays_in_sight_as_text(workspace, run):
    workspace.retract(workspace.collect(log=failed_log()), HOSTILE)
    html = MarkdownIt().enable("table").render(changes(workspace))
    assert ("new run" in html, "retraction" in html, "<img" in html, "<a " in html) == (True, True, False, False)


def test_amendments_and_candidates_that_come_and_go(workspace, run):
    workspace.plan(STARTED + OTHER.replace(".b", ".c"))
    out = changes(workspace)
    for told in ("` c ` (new)", "` b ` (removed", "| ✅ passed | no such gate |", "**amendment**"):
        assert told in out
    assert "` b ` (removed" in changes(workspace, "trial")
    workspace.plan(STARTED, CANDIDATE + 'env.HOME = "/home/quentin"')
    out = changes(workspace)
    assert ("**new recipe**" in out, "**earlier recipe**" in out, "quentin" in out) == (True, True, False)


def test_what_only_the_base_has_is_said_first(workspace, run, tmp_path):
    failed = workspace.collect(log=failed_log())
    arguments = ("gates", "a", "--ledger", "base/evidence", "--format", "markdown", "--base", "evidence")
    out = workspace.run(*arguments, home=tmp_path / "stranger").out
    assert out.startswith("### ⚠️ This ledger lacks events")
    assert f"**run only in the base**: ` {failed[:8]}" in out
    assert "❌ rejected → ✅ qualified" in out


def test_a_bundle_is_a_base_for_its_own_candidates(workspace, run):
    workspace.run("bundle", "a", "--out", "a.zip")
    out = changes(workspace, base="a.zip")
    assert ("` b ` (not in the base's bundle)" in out, "1 candidate unchanged" in out) == (True, True)


def test_a_base_that_will_not_do(workspace, run, tmp_path):
    def refusal(base):
        return workspace.refused("gates", "--format", "markdown", "--base", base)

    other = Workspace(tmp_path / "other")
    other.run("init")
    assert "is another ledger" in refusal(other.ledger)
    assert "there is no ledger at" in refusal("absent")
    assert "add --format markdown" in workspace.refused("gates", "--base", "base")
    [segment] = (workspace.folder / "base").rglob("*.events")
    segment.write_bytes(segment.read_bytes().replace(b"trial", b"trail"))
    assert "cannot be judged" in refusal("base")


def test_a_plan_named_like_a_candidate_loses_no_other(workspace):
    workspace.plan(GATES + OTHER, name="a")
    shutil.copytree(workspace.ledger, workspace.folder / "base/evidence")
    assert changes(workspace, "a") == "1 candidate unchanged: 1 ❓ incomplete.\n"


def test_a_gate_that_was_loosened_before_any_evidence(workspace):
    workspace.plan(GATES)
    shutil.copytree(workspace.ledger, workspace.folder / "base/evidence")
    workspace.plan(GATES.replace(">= 10", ">= 1"))
    assert "**new revision**" in changes(workspace)


def test_another_baseline_and_what_befalls_one(workspace):
    def freeze(baseline):
        names = baselines.candidate("old") + baselines.candidate("slow", "old") + baselines.candidate("new", baseline)
        baselines.freeze(workspace, runs=1, candidates=names)

    freeze("old")
    [first] = baselines.measure(workspace, "old", 100)
    baselines.measure(workspace, "slow", 104)
    baselines.measure(workspace, "new", 100)
    shutil.copytree(workspace.ledger, workspace.folder / "base/evidence")
    workspace.retract(first, "too fast")
    baselines.measure(workspace, "old", 102)
    assert f"retracted by the owner ({workspace.owner[:12]}): too fast" in changes(workspace, "new", code=0)
    freeze("slow")
    assert "**has a baseline**: ` upgrade/slow" in changes(workspace, "new", code=0)
