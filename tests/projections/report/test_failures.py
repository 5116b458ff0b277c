"""What the report and `explain` show for a failed gate is the failure."""

import json

import pytest

from evidence_ledger.verified_objects import VerifiedObjects
from ledger.disk.folder import LedgerFolder
from ledger.verify.verification import verified_history
from projections.judge.verdicts import assess
from projections.report import comparison
from projections.report.chains import Chains, Value
from tests.projections.report.pages import with_gpu
from tests.support.live import CHAT, SMOKE, live_plan
from tests.support.shared_data import SHARED, needs_shared
from tests.support.workspace import CANDIDATE, STARTED, failed_log, good_log

CASES = """
[sources.cases]
format = "json"
facts.good = { path = "$.rows[?@.passed==true]", take = "count" }
facts.total = { path = "$.rows[*]", take = "count" }
facts.ms = { path = "$.ms" }
"""


def cases(*passed, ms=1.0):
    return {"ms": ms, "rows": [{"answer": "the budget", "passed": each} for each in passed]}


def gate(*require):
    return f"{CASES}[gates.it]\nrequire = {json.dumps(require)}\n"


def failure(workspace, name="it", candidate="a"):
    folder = LedgerFolder(workspace.ledger)
    history = verified_history(folder)
    chains, state = Chains(history, VerifiedObjects(folder)), assess(history, history.entry(candidate)).gates[name]
    return chains.failure(state), chains, state


def places(found):
    return [row.place for row in found.rows]


@pytest.mark.parametrize(
    ("require", "rows"),
    [
        ("cases.good >= 4", ["/rows/1", "/rows/3"]),
        ("cases.good == 4", ["/rows/1", "/rows/3"]),
        ("cases.good == cases.total", ["/rows/1", "/rows/3"]),
        ("cases.total <= cases.good", ["/rows/1", "/rows/3"]),
        ("cases.good / cases.total >= 0.9", ["/rows/1", "/rows/3"]),
        ("cases.total - cases.good < 1", ["/rows/1", "/rows/3"]),
        ("cases.good <= 1", ["/rows/0", "/rows/2"]),
        ("cases.good == 0", ["/rows/0", "/rows/2"]),
    ],
)
def test_a_count_shows_the_side_that_broke_the_comparison(workspace, require, rows):
    workspace.plan(gate("cases.ms < 5", require))
    workspace.collect(log=good_log(), cases=cases(True, False, True, False))
    found, chains, _ = failure(workspace)
    assert found.summary.startswith("2 of 4 counted")
    assert places(found) == rows
    assert "budget" not in json.dumps(chains.data())
    [chain] = [each for each in chains.data()["chains"].values() if each["title"] == "cases.good = 2"]
    assert (chain["summary"], [chains.data()["rows"][at] for at in chain["rows"]]) == found


def test_the_run_that_failed_is_shown_first_though_others_passed(workspace):
    workspace.plan(gate("cases.good >= 2"))
    results = (cases(True, True), cases(True, False), cases(True, True, True))
    runs = [workspace.collect(log=good_log(at), cases=each) for at, each in enumerate(results)]
    assert places(failure(workspace)[0]) == ["/rows/1"]
    first, *others = workspace.run("explain", "a", "it", "--json").json["facts"]
    assert (first["run"], [each["failure"] for each in others]) == (runs[1], [None, None])
    assert [each["pointer"] for each in first["citations"]] == ["/rows/0"]
    [record] = first["failure"]["records"]
    assert (record["place"]["pointer"], record["text"]) == ("/rows/1", '{"passed": false, "answer": "the budget"}')
    assert workspace.run("explain", "a", "cases.good", "--json").json["facts"][1]["failure"] == first["failure"]
    printed = workspace.run("explain", "a", "it").out
    assert '1 of 2 counted; these were not:\n  ! /rows/1 | {"passed": false' in printed
    workspace.run("verify", "--deep")


def test_a_count_below_the_baselines_shows_what_was_not_counted(workspace):
    both = f"{CANDIDATE}baseline = 'old'\n[candidates.old]\n{CANDIDATE}env.OLD = '1'"
    workspace.plan(STARTED + gate("cases.good >= baseline.cases.good"), candidate=both)
    workspace.collect(candidate="old", log=good_log(1), cases=cases(True, True))
    workspace.collect(log=good_log(), cases=cases(False, True))
    assert places(failure(workspace)[0]) == ["/rows/0"]


def test_a_file_that_was_read_under_an_earlier_selector_is_shown_by_that(workspace):
    workspace.plan(gate("cases.good >= 2"))
    workspace.collect(log=good_log(), cases=cases(True, False))
    workspace.plan(gate("cases.good >= 2").replace("==true", "==false"))
    assert places(failure(workspace)[0]) == ["/rows/1"]


def test_redacted_records_are_not_shown(workspace):
    workspace.plan(gate("cases.good >= 2"))
    workspace.collect(log=good_log(), cases=cases(True, False))
    workspace.run("redact", workspace.candidate()["runs"][0]["sources"]["cases"]["object"], "--reason", "r", "--yes")
    assert failure(workspace)[0] == ("", [])
    assert "budget" not in workspace.run("explain", "a", "it", "--json").out


def test_the_extreme_sample_and_the_engines_own_cause_are_quoted(workspace):
    with_gpu(workspace, [4000, 900, 4000])
    assert places(failure(workspace, "room")[0]) == ["3"]
    workspace.collect(log=failed_log(1))
    assert ["KV cache is needed" in row.text for row in failure(workspace, "started")[0].rows] == [True]


def test_a_gate_that_passed_has_no_failure_and_a_figure_keeps_its_order(workspace):
    workspace.plan(gate("cases.ms > 500"))
    workspace.collect(log=good_log(), cases=cases(True, ms=500.0412))
    found, chains, state = failure(workspace)
    [seen] = state.facts
    assert found == ("", [])
    values = [chains.fact(seen), chains.fact(seen, 500), chains.fact(seen, against=[500.04])]
    assert [each.text for each in values] == ["500 ms", "500.04 ms", "500.041 ms"]
    assert {chains.data()["chains"][each.chain]["title"] for each in values} == {"cases.ms = 500.0412"}


def test_figures_that_differ_do_not_read_the_same_side_by_side():
    columns = [{"a.ms": (Value("500 ms", "observed", "f0"), ms)} for ms in (500.01, 500.04, 500.01, 731.26)]
    [line] = comparison.lines(columns)
    assert [(value.text, n) for value, n in line.cells] == [
        ("500.01 ms", 0),
        ("500.04 ms", 1),
        ("500.01 ms", 0),
        ("731 ms", 2),
    ]


def test_a_live_probe_shows_the_attempts_that_failed(workspace):
    two = CHAT.replace("}]", '}, { prompt = "Say: yes", equals = "no" }]')
    workspace.run("run", live_plan(workspace, STARTED + SMOKE + two), code=1)
    found = failure(workspace, "smoke")[0]
    assert found.summary == "2 of 4 attempts failed (2 wrong_answer)"
    assert [row.text.startswith('{"cause": "wrong_answer", "detail": "the answer fails') for row in found.rows] == [
        True
    ] * 2


@needs_shared
def test_the_public_campaign_shows_the_videos_that_failed(workspace):
    case = SHARED / "cases/head-to-head"
    workspace.run("plan", case / "plan.toml")
    files = (
        f"{role}={case}/qwen-122b/{name}" for role, name in (("log", "startup.log"), ("multimodal", "multimodal.json"))
    )
    workspace.run("collect", "qwen-122b", *files)
    found = failure(workspace, "multimodal", "qwen-122b")[0]
    workspace.run("collect", "qwen-122b", f"log={case}/qwen-122b/first-attempt.log")
    announced, cause = failure(workspace, "started", "qwen-122b")[0].rows
    assert announced.text.endswith("1 validation error for ModelConfig")
    assert "Value error, " in cause.text
    assert found.summary.startswith("12 of 30 counted")
    assert [row.text.startswith('{"passed": false') for row in found.rows] == [True] * 3
