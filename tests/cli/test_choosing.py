"""The objective in `status` and the packet, and `compare`."""

import itertools
import json

import pytest

from ledger.schemas import workflow
from tests.support.baselines import benchmark, candidate, freeze, measure
from tests.support.workspace import good_log

MINIMIZE = 'objective = { minimize = "perf.latency_ms" }'


def campaign(workspace, latencies, top=MINIMIZE):
    freeze(workspace, runs=1, require="perf.latency_ms >= 10", top=top, candidates="".join(map(candidate, latencies)))
    return {name: measure(workspace, name, *values) for name, values in latencies.items()}


def status(workspace, *labels):
    return workspace.run("status", *labels, "--json").json["plans"]["upgrade"]


def packet(workspace, *options):
    workspace.run("project", "--out", "out", *options)
    document = json.loads((workspace.folder / "out/upgrade/packet.json").read_text())
    assert workflow.check(document) == []
    return document


FIELD = {
    "slow": (200, 201, 202),
    "close": (99, 103, 104),
    "best": (100, 101, 102),
    "once": (150,),
    "bad": (1,),
    "no": (),
}


def test_the_best_qualified_candidate_is_recommended_and_those_within_noise_are_named(workspace):
    campaign(workspace, FIELD)
    found = status(workspace)
    assert found["best"] == "best"
    assert [(each["name"], each["verdict"], each["objective"], each["gap"]) for each in found["candidates"]] == [
        ("best", "qualified", 101, None),
        ("close", "qualified", 103, "within_noise"),
        ("once", "qualified", 150, "noise_unknown"),
        ("slow", "qualified", 201, "worse"),
        ("bad", "rejected", 1, None),
        ("no", "incomplete", None, None),
    ]
    for words in ("within noise of it: close", "noise is unknown against once", "still incomplete: no"):
        assert words in found["reason"]
    assert len(workspace.run("status").out.splitlines()) == 1 + len(FIELD) + 1

    written = packet(workspace)
    assert written["recommendation"]["recommended"] == ["best"]
    assert written["recommendation"]["objective"]["reason"] == found["reason"]
    assert [each["id"] for each in written["targets"] if each["recommendation"] == "promote"] == ["best"]
    assert packet(workspace, "--strict")["recommended"] == ["best"]


def test_the_recommendation_says_when_it_rests_on_only_some_runs(workspace):
    campaign(workspace, {"only": (100, 101)})
    assert status(workspace)["reason"].endswith("over 2 runs")
    workspace.run("retract", workspace.candidate("only")["runs"][0]["id"], "--reason", "disturbed")
    assert status(workspace)["reason"].endswith("over 1 of its 2 runs")


def test_a_part_of_a_plan_is_ranked_against_the_whole_and_a_bundle_says_what_it_lacks(workspace):
    campaign(workspace, FIELD)
    assert (status(workspace, "s*")["best"], len(status(workspace, "s*")["candidates"])) == ("best", 1)
    workspace.run("bundle", "slow", "--out", "slow.zip")
    assert (
        "not ranked in this bundle: 5 other candidates of the plan"
        in status(workspace, "--ledger", "slow.zip")["reason"]
    )


@pytest.mark.parametrize(
    ("top", "best"),
    [
        ('objective = { maximize = "perf.latency_ms" }', "b"),
        ('objective = { maximize = "1000 / perf.latency_ms" }', "a"),
        ('objective = { maximize = "engine.offloaded_gib" }', None),
        ('objective = { maximize = "engine.version" }', None),
        ("", None),
    ],
)
def test_objectives(workspace, top, best):
    campaign(workspace, {"a": (20,), "b": (30,)}, top)
    assert status(workspace)["best"] == best
    assert packet(workspace)["recommendation"]["recommended"] == ([best] if best else [] if top else ["a", "b"])


def test_a_result_that_does_not_count_wins_nothing(workspace):
    runs = campaign(workspace, {"a": (20, 90, 91), "b": (30,)})
    assert status(workspace)["best"] == "b"
    for run in runs["a"][1:]:
        workspace.retract(run)
    assert (status(workspace)["best"], "2 retracted" in workspace.run("status").out) == ("a", True)
    for _ in range(3):
        workspace.collect(candidate="b", perf={"latency_ms": 11, "without a log": _})
    assert (status(workspace)["best"], status(workspace)["candidates"][1]["objective"]) == ("a", None)


@pytest.mark.parametrize("objective", ["{}", '{ maximize = "a.b", minimize = "a.b" }', '{ maximize = "5" }', '"a.b"'])
def test_an_objective_names_one_figure(workspace, objective):
    text = f'name = "p"\nobjective = {objective}\n{candidate("a")}[gates.g]\nrequire = ["engine.outcome == \'ready\'"]'
    assert "objective: " in workspace.refused("plan", workspace.write(text))


def test_status_exits_0_without_a_plan(workspace):
    assert workspace.run("status", "--json").json == {"plans": {}}


@pytest.mark.parametrize(
    ("name", "new", "outcome"),
    [
        ("tokens_per_s", 200, "passed"),
        ("tokens_per_s", 90, "failed"),
        ("ttft_ms", 200, "failed"),
        ("ttft_ms", 50, "passed"),
        ("time_per_output_token_ms", 200, "failed"),
        ("time_per_output_token_ms", 50, "passed"),
        ("outputThroughput", 200, "passed"),
        ("errors_per_s", 200, "failed"),
        ("mystery", 200, "failed"),
        ("mystery", 50, "failed"),
        ("mystery", 101, "passed"),
    ],
)
def test_compare_knows_which_way_is_worse_or_counts_both(workspace, name, new, outcome):
    more = f'[sources.other]\nformat = "json"\nfacts.{name} = {{ path = "$.value" }}'
    freeze(workspace, runs=1, require="engine.max_model_len > 1", more=more)
    for start in range(3):
        for side, value in (("old", 100), ("new", new)):
            workspace.collect(candidate=side, log=good_log(start), other={"value": value + start / 10})
    arguments = ("compare", "old", "new", "--within", "5%", "--fact", f"other.{name}", "--json")
    found = workspace.run(*arguments, code=int(outcome == "failed")).json
    assert found["facts"][f"other.{name}"]["outcome"] == outcome
    assert found["recipe"] == {"env.WHICH": {"baseline": "old", "candidate": "new"}}


def test_compare_never_holds_on_nothing(workspace):
    freeze(workspace)
    assert "neither has a speed" in workspace.run("compare", "old", "new", "--within", "5%", code=3).out
    measure(workspace, "old", 100, 101, 102)
    workspace.collect(candidate="new", log=good_log())
    workspace.run("compare", "old", "new", "--within", "5%", code=3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("old", "new", "--within", "5"), "such as 5%"),
        (("old", "new", "--within", "-5%"), "such as 5%"),
        (("old", "new", "--fact", "perf.latency"), "the nearest is 'perf.latency_ms'"),
        (("old", "old"), "nothing to compare"),
        (("old", "nwe"), "the nearest is 'new'"),
    ],
)
def test_compare_refuses(workspace, arguments, message):
    freeze(workspace)
    measure(workspace, "old", 100)
    assert message in workspace.refused("compare", *arguments)


@pytest.mark.parametrize("require", ["perf.latency_ms > 0", "perf.latency_ms >= 10"])
def test_a_floor_on_a_latency_does_not_make_slower_better(workspace, require):
    freeze(workspace, runs=1, require=require)
    measure(workspace, "old", 100, 101, 102)
    measure(workspace, "new", 300, 301, 302)
    workspace.run("compare", "old", "new", "--within", "5%", code=1)


def test_erasing_its_slow_results_does_not_make_a_candidate_the_best(workspace):
    campaign(workspace, {"a": (100,), "b": (90, 300, 301)})
    for run in workspace.candidate("b")["runs"][1:]:
        workspace.run("redact", run["sources"]["perf"]["object"], "--reason", "private", "--yes")
    assert (workspace.verdict("b"), status(workspace)["best"]) == ("qualified", "a")
    assert "qualified, with no value to rank: b" in status(workspace)["reason"]


def test_a_ranking_says_where_the_benchmarks_differ(workspace):
    top, more = 'objective = { minimize = "bench.p99_ttft_ms" }', '[sources.bench]\nformat = "vllm-bench"'
    freeze(workspace, runs=1, require="engine.max_model_len > 1", top=top, more=more)
    for name, streams in (("old", 64), ("new", 4)):
        workspace.collect(candidate=name, log=good_log(), bench=benchmark(max_concurrency=streams, p99_ttft_ms=streams))
    assert "with other bench.max_concurrency: old" in status(workspace)["reason"]


def test_compare_does_not_pass_on_the_runs_that_a_rejected_candidate_got_through(workspace):
    more = 'sources.lossy = { format = "json", facts = { p99_ms.path = "$.p99_ms", failed.path = "$.failed" } }'
    freeze(workspace, runs=1, require="lossy.failed == 0", top=more)
    for name, start in itertools.product(("old", "new"), range(3)):
        workspace.collect(candidate=name, log=good_log(start), lossy={"p99_ms": 9, "failed": 0, name: start})
    workspace.run("compare", "old", "new", "--within", "5%")
    workspace.collect(candidate="new", log=good_log(4), lossy={"p99_ms": 9, "failed": 6})
    assert "broke a limit on failed requests" in workspace.run("compare", "old", "new", "--within", "5%", code=3).out


def test_promoting_another_than_the_best_is_said(workspace):
    campaign(workspace, {"a": (20,), "b": (30,)})
    assert ("the best is a" in workspace.run("promote", "b").err, workspace.run("promote", "a").err) == (True, "")
    assert packet(workspace, "--strict")["promoted"]


def test_compare_says_where_its_arguments_seem_swapped(workspace):
    freeze(workspace)
    assert "wrong way round" in workspace.run("compare", "new", "old").out
    assert "wrong way round" not in workspace.run("compare", "old", "new").out


@pytest.mark.parametrize(
    ("keys", "is_warned"),
    [
        ({}, False),
        ({"require": "perf.latency_ms <= baseline.perf.latency_ms + 5000"}, False),
        ({"require": "perf.latency_ms >= 1.05 * baseline.perf.latency_ms"}, True),
        ({"require": "perf.latency_ms <= 105 * baseline.perf.latency_ms"}, True),
        ({"require": "engine.kv_cache_tokens <= 0.95 * baseline.engine.kv_cache_tokens"}, True),
        ({"top": 'objective = { maximize = "perf.latency_ms" }'}, True),
    ],
)
def test_a_sign_or_a_factor_that_looks_wrong_is_warned_of(workspace, keys, is_warned):
    assert ("warning" in freeze(workspace, **keys).err) == is_warned
