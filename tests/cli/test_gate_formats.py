from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.workspace import GOOD_SCORE, MODEL, STARTED, cut_log, failed_log, good_log

HOSTILE = "a | b ``` <img src=x> [link](https://example.org) @team\n# heading \x01 \uffff ]]> & é"


def cases(desk, code):
    root = ElementTree.fromstring(desk.run("gates", "--format", "junit", code=code).raw)
    assert int(root.get("failures")) == len(root.findall(".//failure"))
    return {case.get("name").split()[0]: case[0].tag for case in root.iter("testcase")}


def test_an_advisory_failure_fails_nothing(desk):
    desk.plan(STARTED + GOOD_SCORE + "advisory = true\n")
    desk.collect(log=good_log(), score={"value": 1})
    assert cases(desk, 0) == dict.fromkeys(("verdict", "identity", "started"), "system-out") | {"good": "skipped"}


@pytest.mark.parametrize("how", ["rejected", "pruned", "unfinished", "no run"])
def test_a_candidate_that_is_not_qualified_is_never_green(desk, how):
    desk.plan(STARTED)
    for log in {"rejected": [failed_log()], "pruned": [good_log()], "unfinished": [good_log(), cut_log(1)]}.get(
        how, []
    ):
        desk.collect(log=log)
    if how == "pruned":
        desk.run("prune", "a", "--reason", HOSTILE)
    assert cases(desk, 1 if how == "rejected" else 3)["verdict"] == "failure"


def test_a_ledger_without_a_plan_is_not_green(desk):
    assert cases(desk, 3) == {"plan": "error"}


def test_text_stays_text_in_markdown(desk):
    desk.plan(STARTED + "[gates.named]\nrequire = [\"score.model == '<b>|x|</b>'\"]\n")
    desk.collect(log=good_log(), score={"model": MODEL})
    desk.run("prune", "a", "--reason", HOSTILE)
    html = MarkdownIt().enable("table").render(desk.run("gates", "--format", "markdown", code=1).out)
    assert [tag for tag in ("<img", "<a ", "<h1", "<b>") if tag in html] == []
    assert "&lt;b&gt;|x|&lt;/b&gt;" in html
    assert "<code>a | b ``` &lt;img src=x&gt; [link](https://example.org) @team" in html


@pytest.mark.parametrize(("format", "shown"), [("table", True), ("json", True), ("markdown", False), ("junit", False)])
def test_only_what_stays_on_the_machine_shows_private_text(desk, format, shown):
    desk.plan(STARTED + "[gates.named]\nrequire = [\"score.model == 'x'\"]\n")
    desk.collect(log=good_log(), score={"model": "/home/quentin/model"})
    assert ("quentin" in desk.run("gates", "--format", format, code=1).out) is shown


def test_two_formats_are_refused(desk):
    assert "give one" in desk.refused("gates", "--json", "--format", "junit")
