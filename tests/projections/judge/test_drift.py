"""Which runs a gate on drift counts, and what it shows beside their figures."""

import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest

from collectors.live.servers.address import free_port
from tests.support.campaigns import audit
from tests.support.live import DRIFT, SCORING_SERVER, drift_plan, wait_for
from tests.support.workspace import MODEL, STARTED

SAME = '[gates.same]\nrequire = ["outputs.top1_agreement >= 0.97"]\n'


def campaign(workspace, *options, gates=SAME):
    plan = drift_plan(workspace, STARTED + gates + DRIFT, other=options)
    workspace.run("run", plan, code=None)
    return plan


def gate(workspace, name="other"):
    return workspace.candidate(name)["gates"]["same"]


def recording(workspace):
    run = workspace.candidate("base")["runs"][0]
    return run["id"], run["sources"]["outputs"]["object"]


@pytest.mark.parametrize(
    ("options", "state", "words"),
    [
        ((), "passed", "outputs.top1_agreement is 1, needs >= 0.97"),
        (("--drift", 1), "failed", "needs >= 0.97"),
        (("--vocabulary", "x"), "missing", "cannot be compared with the baseline's, which has another tokenizer"),
        (("--template", "other"), "missing", "a gate also sets a limit on outputs.chats_differing"),
    ],
)
def test_the_gate_binds_the_candidate_and_not_its_baseline(workspace, options, state, words):
    campaign(workspace, *options)
    assert (gate(workspace)["state"], words in gate(workspace)["reason"]) == (state, True), gate(workspace)["reason"]
    assert f"drift, by the gate same: {state}" in workspace.run("compare", "base", "other").out
    assert (workspace.verdict("base"), gate(workspace, "base")["applies"]) == ("qualified", False)
    audit(workspace)


@pytest.mark.parametrize(("most", "state"), [(5, "passed"), (0, "failed")])
def test_a_gate_may_say_how_many_chats_may_differ(workspace, most, state):
    campaign(workspace, "--template", "other", gates=SAME.replace('"]', f'", "outputs.chats_differing <= {most}"]'))
    assert gate(workspace)["state"] == state


def test_the_baseline_against_a_second_start_stands_beside_the_figure(workspace):
    plan = campaign(workspace, "--drift", 1)
    assert "second start" not in gate(workspace)["reason"]
    workspace.run("run", plan, "base")
    assert "(between two starts of the baseline it is 1)" in gate(workspace)["reason"]
    assert gate(workspace)["runs"][0]["checks"][0]["baseline_against_itself"] == [1]
    audit(workspace)


def test_a_second_name_for_the_baselines_recipe_passes_only_on_a_second_start(workspace):
    plan = drift_plan(workspace, STARTED + SAME + DRIFT, other=())
    workspace.write((workspace.folder / plan).read_text().replace('"--label", "other"', '"--label", "base"'), plan)
    workspace.run("run", plan, "base")
    assert (gate(workspace)["state"], "another run is needed" in gate(workspace)["reason"]) == ("missing", True)
    workspace.run("run", plan, "other")
    assert gate(workspace)["state"] == "passed"


@pytest.mark.parametrize("how", ["retract", "redact", "delete"])
def test_a_pass_goes_with_its_recording_though_the_baseline_has_another(workspace, how):
    plan = campaign(workspace)
    workspace.run("run", plan, "base")
    workspace.run("promote", "other")
    run, record = recording(workspace)
    if how == "retract":
        workspace.retract(run)
    elif how == "redact":
        workspace.run("redact", record, "--reason", "private", "--yes")
    else:
        workspace.object_path(record).unlink()
    assert (gate(workspace)["state"], workspace.candidate("other")["promoted"]) == ("missing", False)
    if how == "retract":
        workspace.run("run", plan, "--resume")
        assert gate(workspace)["state"] == "passed"


def test_redacting_the_recording_hides_no_failure(workspace):
    campaign(workspace, "--drift", 1)
    workspace.run("redact", recording(workspace)[1], "--reason", "private", "--yes")
    assert workspace.verdict("other") == "rejected"


def test_a_pass_does_not_carry_over_to_another_baseline(workspace):
    plan = drift_plan(workspace, STARTED + SAME + DRIFT, other=(), third=())
    workspace.run("run", plan)
    text = (workspace.folder / plan).read_text()
    workspace.run("plan", workspace.write(text.replace('baseline = "base"', 'baseline = "third"', 1), plan))
    assert (gate(workspace)["state"], "a new run is needed" in gate(workspace)["reason"]) == ("missing", True)


def test_a_candidate_that_ran_before_its_baseline_is_run_again_by_resume(workspace):
    plan = drift_plan(workspace, STARTED + SAME + DRIFT, other=())
    assert "its baseline has no recording" in workspace.run("run", plan, "other", code=3).err
    workspace.run("run", plan, "other", "--resume")
    assert [len(workspace.candidate(name)["runs"]) for name in ("base", "other")] == [1, 2]
    workspace.run("bundle", "other", "--out", "other.zip")
    workspace.run("verify", "--deep", "--ledger", "other.zip")
    workspace.run("gates", "--ledger", "other.zip")


def test_resume_gives_each_side_its_planned_runs_and_never_more(workspace):
    gates = '[gates.same]\nrequire = ["server.startup_ms <= baseline.server.startup_ms"]\nruns = 3\n'
    plan = drift_plan(workspace, STARTED + gates, other=())
    for _ in range(2):
        workspace.run("run", plan, "other", "--resume", code=None)
        [compared] = gate(workspace)["against_baseline"]
        assert (compared["runs"], compared["baseline_runs"], compared["more_runs_than_planned"]) == (3, 3, False)


@pytest.mark.parametrize("require", ["outputs.top1_agreement >= 0.97", "outputs.passed >= baseline.outputs.passed"])
def test_a_server_that_was_not_restarted_is_not_compared_with_itself(workspace, require):
    port = free_port()
    candidate = f'model = "{MODEL}"\nurl = "http://127.0.0.1:{port}"\n'
    text = f'name = "p"\n[candidates.base]\n{candidate}[candidates.other]\n{candidate}env.A = "1"\nbaseline = "base"\n'
    plan = workspace.write(f'{text}{STARTED}{DRIFT}[gates.same]\nrequire = ["{require}"]')
    with subprocess.Popen([*SCORING_SERVER, "--port", str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: any(each.status == "LISTEN" for each in psutil.Process(server.pid).net_connections()))
            workspace.run("run", plan, code=3)
        finally:
            server.terminate()
    assert (gate(workspace)["state"], "with no restart between them" in gate(workspace)["reason"]) == ("missing", True)


def test_a_probe_that_the_baselines_plan_has_otherwise_is_refused(workspace):
    workspace.run("plan", drift_plan(workspace))
    text = (workspace.folder / "plan.toml").read_text().replace('"trial"', '"next"') + SAME
    text = text.replace("[candidates.base]", '[candidates.other]\nbaseline = "trial/base"')
    assert "give both the same table" in workspace.refused("plan", workspace.write(text.replace("= 8", "= 9")))
    workspace.run("plan", workspace.write(text))


def test_a_gate_on_the_refusal_is_refused(workspace):
    plan = drift_plan(
        workspace, STARTED + DRIFT + """[gates.g]\nrequire = ["outputs.refused != 'tokenizer'"]""", other=()
    )
    assert "has no outputs.refused" in workspace.refused("plan", plan)


def test_a_figure_against_a_retracted_recording_is_neither_ranked_nor_compared(workspace):
    plan = drift_plan(workspace, STARTED + SAME + DRIFT, other=())
    fact = "outputs.top1_agreement"
    workspace.write(f'objective = {{ maximize = "{fact}" }}\n' + (workspace.folder / plan).read_text(), plan)

    def counted():
        listed = workspace.run("status", "--json").json["plans"]["trial"]["candidates"]
        compared = workspace.run("compare", "base", "other", "--fact", fact, "--json").json["facts"][fact]
        return next(each["objective"] for each in listed if each["name"] == "other"), compared["runs"]

    workspace.run("run", plan)
    assert counted() == (1, 1)
    workspace.retract(recording(workspace)[0])
    assert counted() == (None, 0)
    workspace.run("export", "--format", "sqlite", "--out", "all.db")
    with closing(sqlite3.connect(workspace.folder / "all.db")) as tables:
        query = "select runs, left_out, caveat like '%a new run is needed%' from figures where fact = ?"
        assert tables.execute(query, [fact]).fetchall() == [(0, 1, 1)]
    workspace.run("run", plan, "--resume")
    assert counted() == (1, 1)
