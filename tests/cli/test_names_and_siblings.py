"""Outputs say who signed, and what a bundle leaves out."""

import json

from tests.support import team
from tests.support.workspace import CANDIDATE, failed_log, good_log

NAME = "<b>Zoe's `rig` | 2"


def test_a_writers_name_stands_beside_its_log_and_stays_text(workspace):
    workspace.plan()
    home = workspace.home.with_name("other")
    made = workspace.run("writer", "new", "--json", home=home).json
    workspace.run("writer", "add", made["key"], "--role", "approver", "--name", NAME)
    files = f"log={workspace.write(good_log())}", f"score={workspace.write({'value': 11})}"
    workspace.run("collect", "a", *files, home=home)
    workspace.run("promote", "a", home=home)

    candidate = workspace.candidate()
    assert candidate["runs"][0]["writer"] == candidate["promotions"][0]["writer"] == NAME
    assert f"by {NAME} (approver, {made['log'][:12]})" in workspace.run("gates").out
    assert f"**promotion** by `` {NAME} (" in workspace.run("gates", "--format", "markdown").out
    assert f"signed by {made['log']} ({NAME})" in workspace.run("explain", "a", "good").out
    assert workspace.run("explain", "a", "good", "--json").json["facts"][0]["writer"] == NAME
    workspace.run("project", "--out", "out")
    behind = workspace.run("explain", "out/trial/gates.json", "/candidates/a/runs/0/writer", "--json").json["events"]
    assert {each["kind"]: each["writer"] for each in behind} == {"run.started": NAME, "writer.added": "the owner"}
    workspace.run("report", "--out", "report.html")
    page = (workspace.folder / "report.html").read_text()
    assert "<b>Zoe" not in page
    assert f'"{made["log"]}":' + json.dumps(NAME).replace("<", "\\u003c") in page

    workspace.run("writer", "revoke", made["key"], "--reason", "left")
    listed = workspace.run("log").out
    assert f"{made['log']}, approver: {NAME}" in listed
    assert f"{made['log']} ({NAME}) at " in listed
    assert f"owner {workspace.owner} (the owner)" in listed
    assert {each["writer"] for each in workspace.events()} == {"the owner", NAME}


def test_gates_and_the_report_of_a_bundle_say_how_often_its_siblings_were_run(workspace):
    others = "".join(f"\n[candidates.{name}]\n{CANDIDATE}env.TRY = '{name}'" for name in "bc")
    workspace.plan(candidate=CANDIDATE + others)
    workspace.collect(log=good_log(), score={"value": 11})
    for start in (1, 2):
        workspace.collect(candidate="b", log=failed_log(start))
    workspace.run("bundle", "a", "--out", "a.zip")
    said = "this bundle leaves out 2 other candidates, with 2 runs: trial/b (2 runs), trial/c (0 runs)"

    plan = workspace.run("gates", "--ledger", "a.zip", "--json").json["plans"]["trial"]
    assert plan["left_out"] == [{"name": "b", "runs": 2}, {"name": "c", "runs": 0}]
    for format in ("table", "markdown", "junit"):
        assert said in workspace.run("gates", "--ledger", "a.zip", "--format", format).out
        assert "leaves out" not in workspace.run("gates", "a", "--format", format).out
    workspace.run("report", "--ledger", "a.zip", "--out", "report.html")
    assert said in (workspace.folder / "report.html").read_text().partition('<section id="gates">')[0]
    assert b"left_out" not in team.projected(workspace, "--ledger", "a.zip")["trial/gates.json"]
