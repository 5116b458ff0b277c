"""Many plans that share a recipe are summed up beside each other, and none of their failures is lost."""

import shutil

import pytest

from tests.projections.report.pages import Page
from tests.support.workspace import STARTED, Workspace, failed_log, good_log

SUMMED = (
    "in 7 other plans: rejected in 1 (p6/a); incomplete in 1 (p7/a); qualified in 5 (p1/a, p2/a, p3/a and 2 more); "
    "a retracted run in 1 (p7/a); a promotion in 1 (p5/a). `evidence gates p0/a` lists them all"
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("shared"))
    workspace.run("init")
    for at in range(8):
        workspace.plan(STARTED, name=f"p{at}")
        run = workspace.collect(candidate=f"p{at}/a", log=failed_log(at) if at >= 6 else good_log(at))
        if not at:
            shutil.copytree(workspace.ledger, workspace.folder / "base")
    workspace.retract(run)
    workspace.run("promote", "p5/a")
    return workspace


@pytest.mark.parametrize(
    "options", [[], ["--format=markdown"], ["--format=junit"], ["--format=markdown", "--base=base"]]
)
def test_each_format_sums_them_up_in_one_line(shared, options):
    shown = shared.run("gates", *options, code=1).out
    assert SUMMED in " ".join(shown.split())
    assert shown.count("same recipe") == 8


def test_a_sum_of_changes_names_the_rejections_that_only_the_base_has(shared, tmp_path):
    shutil.copytree(shared.folder.parent, tmp_path, dirs_exist_ok=True)
    workspace = Workspace(tmp_path)
    workspace.retract(workspace.candidate("p6/a")["runs"][0]["id"])
    for at in range(1, 6):
        workspace.collect(candidate=f"p{at}/a", log=good_log(10 + at))
    shown = workspace.run("gates", "--format=markdown", "--base", shared.ledger, code=3).out
    assert "new or changed in 6 plans" in shown and "rejected in 1 plan: p6" in shown


def test_one_candidate_alone_and_the_json_list_every_plan(shared):
    assert shared.run("gates", "p0/a").out.count("same recipe") == 7
    listed = shared.run("gates", "--json", code=1).json["candidates"]["p0/a"]["other_plans"]
    assert [each["plan"] for each in listed] == [f"p{at}" for at in range(1, 8)]
    assert shared.run("status").out.count("rejected in another plan") == 6


def test_the_reports_summary_opens_the_events_of_every_plan(shared):
    page = Page(shared)
    data = page.data
    assert SUMMED in page.html
    [chain] = [each for each in data["chains"].values() if "in each plan" in each["title"]]
    assert {data["events"][at]["id"] for at in chain["events"]} == {each["id"] for each in shared.events()}
