"""Gates on load and on pass rates. The load probe's record is composed, and all else is the product's own."""

import json
import re

import pytest

from collectors.live.probes import registry
from collectors.live.probes.kinds import load
from projections.documents.models.gates import LoadLevel
from projections.report import load_table
from tests.support.campaigns import audit, values
from tests.support.live import live_plan
from tests.support.load_records import level, lines_of, load_probe, request, steady
from tests.support.workspace import STARTED

PROBE = """
[probes.load]
kind = "load"
requests = 100
input_tokens = 64
output_tokens = 11
timeout_s = 9
slo = { ttft_ms = 100 }
"""


@pytest.fixture
def judged(workspace, monkeypatch):
    def judge(axis, levels, expected, head=None):
        """`expected` has a state, and perhaps words of its reason, for each gate's comparisons."""
        kind = registry.Kind(load.inputs, lambda probe, target: (line for line in lines_of(head or probe, *levels)))
        monkeypatch.setitem(registry.KINDS, "load", kind)
        check(workspace, f"{PROBE}{axis}\n", expected)

    return judge


def check(workspace, probe, expected):
    gates = "".join(f"[gates.g{at}]\nrequire = {json.dumps(text.split('; '))}\n" for at, text in enumerate(expected))
    workspace.run("run", live_plan(workspace, STARTED + probe + gates), code=None)
    found = workspace.candidate()["gates"]
    for at, (text, wanted) in enumerate(expected.items()):
        state, _, words = wanted.partition(": ")
        assert (text, found[f"g{at}"]["state"]) == (text, state), found[f"g{at}"]["reason"]
        assert words in found[f"g{at}"]["reason"]


def test_gates_prints_the_last_runs_table_and_what_the_earlier_runs_showed(judged, workspace):
    for slow in (0, 10, 0, 10):
        judged("concurrency = [1, 2]", [level(1, steady()), level(2, steady(slow))], {"load.failed == 0": "passed"})
    last, slo = workspace.candidate()["runs"][-1]["id"], "with 95% within TTFT 100 ms"
    for format in ("table", "markdown"):
        shown = workspace.run("gates", "--format", format).out
        assert shown.count("TTFT p50/95") == 1
        assert re.search(rf", run {last[:8]}: +holds concurrency 1 {slo}", shown)
        earlier = re.findall("not shown:? +(.*)", shown)
        assert earlier == [f"2 earlier runs: holds concurrency 2 {slo}", f"1 earlier run: holds concurrency 1 {slo}"]
    assert workspace.run("explain", "a", "load").out.count("TTFT p50/95") == 4


def test_a_latency_in_a_load_table_stays_on_its_side_of_the_slo():
    measured = LoadLevel(name="c1", level=1, facts={"passed": 9, "ttft_ms.p50": 45.678, "ttft_ms.p95": 100.04})
    assert load_table.rows("concurrency", [measured], {"ttft_ms": 100, "share": 0.95})[1] == ["1", "45.7/100.04"]


def test_undecided_is_no_evidence(judged, workspace):
    levels = [level(1, steady()), level(2, steady(slow=5)), level(4, steady(slow=10))]
    expected = {
        "load.c1.slo == 'met'": "passed",
        "load.c2.slo == 'met'": "missing: 5 requests missed the SLO, which is more than the 1 that would meet it",
        "load.c2.slo != 'missed'": "missing",
        "load.c4.slo == 'met'": "failed: load.c4.slo is 'missed'",
        "load.c2.ttft_ms.p50 <= 100": "passed",
        "load.capacity.concurrency >= 1": "passed",
        "load.capacity.concurrency >= 2": "missing: the capacity may be above 1, as load.c2 is undecided",
        "load.capacity.concurrency >= 3": "failed: load.capacity.concurrency is 1, needs >= 3",
        "load.capacity.output_tokens_per_s >= 70": "passed",
        "load.capacity.output_tokens_per_s >= 80": "failed",
    }
    judged("concurrency = [1, 2, 4]", levels, expected)
    audit(workspace)
    [run] = json.loads((workspace.folder / "out/trial/gates.json").read_bytes())["candidates"]["a"]["runs"]
    assert [each["facts"]["slo"] for each in run["load"]["load"]["levels"]] == ["met", "undecided", "missed"]


def test_a_level_at_which_the_client_was_the_limit_neither_passes_nor_fails(judged):
    limited = "missing: the client was the limit"
    expected = {
        "load.c2.slo == 'met'": limited,
        "load.c2.ttft_ms.p50 <= 100": limited,
        "load.c2.output_tokens_per_s >= 1000": limited,
        "load.c1.ttft_ms.p50 <= load.c2.ttft_ms.p50": limited,
        "load.capacity.concurrency >= 2": limited,
        "load.capacity.output_tokens_per_s >= 1000": limited,
        "load.c2.client.cpu_percent <= 50": "failed",
        "load.failed == 0": "passed",
    }
    judged("concurrency = [1, 2]", [level(1, steady()), level(2, steady(), cpu_percent=99)], expected)


def test_a_level_that_did_not_run_to_its_end_can_fail_and_cannot_pass(judged):
    stopped = level(2, steady(count=10, cause="refused"), "search")
    expected = {
        "load.c2.failed <= 20": "missing: load.c2 was stopped early",
        "load.c2.failed == 0": "failed",
        "load.c2.passed == load.c2.planned": "missing: load.c2 was stopped early",
        "load.capacity.concurrency >= 2": "failed: load.capacity.at_most is 1, needs >= 2",
        "load.failed <= 20": "missing: load was cut off",
        "load.capacity.concurrency >= 1": "missing: its load shows no capacity, as load was cut off",
    }
    judged("concurrency = { search = [1, 2] }", [level(1, steady(), "search"), stopped], expected)


def test_a_growing_backlog_holds_back_latencies_and_not_what_was_served(judged):
    growing = [request(1000 + 200 * at, ttft_ms=50 + 30 * at) for at in range(100)]
    expected = {
        "load.r5.ttft_ms.p99 <= 5000": "missing: the server may not keep up with that rate",
        "load.r5.ttft_ms.p99 <= 500": "failed",
        "load.r5.requests_per_s >= 4; load.r5.failed == 0": "passed",
    }
    judged("rate = [5]", [level(5, growing)], expected)


def test_a_search_fails_no_gate_on_levels_that_it_left_untried(judged):
    outcomes = [(4, 0, "search"), (8, 10, "search"), (6, 5, "search"), (5, 0, "search"), (5, 0, "confirm")]
    expected = {
        "load.capacity.concurrency == 5": "passed",
        "load.capacity.concurrency >= 7": "missing: the capacity may be above 5, as load.c6 is undecided",
        "load.capacity.concurrency >= 8": "failed",
        "load.capacity.requests_per_s >= 50": "failed",
    }
    judged("concurrency = { search = [4, 8] }", [level(at, steady(slow), why) for at, slow, why in outcomes], expected)


@pytest.mark.parametrize(
    ("levels", "state"),
    [
        ([], "missing: no load was sent"),
        ([level(1, steady(slow=5)), level(2, steady(slow=5))], "missing: load.c1 is undecided"),
        ([level(1, steady()), level(2, steady(slow=5))], "missing: load.c2 is undecided"),
        ([level(1, steady()), level(2, steady(slow=10))], "failed"),
        ([level(1, steady()), level(2, steady())], "passed"),
    ],
    ids=["no load", "none met", "one met", "one missed", "both met"],
)
def test_what_the_capacity_might_be_passes_only_as_far_as_it_was_shown(judged, levels, state):
    judged("concurrency = [1, 2]", levels, {"load.capacity.at_most >= 2": state})


def test_a_rate_that_never_built_up_fails_no_throughput(judged):
    too_short = "missing: it was measured before its load had built up"
    expected = {"load.r5.requests_per_s >= 50": too_short, "load.r5.ttft_ms.p50 <= 100": too_short}
    judged("rate = [5]", [level(5, [request(300), *steady(count=99)])], expected)


def test_the_tpot_of_bursts_can_pass_and_cannot_fail(judged):
    expected = {"load.c1.tpot_ms.p95 <= 5": "passed", "load.c1.tpot_ms.p95 <= 4": "missing: came in bursts"}
    judged("concurrency = [1]", [level(1, steady(tpot_ms=0))], expected)


FAILING = [level(1, steady(count=99) + steady(count=1, cause="refused")), level(2, steady(60, cause="refused"))]


def test_a_latency_beside_failures_passes_only_where_something_limits_them(judged, workspace):
    expected = {"load.c1.ttft_ms.p50 <= 500": "passed", "load.c2.ttft_ms.p50 <= 500": "missing: failed requests (40)"}
    judged("concurrency = [1, 2]", FAILING, expected)
    assert not workspace.candidate().get("earlier_rules")


@pytest.mark.parametrize(
    "limit", ["load.c2.failed <= 40", "load.failed <= 41", "load.c2.pass_rate >= 0.6", "load.pass_rate > 0.7"]
)
def test_what_limits_the_failures_of_a_level(judged, limit):
    judged("concurrency = [1, 2]", FAILING, {f"load.c2.ttft_ms.p50 <= 500; {limit}": "passed"})


def test_the_deep_check_holds_a_record_to_the_plans_slo(judged, workspace):
    looser = load_probe(concurrency=[1], slo={"ttft_ms": 500})
    judged("concurrency = [1]", [level(1, steady(slow=50))], {"load.c1.slo == 'met'": "passed"}, head=looser)
    assert "is the record of another probe than the plan's load" in workspace.run("verify", "--deep", code=1).out


CHAT = '[probes.smoke]\nkind = "chat"\nrepeat = 10\ncases = [{ prompt = "Say: a", equals = "a" }, %s]\n'
RIGHT, WRONG = '{ prompt = "Say: b", equals = "b" }', '{ prompt = "Say: b", equals = "c" }'


def test_a_bound_on_a_pass_rate_has_three_outcomes(workspace):
    expected = {
        "smoke.pass_rate == 0.5": "passed",
        "smoke.pass_rate_low >= 0.3": "passed",
        "smoke.pass_rate_low >= 0.6": "missing: the rate lies between 0.302 and 0.698",
        "smoke.pass_rate_low >= 0.7": "failed",
    }
    check(workspace, CHAT % WRONG, expected)


@pytest.mark.parametrize(("asked", "low"), [("", 0.860892), ("temperature = 0", 0.223607), ("seed = 0", 0.223607)])
def test_repeats_without_sampling_are_one_trial(workspace, asked, low):
    check(workspace, CHAT % RIGHT + f"request = {{ {asked} }}\n", {"smoke.pass_rate == 1": "passed"})
    assert values(workspace, "a", "smoke.pass_rate_low") == [pytest.approx(low, abs=1e-6)]
