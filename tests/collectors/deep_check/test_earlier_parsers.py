"""`verify --deep` where a file was read by an earlier version of its parser."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from collectors.parsers import formats
from ledger.events.facts import Citation, Fact
from tests.support.releases import next_parser, next_parsers
from tests.support.team import join, merge
from tests.support.workspace import CANDIDATE, STARTED, failed_log, good_log, plan_text

WEIGHTS = '[gates.light]\nadvisory = true\nrequire = ["engine.weights_gib <= 1"]\n'


def reading(**values):
    """A change that gives the last start these facts of the engine's, or with None takes them out."""

    def change(readings):
        names = {f"engine.{name}": value for name, value in values.items()}
        kept = [fact for fact in readings[-1].facts if fact.name not in names]
        new = [Fact(name=name, value=value, citations=[Citation(line=1)]) for name, value in names.items() if value]
        return [*readings[:-1], replace(readings[-1], facts=kept + new)]

    return change


def deep(workspace, code):
    return "\n".join(workspace.run("verify", "--deep", "--json", code=code).json["supported"]["details"])


def mended_by_reparse(workspace):
    details = deep(workspace, 3)
    assert "`evidence reparse`" in details
    workspace.run("reparse")
    deep(workspace, 0)
    return details


def test_more_facts_and_other_notes_that_change_no_verdict_are_a_yes(workspace):
    workspace.plan()
    workspace.collect(log=failed_log() + good_log(), score={"value": 12})
    with next_parsers():
        assert "earlier parsers read some files" in deep(workspace, 0)


@pytest.mark.parametrize("value", [7, None])
def test_a_recorded_value_that_no_longer_follows_is_inconclusive(workspace, value):
    workspace.plan(STARTED)
    workspace.collect(log=good_log())
    with next_parser("vllm", reading(kv_cache_tokens=value)):
        assert "reads engine.kv_cache_tokens otherwise" in mended_by_reparse(workspace)


@pytest.mark.parametrize(("weights", "verdict"), [(2, "rejected"), (0.5, "qualified")])
def test_a_new_fact_that_would_change_a_verdict_is_inconclusive(workspace, weights, verdict):
    workspace.plan(STARTED + WEIGHTS.replace("advisory = true\n", ""))
    workspace.collect(log=good_log())
    with next_parser("vllm", reading(weights_gib=weights)):
        assert f"trial/a would be {verdict}, not incomplete" in mended_by_reparse(workspace)
        assert workspace.verdict() == verdict


def test_so_is_one_that_would_take_a_pass_from_an_advisory_gate(workspace):
    workspace.plan(STARTED + '[gates.good]\nadvisory = true\nruns = 2\nrequire = ["score.value >= 10"]\n')
    for start in (0, 1):
        workspace.collect(log=good_log(start), score={"value": 12, "saved": start})
    with next_parser("json", lambda readings: [replace(readings[0], fingerprint="0" * 64)]):
        assert "trial/a would not pass good" in mended_by_reparse(workspace)


@pytest.mark.parametrize(("missed", "code"), [(failed_log(), 3), (good_log(1), 0)], ids=["failed", "ready"])
def test_a_start_that_the_earlier_parser_missed_matters_if_it_failed(workspace, missed, code):
    workspace.plan(STARTED)
    with next_parser("vllm", lambda readings: readings[-1:]):
        workspace.collect(log=missed + good_log())
    with next_parser("vllm"), next_parser("vllm"):
        assert ("trial/a would be rejected, not qualified" in deep(workspace, code)) == bool(code)


def test_starts_whose_borders_and_fingerprints_moved_are_the_same_starts(workspace):
    workspace.plan(STARTED)
    workspace.collect(log=failed_log() + good_log())
    workspace.retract(workspace.candidate()["runs"][0]["id"])

    def moved(readings):
        return [replace(each, first_line=each.first_line + 1, fingerprint=each.fingerprint[::-1]) for each in readings]

    with next_parser("vllm", moved):
        deep(workspace, 0)
        workspace.run("reparse")
        deep(workspace, 0)
    assert (workspace.verdict(), len(workspace.candidate()["runs"])) == ("qualified", 2)


def test_reparse_reaches_an_earlier_recipe(workspace):
    workspace.plan(STARTED)
    workspace.collect(log=good_log())
    workspace.plan(STARTED, CANDIDATE + "settings = { max_num_seqs = 8 }")
    with next_parser("vllm", reading(kv_cache_tokens=7)):
        mended_by_reparse(workspace)


def without_facts(readings):
    return [replace(readings[0], facts=[])]


def test_reparse_reaches_a_source_that_the_plan_has_dropped(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.run("plan", workspace.write(plan_text(STARTED).replace("sources.score", "sources.other")))
    with next_parser("json", without_facts):
        mended_by_reparse(workspace)


def test_reparse_reaches_a_cleaned_copy(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12, "secret": "a name"})
    score = workspace.candidate()["runs"][0]["sources"]["score"]["object"]
    workspace.run("redact", score, "--reason", "a name", "--replace", workspace.write({"value": 12}), "--yes")
    assert workspace.verdict() == "qualified"
    with next_parser("json", without_facts):
        mended_by_reparse(workspace)
    assert workspace.verdict() == "incomplete"


def test_a_newer_parsers_facts_ask_for_an_upgrade(workspace):
    workspace.plan(STARTED)
    with next_parser("vllm"):
        workspace.collect(log=good_log())
    assert "which this release does not have: upgrade" in deep(workspace, 3)


def test_a_version_that_no_release_had_is_a_no(workspace, monkeypatch):
    workspace.plan(STARTED)
    with monkeypatch.context() as patch:
        patch.setitem(formats.ALL_FORMATS, "vllm", replace(formats.ALL_FORMATS["vllm"], version=0))
        workspace.collect(log=good_log())
    assert "its parser and what" in deep(workspace, 1)


def test_a_start_recorded_twice_does_not_stand_for_one_left_out(workspace):
    workspace.plan(STARTED)
    with next_parser("vllm", lambda readings: readings[-1:] * 2):
        workspace.collect(log=failed_log() + good_log())
    assert workspace.verdict() == "qualified"
    with next_parser("vllm"), next_parser("vllm"):
        assert "trial/a would be rejected, not qualified" in mended_by_reparse(workspace)


def test_a_new_fact_that_would_fail_an_advisory_gate_is_inconclusive(workspace):
    workspace.plan(STARTED + WEIGHTS)
    workspace.collect(log=good_log())
    with next_parser("vllm", reading(weights_gib=2)):
        assert "trial/a would not pass light" in mended_by_reparse(workspace)


@pytest.mark.parametrize("others_parsers", [nullcontext, next_parsers], ids=["the same release", "a newer one"])
def test_two_writers_who_add_one_file_to_a_run_are_no_rivals_under_any_parser(workspace, others_parsers):
    workspace.plan()
    run = workspace.collect(score={"value": 12})
    other = join(workspace, "other")
    workspace.collect("--run", run, log=good_log())
    with others_parsers():
        other.collect("--run", run, log=good_log())
    merge(workspace, other)
    with next_parsers():
        assert workspace.verdict() == "qualified"
        deep(workspace, 0)


def test_a_cleaned_copy_overrules_an_erased_logs_word_that_its_arguments_were_cut_off(workspace):
    def cut_off(readings):
        return [replace(readings[0], facts=[fact for fact in readings[0].facts if fact.name != "log.unread_arguments"])]

    workspace.plan(STARTED, CANDIDATE + "settings = { cpu_offload_gb = 8 }")
    with next_parser("vllm", cut_off):
        workspace.collect(log=good_log() + "a name\n")
    log = workspace.candidate()["runs"][0]["sources"]["log"]["object"]
    assert workspace.verdict() == "qualified"
    workspace.run("redact", log, "--reason", "a name", "--replace", workspace.write(good_log()), "--yes")
    assert workspace.verdict() == "rejected"
