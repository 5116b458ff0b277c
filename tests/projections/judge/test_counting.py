"""No copy of a result counts as another, and no failed start is taken for a copy."""

import pytest

from tests.collectors.parsers.logs.composed import LLAMA_GOOD
from tests.support.team import join, merge
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, good_log

LLAMA = 'engine = "llama.cpp"\nmodel = "models/base-7b.gguf"'
# These have no time in them, so every try reads the same.
READY = "\n".join(LLAMA_GOOD) + "\n"
FAILED = "\n".join([*LLAMA_GOOD[:6], "main: exiting due to model loading error"]) + "\n"


def source(desk, role, name="a"):
    return desk.candidate(name)["runs"][0]["sources"][role]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_log_that_has_grown_adds_each_failed_try(desk, ending):
    desk.plan(STARTED + "allowed_failures = 2", candidate=LLAMA)
    desk.collect(log=FAILED)
    desk.collect(log=2 * FAILED)
    assert len(desk.candidate()["runs"]) == 2
    for log in (3 * FAILED + READY, (3 * FAILED + READY).replace("\n", ending)):
        desk.collect(log=log)
        assert (len(desk.candidate()["runs"]), desk.verdict()) == (4, "rejected")
    desk.run("verify", "--deep")


def test_one_retraction_withdraws_one_failed_try(desk):
    desk.plan(STARTED, candidate=LLAMA)
    desk.retract(desk.collect(log=FAILED))
    desk.collect(log=2 * FAILED + READY)
    assert desk.verdict() == "rejected"


@pytest.mark.parametrize("cleaned_first", [False, True])
@pytest.mark.parametrize("role", ["log", "score"])
def test_a_cleaned_copy_is_no_second_result(desk, role, cleaned_first):
    desk.plan(STARTED + (GOOD_SCORE if role == "score" else "") + "runs = 2")
    files = {"log": good_log(), "score": '{"value": 11, "host": "127.0.0.1"}'}
    cleaned = files | {role: files[role].replace("127.0.0.1", "HOST")}
    desk.collect(**files)
    if cleaned_first:
        desk.collect(**cleaned)
    desk.run("redact", source(desk, role)["object"], "--replace", desk.write(cleaned[role]), "--reason", "x", "--yes")
    desk.collect(**cleaned)
    assert (len(desk.candidate()["runs"]), desk.verdict()) == (1 + cleaned_first, "incomplete")
    desk.collect(log=good_log(1), score={"value": 12})
    assert desk.verdict() == "qualified"


def test_a_log_with_its_head_cut_off_is_no_second_start(desk):
    desk.plan(STARTED + "runs = 2")
    lines = good_log().splitlines(keepends=True)
    for first in range(30):
        desk.collect(log="".join(lines[first:]))
    assert desk.verdict() == "incomplete"
    desk.collect(log=good_log(1))
    assert desk.verdict() == "qualified"


def test_verify_tells_of_one_result_that_two_writers_gave_to_two_candidates(desk):
    desk.plan(candidate=f'{CANDIDATE}[candidates.b]\n{CANDIDATE}env = {{ X = "2" }}')
    other = join(desk, "other")
    desk.collect(log=good_log(), score={"value": 12})
    other.collect(candidate="b", log=good_log(1), score={"value": 12})
    assert "not marked as shared" not in desk.run("verify", "--json").out
    merge(desk, other)
    assert "not marked as shared" in desk.run("verify", "--json").out


def test_a_gate_that_one_silent_run_holds_back_says_how_to_go_on(desk):
    desk.plan()
    silent = desk.collect(log=good_log(), score={})
    assert "retract" not in desk.candidate()["gates"]["good"]["reason"]
    desk.collect(log=good_log(1), score={"value": 12})
    assert "evidence retract" in desk.candidate()["gates"]["good"]["reason"]
    another = desk.collect(log=good_log(2), score={"other": 1})
    assert "without that run and 1 more" in desk.candidate()["gates"]["good"]["reason"]
    desk.retract(another)
    desk.retract(silent)
    assert desk.verdict() == "qualified"


def test_failed_tries_that_differ_only_before_the_model_is_named_both_count(desk):
    desk.plan(STARTED + "allowed_failures = 1", candidate=LLAMA)
    first, rest = FAILED.split("\n", 1)
    for free in (14807, 14790):
        desk.collect(log=f"{first}\nllama_params_fit: {free} MiB free\n{rest}")
    desk.collect(log=READY)
    assert desk.verdict() == "rejected"


def test_naming_an_earlier_start_with_its_log_doubles_no_failure(desk):
    desk.plan(candidate=LLAMA)
    desk.collect(log=2 * FAILED)
    files = f"log={desk.write(2 * FAILED)}", f"score={desk.write({'value': 12})}"
    assert "an earlier start" in desk.refused("collect", "a", *files, "--run", desk.candidate()["runs"][0]["id"])
