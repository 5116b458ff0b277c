"""When a stamp shows that the plan came before a launched run."""

import json
from unittest import mock

import pytest

from collectors.live.runs import stamped
from ledger.plan.draws import Draws
from tests.support import timed
from tests.support.live import live_plan
from tests.support.shared_data import REPOSITORY
from tests.support.stamping import checked, stamp
from tests.support.workspace import CANDIDATE, STARTED

NEEDLE = '[probes.needle]\nkind = "needle"\ndepths = [0.2, 0.8]\noutput_reserve = 32\nmargin = 16\n'
BOUNDARY = '[probes.edge]\nkind = "boundary"\n'
LOAD = '[probes.load]\nkind = "load"\nconcurrency = [1, 2]\nrequests = 2\noutput_tokens = 2\n'


def launch(workspace, *options):
    return workspace.run("run", "plan.toml", *options, "--json").json["candidates"]["a"]["runs"]


def plan_with(workspace, probe):
    if probe.startswith(LOAD):
        server = f"command = {json.dumps([*timed.SERVER, '--port', '{port}'])}\nenv.PYTHONPATH = '{REPOSITORY}'"
        return workspace.plan(STARTED + probe, CANDIDATE + server)
    return workspace.run("plan", live_plan(workspace, STARTED + probe))


@pytest.mark.parametrize("probe", [BOUNDARY, LOAD + "input_tokens = 40"], ids=["boundary", "load"])
def test_a_run_whose_prompts_follow_from_a_stamp_came_after_its_plan(workspace, authority, probe):
    plan_with(workspace, probe)
    made = stamp(workspace, authority)
    [run] = launch(workspace)
    assert run["stamp"]["event"] == made["event"]
    word, told = checked(workspace, authority.root)
    assert word == "yes"
    assert told.endswith(
        f"the plan trial came first, as the server answered prompts that follow from stamp {made['event'][:8]}: "
        f"run {run['id'][:8]} (a)"
    )
    workspace.run("verify", "--deep")


def test_only_runs_under_a_stamped_revision_come_after_it_and_no_two_have_the_same_prompts(
    workspace, authority, caplog
):
    assert "stamp again after `evidence plan`" in workspace.run("stamp", "--tsa", authority.url).err
    live_plan(workspace, STARTED + NEEDLE)
    launch(workspace)
    assert "no stamp covers the plan trial as it now stands" in caplog.text
    stamp(workspace, authority)
    latest = stamp(workspace, authority)["event"]
    runs = launch(workspace, "--repeat", "2")
    ids = [f"{run['id'][:8]} (a)" for run in runs]
    assert [run.get("stamp", {}).get("event") for run in runs] == [None, latest, latest]
    records = (workspace.run("cat", run["sources"]["needle"]["object"]).out for run in runs)
    assert len({json.loads(line)["text_sha256"] for each in records for line in each.splitlines()[1:]}) == 6
    assert not any("older_than_plan" in run for run in runs)
    told = checked(workspace, authority.root)[1]
    assert f"the prompts depend on no checked stamp of it: run {ids[0]}\n" in told
    assert told.endswith(f"from stamp {latest[:8]}: runs {ids[1]}, {ids[2]}")
    workspace.run("report", "--out", "report.html")
    shown = [workspace.run("gates", "--format", each).out for each in ("table", "markdown", "junit")]
    for text in (*shown, (workspace.folder / "report.html").read_text()):
        assert f"run {ids[1][:8]} drew its prompts from stamp {latest[:8]}, which says that the plan existed" in text
        assert "That is not checked here" in text

    workspace.run("bundle", "a", "--out", "a.zip")
    assert checked(workspace, authority.root, "a.zip")[1].endswith(f"runs {ids[1]}, {ids[2]}")
    plan = (workspace.folder / "plan.toml").read_text()
    workspace.run("plan", workspace.write(plan + '[gates.found]\nrequire = ["needle.passed >= 1"]', "plan.toml"))
    assert "of the plan trial, which has been amended since, came first" in checked(workspace, authority.root)[1]
    assert "of the plan, amended since, existed" in workspace.run("gates", code=None).out


def test_a_run_that_names_a_stamp_and_sent_other_prompts_is_refused(workspace, authority):
    workspace.run("plan", live_plan(workspace, STARTED + NEEDLE))
    stamp(workspace, authority)
    with mock.patch.object(stamped, "draws_for", return_value=Draws.of("0" * 64, "an earlier run")):
        launch(workspace)
    word, told = checked(workspace, authority.root)
    assert (word, "line 2 of the record of needle: the prompt does not follow" in told) == ("no", True)


@pytest.mark.parametrize(
    ("probe", "said"),
    [
        ("", "it has no needle, boundary or load probe"),
        ('[probes.needle]\nkind = "needle"\n', "no record here shows an answer"),
        (LOAD + "input_tokens = 1", "no record here shows an answer"),
    ],
    ids=["no random prompt", "none that fits", "too short to tell"],
)
def test_no_order_is_claimed_without_an_answer_to_a_random_prompt(workspace, authority, probe, said):
    plan_with(workspace, probe)
    stamp(workspace, authority)
    [run] = launch(workspace)
    word, told = checked(workspace, authority.root)
    assert (word, f"nothing shows that the plan trial came first, as {said}" in told) == ("yes", True)
    assert "stamp" not in run or "input_tokens" in probe
