from dataclasses import replace

import pytest

from collectors.parsers import formats
from tests.support.live import live_plan
from tests.support.shared_data import FIXTURES
from tests.support.workspace import failed_log, files_under, good_log, plan_text


def redefine(workspace, path):
    workspace.run("plan", workspace.write(plan_text().replace("$.value", path)))


@pytest.fixture
def parser(monkeypatch):
    """Puts another version of the vLLM parser in its place: `change` is applied to the real readings."""
    real = formats.ALL_FORMATS["vllm"]

    def install(version, change=lambda readings: readings):
        changed = replace(real, version=version, parse=lambda stream, source: change(real.parse(stream, source)))
        monkeypatch.setitem(formats.ALL_FORMATS, "vllm", changed)

    return install


def test_a_fact_from_an_outdated_definition_passes_nothing_until_it_is_read_again(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12, "strict": 11})
    redefine(workspace, "$.strict")
    assert "evidence reparse" in workspace.candidate()["gates"]["good"]["reason"]
    assert workspace.verdict() == "incomplete"
    assert "score.value  12 -> 11" in workspace.run("reparse").out
    assert workspace.verdict() == "qualified"
    assert "score (reparsed)" in workspace.run("gates").out
    workspace.run("verify", "--deep")
    before = files_under(workspace.ledger)
    assert workspace.run("reparse", "--json").json == {"reparsed": []}
    assert files_under(workspace.ledger) == before


def test_a_failure_from_an_outdated_definition_stands_until_then(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 1, "other": 12})
    redefine(workspace, "$.other")
    assert workspace.verdict() == "rejected"
    workspace.run("reparse", "a")
    assert workspace.verdict() == "qualified"


def test_a_new_run_does_not_cover_for_one_that_was_not_read_again(workspace):
    workspace.plan()
    workspace.collect(log=good_log(0), score={"value": 12, "strict": 1})
    redefine(workspace, "$.strict")
    workspace.collect(log=good_log(1), score={"strict": 12})
    assert workspace.verdict() == "incomplete"
    workspace.run("reparse")
    assert workspace.verdict() == "rejected"


def test_an_upgrade_changes_no_verdict_and_reparse_finds_the_start_that_was_missed(workspace, parser):
    workspace.plan()
    parser(1, lambda readings: readings[-1:])
    run = workspace.collect(log=failed_log() + good_log(), score={"value": 12})
    parser(2)
    assert workspace.verdict() == "qualified"
    assert (
        "trial/a would be rejected, not qualified; `evidence reparse`" in workspace.run("verify", "--deep", code=3).out
    )
    workspace.run("reparse")
    held = workspace.candidate()
    assert (held["verdict"], held["runs"][0]["id"], len(held["runs"])) == ("rejected", run, 2)
    assert held["gates"]["good"]["state"] == "passed"
    workspace.run("verify", "--deep")


def test_an_older_release_does_not_read_over_a_newer_ones_facts(workspace, parser):
    workspace.plan()
    parser(2)
    workspace.collect(log=good_log())
    parser(1)
    assert "Nothing changed" in workspace.run("reparse").out


def test_a_launched_start_is_one_run_though_an_earlier_try_holds_its_log_before_it_died(workspace, parser):
    log = workspace.write((FIXTURES / "cache-8m.log").read_bytes() + (FIXTURES / "cache-256m.log").read_bytes())
    options = ["--log", log, "--fault", "die", "--last-words", "Segmentation fault (core dumped)"]
    workspace.run("run", live_plan(workspace, options=options), code=1)
    parser(formats.ALL_FORMATS["vllm"].version + 1)
    workspace.run("verify", "--deep")
    assert len(workspace.run("reparse", "--json").json["reparsed"]) == 2
    assert len(workspace.candidate()["runs"]) == 2
    workspace.run("verify", "--deep")
