"""One test for each rule of gate states and verdicts."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.events.bodies.runs import RunFinished, RunStarted
from ledger.events.encoding import encode_body
from tests.support.workspace import GOOD_SCORE, STARTED, Desk, cut_log, failed_log, good_log, plan_text

CONTEXT = """
[gates.context]
after = ["started"]
require = ["engine.kv_cache_tokens >= engine.max_model_len"]
"""


def gate(require, **keys):
    return (
        STARTED
        + f"[gates.good]\nrequire = {require!r}\n"
        + "".join(f"{key} = {value}\n" for key, value in keys.items())
    )


def test_each_start_in_a_log_is_a_run_and_the_files_belong_to_the_last(desk):
    desk.plan()
    last = desk.collect(log=failed_log(0) + failed_log(1) + good_log(2), score={"value": 12})
    runs = desk.candidate()["runs"]
    assert [list(run["sources"]) for run in runs] == [["log"], ["log"], ["log", "score"]]
    assert runs[-1]["id"] == last
    assert desk.states() == {"identity": "passed", "started": "failed", "good": "passed"}


def test_a_gate_is_judged_within_each_run(desk):
    desk.plan(gate(["score.value >= 10", "gpu.free_mib.min >= 1"]))
    desk.collect(log=good_log(0), score={"value": 12})
    desk.collect(log=good_log(1), gpu="memory.free [MiB], memory.used [MiB]\n900 MiB, 100 MiB\n")
    assert desk.states()["good"] == "missing"


def test_a_retracted_run_neither_fails_nor_passes_and_stays_in_sight(desk):
    desk.plan()
    bad, good = desk.collect(log=failed_log()), desk.collect(log=good_log(), score={"value": 12})
    desk.retract(bad, "the wrong flag")
    assert desk.verdict() == "qualified"
    assert [(each["run"], each["reason"]) for each in desk.candidate()["retracted"]] == [(bad, "the wrong flag")]
    assert "RETRACTED: the wrong flag" in desk.run("gates").out
    desk.retract(good)
    assert desk.states() == {"identity": "missing", "started": "missing", "good": "not_run"}


@pytest.mark.parametrize(
    "failing",
    [{"score": {"value": 1}}, {"log": cut_log(9), "score": {"value": 1}}, {"log": failed_log(), "score": {"value": 1}}],
)
def test_a_failure_always_counts(desk, failing):
    desk.plan()
    desk.collect(**failing)
    for start in range(3):
        desk.collect(log=good_log(start), score={"value": 12 + start})
    assert desk.states()["good"] == "failed"


def test_a_failed_comparison_counts_though_another_has_no_evidence(desk):
    desk.plan(gate(["gpu.free_mib.min >= 1", "score.value >= 10"]))
    desk.collect(log=good_log(), score={"value": 1})
    assert desk.states()["good"] == "failed"


def test_a_pass_counts_only_from_a_run_whose_own_identity_passed(desk):
    desk.plan()
    desk.collect(log=good_log())
    desk.collect(score={"value": 12})
    assert desk.states() == {"identity": "passed", "started": "passed", "good": "missing"}
    assert "identity has not passed" in desk.candidate()["gates"]["good"]["reason"]


@pytest.mark.parametrize("copy", ['{"value": 12}', '{\r\n  "value": 12.0\r\n}\r\n'])
def test_copies_of_one_result_count_once(desk, copy):
    desk.plan(gate(["score.value >= 10"], runs=2))
    desk.collect(log=good_log(0), score='{"value": 12}')
    desk.collect(log=good_log(1), score=copy)
    assert desk.states()["good"] == "missing"
    desk.collect(log=good_log(2), score={"value": 13})
    assert desk.states()["good"] == "passed"


def test_one_start_counts_once_however_often_it_is_brought(desk):
    desk.plan(gate(["engine.outcome == 'ready'"], runs=2))
    served_longer = good_log().replace(
        "INFO:     Shutting down", 'INFO:     127.0.0.1:1 - "GET /health HTTP/1.1" 200 OK'
    )
    for at, log in enumerate((good_log() * 2, good_log().replace("\n", "\r\n"), served_longer)):
        desk.collect(log=log, score={"value": at})
    assert desk.states()["good"] == "missing"
    desk.collect(log=good_log(1))
    assert desk.states()["good"] == "passed"


@pytest.mark.parametrize(
    ("value", "require", "state"),
    [
        (10.0, "== 10", "passed"),
        (10, "<= 1e1", "passed"),
        (True, "== true", "passed"),
        ("10", "== '10'", "passed"),
        *((unlike, sign, "failed") for unlike in ("10", True, [10], {"a": 10}) for sign in ("== 10", "!= 3", ">= 1")),
        (1, "== true", "failed"),
        (0, "!= 'a'", "failed"),
    ],
)
def test_numbers_compare_by_value_and_unlike_types_never_pass(desk, value, require, state):
    desk.plan(gate([f"score.value {require}"]))
    desk.collect(log=good_log(), score={"value": value})
    assert desk.states()["good"] == state


@pytest.mark.parametrize("require", ["== 'ready'", "!= 'failed'"])
def test_an_incomplete_outcome_is_no_evidence(desk, require):
    desk.plan(gate([f"engine.outcome {require}"]))
    desk.collect(log=cut_log())
    assert (desk.states()["good"], desk.verdict()) == ("missing", "incomplete")


def test_failed_takes_more_broken_runs_than_are_allowed(desk):
    desk.plan(gate(["score.value >= 10"], allowed_failures=1))
    desk.collect(log=good_log(0), score={"value": 1})
    assert desk.states()["good"] == "missing"
    desk.collect(log=good_log(1), score={"value": 12})
    assert desk.states()["good"] == "passed"
    assert "allowed to fail in 1 of 2 runs" in desk.run("gates").out
    desk.collect(log=good_log(2), score={"value": 1})
    assert desk.states()["good"] == "failed"


def test_passed_takes_enough_runs_that_met_every_comparison(desk):
    desk.plan(gate(["score.value >= 10", "engine.kv_cache_tokens >= 512"], runs=2))
    desk.collect(log=good_log(0), score={"value": 12})
    assert desk.candidate()["gates"]["good"]["reason"] == "met in 1 of the 2 runs needed"
    desk.collect(log=good_log(1), score={"value": 13})
    assert desk.states()["good"] == "passed"


def test_a_run_that_brought_the_source_without_the_fact_keeps_the_gate_from_passing(desk):
    desk.plan()
    desk.collect(log=good_log(0), score={"value": 12})
    desk.collect(log=good_log(1))
    assert desk.states()["good"] == "passed"
    silent = desk.collect(log=good_log(2), score={"error": "timed out"})
    assert desk.states()["good"] == "missing"
    assert desk.candidate()["gates"]["good"]["reason"] == (
        f"run {silent[:8]}: its score does not give score.value; "
        "it passes without that run, which `evidence retract` withdraws"
    )


def test_a_run_that_did_not_get_past_after_may_lack_the_fact(desk):
    desk.plan(STARTED + CONTEXT + GOOD_SCORE)
    desk.collect(log=failed_log(), score={})
    desk.collect(log=good_log(), score={"value": 12})
    assert desk.states() == {"identity": "passed", "started": "failed", "context": "passed", "good": "passed"}


def test_not_run_is_no_evidence_behind_a_gate_that_did_not_pass(desk):
    desk.plan(STARTED + CONTEXT + GOOD_SCORE.replace('["started"]', '["context"]'))
    desk.collect(log=failed_log())
    assert desk.states() == {"identity": "passed", "started": "failed", "context": "not_run", "good": "not_run"}


def test_missing_is_no_evidence_where_nothing_stood_in_the_way(desk):
    desk.plan()
    desk.collect(log=good_log())
    assert desk.states()["good"] == "missing"
    assert desk.run("gates", code=3).out.startswith("a: incomplete")


def test_a_candidate_is_rejected_by_a_binding_gate_whatever_else_is_missing(desk):
    desk.plan()
    desk.collect(score={"value": 1})
    assert desk.run("gates", code=1).out.startswith("a: rejected")


@pytest.mark.parametrize("score", [{"score": {"value": 1}}, {}])
def test_an_advisory_gate_decides_nothing(desk, score):
    desk.plan(gate(["score.value >= 10"], advisory="true"))
    desk.collect(log=good_log(), **score)
    assert desk.states()["good"] == ("failed" if score else "missing")
    assert desk.run("gates", code=0).out.startswith("a: qualified")


@pytest.mark.parametrize("status", ["unfinished", "interrupted"])
def test_a_run_that_did_not_complete_keeps_a_candidate_from_qualifying(desk, status):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 12})
    candidate, plan = desk.candidate()["id"], desk.events("plan.*")[0]["id"]
    with desk.writer().commit() as commit:
        run = commit.add(RunStarted(candidate=candidate, plan=plan, mode="launched"))
        if status == "interrupted":
            commit.add(RunFinished(candidate=candidate, run=run, status=status))
    assert set(desk.states().values()) == {"passed"}
    assert (desk.verdict(), desk.candidate()["runs"][1]["status"]) == ("incomplete", status)
    desk.retract(run)
    assert desk.verdict() == "qualified"


def test_a_log_that_stops_before_its_outcome_is_an_unfinished_run(desk):
    desk.plan(CONTEXT.replace('after = ["started"]', ""))
    desk.collect(log=cut_log())
    assert (desk.states()["context"], desk.verdict()) == ("passed", "incomplete")


def test_a_plan_can_demand_launched_runs(desk):
    desk.plan(top='run_mode = "launched"')
    desk.collect(log=good_log(), score={"value": 12})
    assert desk.states()["started"] == "missing"
    assert "it is asserted, and the plan demands launched runs" in desk.run("gates", code=3).out


@pytest.mark.parametrize(
    ("kind", "version", "about", "verdict"),
    [
        ("run.annulled", 1, "a", "incomplete"),
        ("run.finished", 2, "a", "incomplete"),
        ("ledger.sealed", 1, "nobody", "incomplete"),
        ("run.annulled", 1, "another", "qualified"),
        ("x.note", 7, "a", "qualified"),
    ],
)
def test_an_event_from_a_later_release_verifies_and_holds_its_subjects_back(desk, kind, version, about, verdict):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 12})
    subjects = {"a": [desk.candidate()["id"]], "another": ["f" * 64], "nobody": []}[about]
    with desk.writer().commit() as commit:
        commit.add_encoded(kind, subjects, encode_body(kind, version, {}))
    desk.run("verify")
    desk.run("project", "--out", "out")
    assert desk.verdict() == verdict
    assert f'"verdict": "{verdict}"' in (desk.folder / "out/trial/gates.json").read_text()


def test_with_its_bytes_gone_a_failure_stands_and_a_pass_does_not(desk):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 1})
    for source in desk.candidate()["runs"][0]["sources"].values():
        desk.object_path(source["object"]).unlink()
    assert desk.states() == {"identity": "missing", "started": "missing", "good": "failed"}


SOURCES = {
    "log": ("engine.kv_cache_tokens >= 512", good_log(), good_log().replace("KV cache size", "something else")),
    "score": ("score.value >= 10", '{"value": 12}', '{"other": 12}'),
    "gpu": ("gpu.free_mib.min >= 1", "index, memory.free [MiB]\n0, 9 MiB\n", "index, memory.free [MiB]\n0, [N/A]\n"),
}
WAYS = [
    "never brought",
    "fact taken out",
    "retracted",
    "object removed",
    "object changed",
    "body removed",
    "new recipe",
]


@settings(max_examples=80)
@given(
    roles=st.lists(st.sampled_from(list(SOURCES)), min_size=1, unique=True),
    keys=st.fixed_dictionaries({"allowed_failures": st.integers(0, 2), "after": st.sampled_from([[], ["started"]])}),
    others=st.lists(st.sampled_from(["died", "cut off", "bare score"]), max_size=3),
    way=st.sampled_from(WAYS),
    data=st.data(),
)
def test_taking_away_the_only_evidence_never_leaves_a_gate_passed(roles, keys, others, way, data):
    victim = data.draw(st.sampled_from(roles))
    gates = gate([SOURCES[role][0] for role in roles], **keys)
    files = {role: SOURCES[role][1] for role in {"log", *roles}}

    def record(folder, files):
        desk = Desk(folder)
        desk.run("init")
        desk.plan(gates)
        for at, other in enumerate(others):
            early = cut_log(at + 1).partition("(Worker")[0]
            desk.collect(
                **{"died": {"log": failed_log(at)}, "cut off": {"log": early}}.get(other, {"score": {"value": 20 + at}})
            )
        return desk, desk.collect(**files) if files else None

    with tempfile.TemporaryDirectory() as scratch:
        desk, run = record(Path(scratch) / "whole", files)
        blocked = "log" in roles and not keys["after"] and {"died", "cut off"} & set(others)
        assert desk.states()["good"] == ("missing" if blocked else "passed")
        stored = desk.object_path(desk.candidate()["runs"][-1]["sources"][victim]["object"])
        if way == "never brought":
            desk, _ = record(Path(scratch) / "less", {role: files[role] for role in files.keys() - {victim}})
        elif way == "fact taken out":
            desk, _ = record(Path(scratch) / "less", files | {victim: SOURCES[victim][2]})
        elif way == "retracted":
            desk.retract(run)
        elif way == "object removed":
            stored.unlink()
        elif way == "object changed":
            stored.write_bytes(stored.read_bytes() + b"\n")
        elif way == "body removed":
            lines = desk.segment.read_bytes().split(b"\n")
            named = stored.name.encode()
            desk.segment.write_bytes(b"\n".join(line.partition(b"\t")[0] if named in line else line for line in lines))
        else:
            desk.plan(gates, candidate='model = "HuggingFaceTB/SmolLM2-135M-Instruct"\nsettings.max_num_seqs = 4')
        assert desk.states()["good"] != "passed"
        assert desk.verdict() != "qualified"


@pytest.mark.parametrize("require", ["score.value == score.model", "score.value != 'violet-7421'"])
def test_a_value_that_was_masked_is_no_evidence(desk, require):
    desk.run(
        "plan",
        desk.write(
            plan_text(gate([require])).replace('$.value"', '$.value.secret"').replace('$.model"', '$.model.secret"')
        ),
    )
    desk.collect(log=good_log(), score={"value": {"secret": "violet-7421"}, "model": {"secret": "banana-0000"}})
    assert desk.states()["good"] == "missing"
    assert "masked as a credential" in desk.candidate()["gates"]["good"]["reason"]


def test_rounding_does_not_hide_why_a_comparison_broke(desk):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 9.99999999999999})
    assert "is 9.99999999999999, needs >= 10" in desk.run("gates", code=1).out
