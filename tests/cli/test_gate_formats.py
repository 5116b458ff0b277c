from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.workspace import GOOD_SCORE, MODEL, STARTED, cut_log, failed_log, good_log

HOSTILE = "a | b ``` <img src=x> [link](https://example.org) @team\n# heading \x01 \uffff ]]> & é"


def cases(workspace, code):
    root = ElementTree.fromstring(workspace.run("gates", "--format", "junit", code=code).raw)
    assert int(root.get("failures")) == len(root.findall(".//failure"))
    return {case.get("name").split()[0]: case[0].tag for case in root.iter("testcase")}


def test_an_advisory_failure_fails_nothing(workspace):
    workspace.plan(STARTED + GOOD_SCORE + "advisory = true\n")
    workspace.collect(log=good_log(), score={"value": 1})
    assert cases(workspace, 0) == dict.fromkeys(("verdict", "identity", "started"), "system-out") | {"good": "skipped"}


@pytest.mark.parametrize("how", ["rejected", "pruned", "unfinished", "no run"])
def test_a_candidate_that_is_not_qualified_is_never_green(workspace, how):
    workspace.plan(STARTED)
    for log in {"rejected": [failed_log()], "pruned": [good_log()], "unfinished": [good_log(), cut_log(1)]}.get(
        how, []
    ):
        workspace.collect(log=log)
    if how == "pruned":
        workspace.run("prune", "a", "--reason", HOSTILE)
    assert cases(workspace, 1 if how == "rejected" else 3)["verdict"] == "failure"


def test_a_ledger_without_a_plan_is_not_green(workspace):
    assert cases(workspace, 3) == {"plan": "error"}


def test_text_stays_text_in_markdown(workspace):
    workspace.plan(STARTED + "[gates.named]\nrequire = [\"score.model == '<b>|x|</b>'\"]\n")
    workspace.collect(log=good_log(), score={"model": MODEL})
    workspace.run("prune", "a", "--reason", HOSTILE)
    html = MarkdownIt().enable("table").render(workspace.run("gates", "--format", "markdown", code=1).out)
    assert [tag for tag in ("<img", "<a ", "<h1", "<b>") if tag in html] == []
    assert "&lt;b&gt;|x|&lt;/b&gt;" in html
    assert "<code>a | b ``` &lt;img src=x&gt; [link](https://example.org) @team" in html


@pytest.mark.parametrize(("format", "shown"), [("table", True), ("json", True), ("markdown", False), ("junit", False)])
def test_only_what_stays_on_the_machine_shows_private_text(workspace, format, shown):
    workspace.plan(STARTED + "[gates.named]\nrequire = [\"score.model == 'x'\"]\n")
    workspace.collect(log=good_log(), score={"model": "/home/quentin/model"})
    assert ("quentin" in workspace.run("gates", "--format", format, code=1).out) is shown


def test_two_formats_are_refused(workspace):
    assert "give one" in workspace.refused("gates", "--json", "--format", "junit")
