"""One test for each rule of gate states and verdicts."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.events.bodies.runs import RunFinished, RunStarted
from ledger.events.encoding import encode_body
from ledger.events.versions import NEWEST
from tests.support.workspace import GOOD_SCORE, STARTED, Workspace, cut_log, failed_log, good_log, plan_text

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


def test_each_start_in_a_log_is_a_run_and_the_files_belong_to_the_last(workspace):
    workspace.plan()
    last = workspace.collect(log=failed_log(0) + failed_log(1) + good_log(2), score={"value": 12})
    runs = workspace.candidate()["runs"]
    assert [list(run["sources"]) for run in runs] == [["log"], ["log"], ["log", "score"]]
    assert runs[-1]["id"] == last
    assert workspace.states() == {"identity": "passed", "started": "failed", "good": "passed"}


def test_a_gate_is_judged_within_each_run(workspace):
    workspace.plan(gate(["score.value >= 10", "gpu.free_mib.min >= 1"]))
    workspace.collect(log=good_log(0), score={"value": 12})
    workspace.collect(log=good_log(1), gpu="memory.free [MiB], memory.used [MiB]\n900 MiB, 100 MiB\n")
    assert workspace.states()["good"] == "missing"


def test_a_retracted_run_neither_fails_nor_passes_and_stays_in_sight(workspace):
    workspace.plan()
    bad, good = workspace.collect(log=failed_log()), workspace.collect(log=good_log(), score={"value": 12})
    workspace.retract(bad, "the wrong flag")
    assert workspace.verdict() == "qualified"
    assert [(each["run"], each["reason"]) for each in workspace.candidate()["retracted"]] == [(bad, "the wrong flag")]
    assert f"RETRACTED by the owner ({workspace.owner[:12]}): the wrong flag" in workspace.run("gates").out
    workspace.retract(good)
    assert workspace.states() == {"identity": "missing", "started": "missing", "good": "not_run"}


@pytest.mark.parametrize(
    "failing",
    [{"score": {"value": 1}}, {"log": cut_log(9), "score": {"value": 1}}, {"log": failed_log(), "score": {"value": 1}}],
)
def test_a_failure_always_counts(workspace, failing):
    workspace.plan()
    workspace.collect(**failing)
    for start in range(3):
        workspace.collect(log=good_log(start), score={"value": 12 + start})
    assert workspace.states()["good"] == "failed"


def test_a_failed_comparison_counts_though_another_has_no_evidence(workspace):
    workspace.plan(gate(["gpu.free_mib.min >= 1", "score.value >= 10"]))
    workspace.collect(log=good_log(), score={"value": 1})
    assert workspace.states()["good"] == "failed"


def test_a_pass_counts_only_from_a_run_whose_own_identity_passed(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    workspace.collect(score={"value": 12})
    assert workspace.states() == {"identity": "passed", "started": "passed", "good": "missing"}
    assert "identity gate has not passed" in workspace.candidate()["gates"]["good"]["reason"]


@pytest.mark.parametrize("copy", ['{"value": 12}', '{\r\n  "value": 12.0\r\n}\r\n'])
def test_copies_of_one_result_count_once(workspace, copy):
    workspace.plan(gate(["score.value >= 10"], runs=2))
    workspace.collect(log=good_log(0), score='{"value": 12}')
    workspace.collect(log=good_log(1), score=copy)
    assert workspace.states()["good"] == "missing"
    workspace.collect(log=good_log(2), score={"value": 13})
    assert workspace.states()["good"] == "passed"


def test_one_start_counts_once_however_often_it_is_brought(workspace):
    workspace.plan(gate(["engine.outcome == 'ready'"], runs=2))
    served_longer = good_log().replace(
        "INFO:     Shutting down", 'INFO:     127.0.0.1:1 - "GET /health HTTP/1.1" 200 OK'
    )
    for at, log in enumerate((good_log() * 2, good_log().replace("\n", "\r\n"), served_longer)):
        workspace.collect(log=log, score={"value": at})
    assert workspace.states()["good"] == "missing"
    workspace.collect(log=good_log(1))
    assert workspace.states()["good"] == "passed"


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
def test_numbers_compare_by_value_and_unlike_types_never_pass(workspace, value, require, state):
    workspace.plan(gate([f"score.value {require}"]))
    workspace.collect(log=good_log(), score={"value": value})
    assert workspace.states()["good"] == state


@pytest.mark.parametrize("require", ["== 'ready'", "!= 'failed'"])
def test_an_incomplete_outcome_is_no_evidence(workspace, require):
    workspace.plan(gate([f"engine.outcome {require}"]))
    workspace.collect(log=cut_log())
    assert (workspace.states()["good"], workspace.verdict()) == ("missing", "incomplete")


def test_failed_takes_more_broken_runs_than_are_allowed(workspace):
    workspace.plan(gate(["score.value >= 10"], allowed_failures=1))
    workspace.collect(log=good_log(0), score={"value": 1})
    assert workspace.states()["good"] == "missing"
    workspace.collect(log=good_log(1), score={"value": 12})
    assert workspace.states()["good"] == "passed"
    assert "allowed to fail in 1 of 2 runs" in workspace.run("gates").out
    workspace.collect(log=good_log(2), score={"value": 1})
    assert workspace.states()["good"] == "failed"


def test_passed_takes_enough_runs_that_met_every_comparison(workspace):
    workspace.plan(gate(["score.value >= 10", "engine.kv_cache_tokens >= 512"], runs=2))
    workspace.collect(log=good_log(0), score={"value": 12})
    assert workspace.candidate()["gates"]["good"]["reason"] == "met in 1 of the 2 runs needed"
    workspace.collect(log=good_log(1), score={"value": 13})
    assert workspace.states()["good"] == "passed"


def test_a_run_that_brought_the_source_without_the_fact_keeps_the_gate_from_passing(workspace):
    workspace.plan()
    workspace.collect(log=good_log(0), score={"value": 12})
    workspace.collect(log=good_log(1))
    assert workspace.states()["good"] == "passed"
    silent = workspace.collect(log=good_log(2), score={"error": "timed out"})
    assert workspace.states()["good"] == "missing"
    assert workspace.candidate()["gates"]["good"]["reason"] == (
        f"run {silent[:8]} did not report score.value; "
        "the gate would pass without that run, which `evidence retract` can withdraw"
    )


def test_a_run_that_did_not_get_past_after_may_lack_the_fact(workspace):
    workspace.plan(STARTED + CONTEXT + GOOD_SCORE)
    workspace.collect(log=failed_log(), score={})
    workspace.collect(log=good_log(), score={"value": 12})
    assert workspace.states() == {"identity": "passed", "started": "failed", "context": "passed", "good": "passed"}


def test_not_run_is_no_evidence_behind_a_gate_that_did_not_pass(workspace):
    workspace.plan(STARTED + CONTEXT + GOOD_SCORE.replace('["started"]', '["context"]'))
    workspace.collect(log=failed_log())
    assert workspace.states() == {"identity": "passed", "started": "failed", "context": "not_run", "good": "not_run"}


def test_missing_is_no_evidence_where_nothing_stood_in_the_way(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    assert workspace.states()["good"] == "missing"
    assert workspace.run("gates", code=3).out.startswith("a: incomplete")


def test_a_candidate_is_rejected_by_a_binding_gate_whatever_else_is_missing(workspace):
    workspace.plan()
    workspace.collect(score={"value": 1})
    assert workspace.run("gates", code=1).out.startswith("a: rejected")


@pytest.mark.parametrize("score", [{"score": {"value": 1}}, {}])
def test_an_advisory_gate_decides_nothing(workspace, score):
    workspace.plan(gate(["score.value >= 10"], advisory="true"))
    workspace.collect(log=good_log(), **score)
    assert workspace.states()["good"] == ("failed" if score else "missing")
    assert workspace.run("gates", code=0).out.startswith("a: qualified")


@pytest.mark.parametrize("status", ["unfinished", "interrupted"])
def test_a_run_that_did_not_complete_keeps_a_candidate_from_qualifying(workspace, status):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    candidate, plan = workspace.candidate()["id"], workspace.events("plan.*")[0]["id"]
    with workspace.writer().commit() as commit:
        run = commit.add(RunStarted(candidate=candidate, plan=plan, mode="launched"))
        if status == "interrupted":
            commit.add(RunFinished(candidate=candidate, run=run, status=status))
    assert set(workspace.states().values()) == {"passed"}
    assert (workspace.verdict(), workspace.candidate()["runs"][1]["status"]) == ("incomplete", status)
    workspace.retract(run)
    assert workspace.verdict() == "qualified"


def test_a_log_that_stops_before_its_outcome_is_an_unfinished_run(workspace):
    workspace.plan(CONTEXT.replace('after = ["started"]', ""))
    workspace.collect(log=cut_log())
    assert (workspace.states()["context"], workspace.verdict()) == ("passed", "incomplete")


def test_a_plan_can_demand_launched_runs(workspace):
    workspace.plan(top='run_mode = "launched"')
    workspace.collect(log=good_log(), score={"value": 12})
    assert workspace.states()["started"] == "missing"
    assert "it was collected, and the plan's run_mode demands launched runs" in workspace.run("gates", code=3).out


@pytest.mark.parametrize(
    ("kind", "version", "about", "verdict"),
    [
        ("run.annulled", 1, "a", "incomplete"),
        ("run.finished", NEWEST + 1, "a", "incomplete"),
        ("ledger.sealed", 1, "nobody", "incomplete"),
        ("run.annulled", 1, "another", "qualified"),
        ("x.note", 7, "a", "qualified"),
    ],
)
def test_an_event_from_a_later_release_verifies_and_holds_its_subjects_back(workspace, kind, version, about, verdict):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    subjects = {"a": [workspace.candidate()["id"]], "another": ["f" * 64], "nobody": []}[about]
    with workspace.writer().commit() as commit:
        commit.add_encoded(kind, subjects, encode_body(kind, version, {}))
    workspace.run("verify")
    workspace.run("project", "--out", "out")
    assert workspace.verdict() == verdict
    assert f'"verdict": "{verdict}"' in (workspace.folder / "out/trial/gates.json").read_text()


def test_with_its_bytes_gone_a_failure_stands_and_a_pass_does_not(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 1})
    for source in workspace.candidate()["runs"][0]["sources"].values():
        workspace.object_path(source["object"]).unlink()
    assert workspace.states() == {"identity": "missing", "started": "missing", "good": "failed"}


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
        workspace = Workspace(folder)
        workspace.run("init")
        workspace.plan(gates)
        for at, other in enumerate(others):
            early = cut_log(at + 1).partition("(Worker")[0]
            workspace.collect(
                **{"died": {"log": failed_log(at)}, "cut off": {"log": early}}.get(other, {"score": {"value": 20 + at}})
            )
        return workspace, workspace.collect(**files) if files else None

    with tempfile.TemporaryDirectory() as scratch:
        workspace, run = record(Path(scratch) / "whole", files)
        blocked = "log" in roles and not keys["after"] and {"died", "cut off"} & set(others)
        assert workspace.states()["good"] == ("missing" if blocked else "passed")
        stored = workspace.object_path(workspace.candidate()["runs"][-1]["sources"][victim]["object"])
        if way == "never brought":
            workspace, _ = record(Path(scratch) / "less", {role: files[role] for role in files.keys() - {victim}})
        elif way == "fact taken out":
            workspace, _ = record(Path(scratch) / "less", files | {victim: SOURCES[victim][2]})
        elif way == "retracted":
            workspace.retract(run)
        elif way == "object removed":
            stored.unlink()
        elif way == "object changed":
            stored.write_bytes(stored.read_bytes() + b"\n")
        elif way == "body removed":
            lines = workspace.segment.read_bytes().split(b"\n")
            named = stored.name.encode()
            workspace.segment.write_bytes(
                b"\n".join(line.partition(b"\t")[0] if named in line else line for line in lines)
            )
        else:
            workspace.plan(gates, candidate='model = "HuggingFaceTB/SmolLM2-135M-Instruct"\nsettings.max_num_seqs = 4')
        assert workspace.states()["good"] != "passed"
        assert workspace.verdict() != "qualified"


@pytest.mark.parametrize("require", ["score.value == score.model", "score.value != 'violet-7421'"])
def test_a_value_that_was_masked_is_no_evidence(workspace, require):
    workspace.run(
        "plan",
        workspace.write(
            plan_text(gate([require])).replace('$.value"', '$.value.secret"').replace('$.model"', '$.model.secret"')
        ),
    )
    workspace.collect(log=good_log(), score={"value": {"secret": "violet-7421"}, "model": {"secret": "banana-0000"}})
    assert workspace.states()["good"] == "missing"
    assert "masked as a credential" in workspace.candidate()["gates"]["good"]["reason"]


def test_rounding_does_not_hide_why_a_comparison_broke(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 9.99999999999999})
    assert "is 9.99999999999999, needs >= 10" in workspace.run("gates", code=1).out
