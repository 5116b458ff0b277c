from dataclasses import replace

import pytest

from collectors.parsers import formats
from tests.support.workspace import failed_log, files_under, good_log, plan_text


def redefine(desk, path):
    desk.run("plan", desk.write(plan_text().replace("$.value", path)))


@pytest.fixture
def parser(monkeypatch):
    """Puts another version of the vLLM parser in its place: `change` is applied to the real readings."""
    real = formats.ALL_FORMATS["vllm"]

    def install(version, change=lambda readings: readings):
        changed = replace(real, version=version, parse=lambda stream, source: change(real.parse(stream, source)))
        monkeypatch.setitem(formats.ALL_FORMATS, "vllm", changed)

    return install


def test_a_fact_from_an_outdated_definition_passes_nothing_until_it_is_read_again(desk):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 12, "strict": 11})
    redefine(desk, "$.strict")
    assert "evidence reparse" in desk.candidate()["gates"]["good"]["reason"]
    assert desk.verdict() == "incomplete"
    assert "score.value  12 -> 11" in desk.run("reparse").out
    assert desk.verdict() == "qualified"
    assert "score (reparsed)" in desk.run("gates").out
    desk.run("verify", "--deep")
    before = files_under(desk.ledger)
    assert desk.run("reparse", "--json").json == {"reparsed": []}
    assert files_under(desk.ledger) == before


def test_a_failure_from_an_outdated_definition_stands_until_then(desk):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 1, "other": 12})
    redefine(desk, "$.other")
    assert desk.verdict() == "rejected"
    desk.run("reparse", "a")
    assert desk.verdict() == "qualified"


def test_a_new_run_does_not_cover_for_one_that_was_not_read_again(desk):
    desk.plan()
    desk.collect(log=good_log(0), score={"value": 12, "strict": 1})
    redefine(desk, "$.strict")
    desk.collect(log=good_log(1), score={"strict": 12})
    assert desk.verdict() == "incomplete"
    desk.run("reparse")
    assert desk.verdict() == "rejected"


def test_an_upgrade_changes_no_verdict_and_reparse_finds_the_start_that_was_missed(desk, parser):
    desk.plan()
    parser(1, lambda readings: readings[-1:])
    run = desk.collect(log=failed_log() + good_log(), score={"value": 12})
    parser(2)
    assert desk.verdict() == "qualified"
    assert "read by vllm 1, which this release does not have" in desk.run("verify", "--deep", code=3).out
    desk.run("reparse")
    held = desk.candidate()
    assert (held["verdict"], held["runs"][0]["id"], len(held["runs"])) == ("rejected", run, 2)
    assert held["gates"]["good"]["state"] == "passed"
    assert "no longer counted" in desk.run("verify", "--deep").out


def test_an_older_release_does_not_read_over_a_newer_ones_facts(desk, parser):
    desk.plan()
    parser(2)
    desk.collect(log=good_log())
    parser(1)
    assert "Nothing changed" in desk.run("reparse").out
