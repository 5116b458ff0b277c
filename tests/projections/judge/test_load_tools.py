"""The rules of evidence, from the files of each load tool to a verdict."""

import json

import pytest

from tests.support import load_tools as made
from tests.support.load_tools import MAKERS, console, guidellm_level, lines, report, table, vllm
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.workspace import CANDIDATE, STARTED, good_log

FAST = "bench.p99_ttft_ms <= 100"
every_form = pytest.mark.parametrize(("format", "make"), MAKERS.values(), ids=MAKERS)


def forms(*names):
    return pytest.mark.parametrize(("format", "make"), [MAKERS[name] for name in names], ids=names)


def plan(workspace, format="vllm-bench", fast=FAST, *limits, runs=1, facts="", of_b=""):
    candidates = f"[candidates.a]\n{CANDIDATE}[candidates.b]\n{CANDIDATE}env = {{ VARIANT = 'b' }}\n{of_b}\n"
    gates = f'{STARTED}[gates.fast]\nafter = ["started"]\nruns = {runs}\nrequire = ["{fast}"]\n'
    gates += f"[gates.errors]\nrequire = {json.dumps(limits)}\n" if limits else ""
    text = f'name = "trial"\n{candidates}[sources.bench]\nformat = "{format}"\n{facts}\n{gates}'
    workspace.run("plan", workspace.write(text, "plan.toml"))


def fast(workspace, name="a"):
    return workspace.states(name)["fast"]


def runs(workspace):
    return len(workspace.candidate()["runs"])


@every_form
def test_a_whole_result_qualifies_and_can_be_checked_and_shown(workspace, format, make):
    plan(workspace, format, FAST, *["bench.completed >= 10"] * (make is made.aiperf_rows))
    workspace.collect(log=good_log(), bench=make())
    assert workspace.verdict() == "qualified"
    workspace.run("verify", "--deep")
    assert "bench.p99_ttft_ms = 90" in workspace.run("explain", "a", "fast").out
    workspace.run("report", "--out", "report.html", code=None)
    assert "bench.p99_ttft_ms" in (workspace.folder / "report.html").read_text()
    workspace.collect(log=good_log(1), bench=make(1, p99=101.0))
    assert workspace.verdict() == "rejected"


@every_form
def test_a_latency_beside_failed_requests_passes_only_where_a_gate_allows_for_them(workspace, format, make):
    plan(workspace, format)
    workspace.collect(log=good_log(), bench=make(failed=2))
    assert fast(workspace) == "missing"
    share = "" if make is made.aiperf_rows else " / bench.num_prompts"
    plan(workspace, format, FAST, f"bench.completed{share} >= {0.8 if share else 10}")
    assert workspace.verdict() == "qualified"


@pytest.mark.parametrize(("lasted", "verdict"), [(5.4, "qualified"), (7.005, "incomplete")])
def test_a_timed_aiperf_run_is_whole_only_if_it_ended_within_its_grace_period(workspace, lasted, verdict):
    plan(workspace, "aiperf", FAST, "bench.failed == 0", "bench.completed / bench.num_prompts >= 0.99")
    workspace.collect(log=good_log(), bench=made.aiperf_timed(lasted))
    assert workspace.verdict() == verdict


@pytest.mark.parametrize(
    ("format", "result", "not_enough", "enough"),
    [
        ("guidellm", made.guidellm(incomplete=3), "bench.failed == 0", "bench.incomplete <= 3"),
        ("guidellm", made.guidellm(failed=1), "bench.incomplete <= 3", "bench.failed <= 1"),
        ("aiperf", made.aiperf() | {"was_cancelled": True}, "bench.failed == 0", "bench.completed >= 10"),
        ("aiperf", made.aiperf() | {"error_summary": None}, "bench.duration > 0", "bench.completed >= 10"),
        ("aiperf", made.aiperf_timed(7.005), "bench.failed == 0", "bench.completed >= 10"),
        ("aiperf", made.aiperf_rows(), "bench.failed == 0", "bench.completed >= 10"),
        ("sglang-bench", made.sglang() | {"errors": None}, "bench.completed > 0", "bench.completed >= 10"),
        (
            "sglang-bench",
            made.sglang() | {"dataset_name": "random", "random_output_len": 64, "random_range_ratio": 1},
            "bench.failed == 0",
            "bench.output_tokens_short <= 110",
        ),
        (
            "sglang-bench",
            made.sglang() | {"total_output_tokens_retokenized": 5},
            "bench.total_output_tokens >= 530",
            "bench.output_tokens_short <= 525",
        ),
    ],
)
def test_so_does_one_beside_requests_that_were_broken_off_or_not_counted(workspace, format, result, not_enough, enough):
    plan(workspace, format, FAST, not_enough)
    workspace.collect(log=good_log(), bench=result)
    assert fast(workspace) == "missing"
    plan(workspace, format, FAST, enough)
    assert fast(workspace) == "passed"


@pytest.mark.parametrize(
    ("format", "result", "least"),
    [
        ("sglang-bench", table(made.sglang()), 5),
        ("aiperf", made.aiperf() | {"was_cancelled": True}, 5),
        ("vllm-bench", vllm(failed=1), 2),
    ],
    ids=["uncounted", "cancelled", "one failure"],
)
def test_a_floor_far_below_the_benchmarks_size_excuses_nothing(workspace, format, result, least):
    plan(workspace, format, FAST, "bench.completed > 0", "bench.completed >= 1", f"bench.completed >= {least - 1}")
    workspace.collect(log=good_log(), bench=result)
    assert fast(workspace) == "missing"
    said = " ".join(workspace.run("gates", "a", code=None).out.split())
    assert ("floor on bench.completed: the number that you expect, and no less than 5" in said) == (least == 5)
    plan(workspace, format, FAST, f"bench.completed >= {least}")
    assert fast(workspace) == "passed"


@forms("vllm printed", "sglang saved", "guidellm", "aiperf summary")
def test_a_result_of_another_model_fails_identity(workspace, format, make):
    plan(workspace, format)
    workspace.collect(log=good_log(), bench=make(model="acme/other-7b"))
    assert workspace.states()["identity"] == "failed"


def old_sglang(take=0):
    later = ("request_throughput", "mean_ttft_ms", "p99_ttft_ms", "errors")
    return {key: value for key, value in made.sglang(take).items() if key not in later}


@pytest.mark.parametrize(
    ("format", "make", "copy"),
    [
        ("vllm-bench", vllm, console(vllm())),
        ("vllm-bench", MAKERS["vllm printed"][1], vllm()),
        ("sglang-bench", made.sglang, console(made.sglang())),
        ("guidellm", made.guidellm, made.guidellm() | {"metadata": {}}),
        ("aiperf", made.aiperf, made.aiperf_rows()),
        ("inference-perf", made.inference_perf, made.inference_perf() | {"load_summary": {"count": 10}}),
        ("aiperf", made.aiperf_rows, "".join(made.aiperf_rows().splitlines(keepends=True)[:6])),
        ("sglang-bench", old_sglang, table(made.sglang())),
    ],
    ids=["table", "saved", "sglang table", "trimmed report", "rows", "summary of one stage", "first rows", "old keys"],
)
def test_another_form_of_one_benchmark_counts_once(workspace, format, make, copy):
    plan(workspace, format, "bench.median_ttft_ms <= 100", "bench.completed >= 6", runs=2)
    workspace.collect(log=good_log(), bench=make())
    workspace.collect(log=good_log(1), bench=copy)
    assert (runs(workspace), fast(workspace)) == (2, "missing")
    workspace.collect(log=good_log(2), bench=make(1))
    assert fast(workspace) == "passed"


@pytest.mark.parametrize(
    ("format", "result", "copy"),
    [
        ("vllm-bench", vllm(), table(vllm())),
        ("aiperf", made.aiperf_rows(), made.aiperf()),
        ("aiperf", made.aiperf(), made.aiperf_rows()),
        ("inference-perf", made.inference_perf(), made.inference_perf() | {"load_summary": {"count": 10}}),
    ],
    ids=["table", "summary", "rows", "summary of one stage"],
)
def test_another_form_of_one_candidates_result_is_refused_for_another(workspace, format, result, copy):
    plan(workspace, format)
    workspace.collect(bench=result)
    file = workspace.write(copy if isinstance(copy, str) else json.dumps(copy))
    assert "already evidence for" in workspace.refused("collect", "b", f"bench={file}")


def compared(workspace, format, base, other):
    plan(workspace, format)
    for take in range(3):
        workspace.collect(log=good_log(take), bench=base(take))
        workspace.collect(candidate="b", log=good_log(take + 3), bench=other(take + 3))
    return workspace.run("compare", "a", "b", code=None)


@forms("sglang saved", "guidellm", "aiperf summary", "inference-perf")
@pytest.mark.parametrize("concurrency", [4, 8])
def test_compare_shows_the_usual_figures_of_one_workload_only(workspace, format, make, concurrency):
    said = compared(workspace, format, make, lambda take: make(take, concurrency=concurrency)).out
    assert "bench.p99_ttft_ms" in said and "bench.output_throughput" in said
    assert ("differ in bench.max_concurrency" in " ".join(said.split())) == (concurrency == 8)


def test_a_selector_that_is_named_like_a_level_is_of_the_whole_workload(workspace):
    own, gate = 'facts."c4.tail_ms" = { path = "$.p99_ttft_ms" }', "bench.c4.tail_ms <= baseline.bench.c4.tail_ms"
    plan(workspace, "vllm-bench", gate, facts=own, of_b='baseline = "a"')
    workspace.collect(log=good_log(), bench=vllm())
    workspace.collect(candidate="b", log=good_log(1), bench=vllm(1, concurrency=1))
    assert "differ in bench.max_concurrency" in " ".join(workspace.run("gates", "b", code=None).out.split())


def test_the_report_shows_nothing_else_of_a_consoles_output(workspace):
    plan(workspace)
    said = console(vllm()).replace("seed=0", "host='gpu-7.internal'").replace("Median", "the memory is full\nMedian")
    workspace.collect(log=good_log(), bench=said)
    workspace.run("report", "--out", "report.html")
    page = (workspace.folder / "report.html").read_text()
    assert ("P99 TTFT (ms):" in page, "gpu-7" in page, "memory is full" in page) == (True, False, False)


def timed(take, seconds=30, incomplete=0):
    level = guidellm_level(take, incomplete=incomplete)
    level["config"]["constraints"] = {"max_duration": {"args": {"seconds": seconds}}}
    return report(level, guidellm_level(take, concurrency=8))


@pytest.mark.parametrize(("seconds", "state"), [(30, "passed"), (60, "missing")])
def test_a_timed_level_is_compared_by_its_time_and_not_by_how_many_it_sent(workspace, seconds, state):
    gate = "bench.c4.p99_ttft_ms <= 1.1 * baseline.bench.c4.p99_ttft_ms"
    plan(workspace, "guidellm", gate, "bench.incomplete <= 4", runs=3, of_b='baseline = "a"')
    for take in range(3):
        workspace.collect(log=good_log(take), bench=timed(take))
        workspace.collect(candidate="b", log=good_log(take + 3), bench=timed(take + 3, seconds, incomplete=take))
    assert fast(workspace, "b") == state
    assert "bench.c8.output_throughput" in workspace.run("compare", "a", "b", code=None).out


@pytest.mark.parametrize(
    ("gates", "state"),
    [
        (["bench.c4.p99_ttft_ms <= 100"], "passed"),
        (["bench.c8.p99_ttft_ms <= 100"], "missing"),
        (["bench.c8.p99_ttft_ms <= 100", "bench.c4.failed <= 2", "bench.c4.completed >= 10"], "missing"),
        (["bench.c8.p99_ttft_ms <= 100", "bench.c8.failed <= 2"], "passed"),
        (["bench.c8.p99_ttft_ms <= 100", "bench.failed <= 2"], "passed"),
        (["bench.r2_5.p99_ttft_ms <= 100"], "missing"),
        ([FAST], "missing"),
        (["bench.failed == 0"], "failed"),
        (["bench.own_ms <= 100"], "missing"),
        (["bench.own_ms <= 100", "bench.failed <= 2"], "passed"),
    ],
)
def test_each_level_of_a_sweep_answers_for_its_own_failures(workspace, gates, state):
    own = 'facts.own_ms = { path = "$.benchmarks[1].metrics.time_per_output_token_ms.successful.mean" }'
    plan(workspace, "guidellm", *gates, facts=own)
    workspace.collect(log=good_log(), bench=made.FORMS["guidellm sweep"][1])
    assert fast(workspace) == state


JOINED = {
    "appended": ("vllm-bench", lambda *results: lines(*(vllm(*each) for each in results)).rstrip()),
    "tables": ("vllm-bench", lambda *results: "".join(console(vllm(*each)) for each in results)),
    "sglang": ("sglang-bench", lambda *results: lines(*(made.sglang(*each) for each in results))),
}
joined = pytest.mark.parametrize(("format", "join"), JOINED.values(), ids=JOINED)


@joined
def test_a_growing_file_adds_only_its_new_results(workspace, format, join):
    plan(workspace, format, runs=3)
    for count, state in ((1, "missing"), (2, "missing"), (2, "missing"), (4, "passed")):
        workspace.collect(log=good_log(), bench=join(*((take,) for take in range(count))))
        assert (runs(workspace), fast(workspace)) == (count, state)
    assert workspace.verdict() == "qualified"
    workspace.run("verify", "--deep")


@joined
def test_an_earlier_failing_result_stands_until_it_is_retracted(workspace, format, join):
    plan(workspace, format)
    last = workspace.collect(log=good_log(), bench=join((0, 512.25), (1,)))
    assert workspace.verdict() == "rejected"
    assert "512.25" in workspace.run("explain", "a", "fast", code=None).out
    workspace.run("report", "--out", "report.html", code=None)
    page = (workspace.folder / "report.html").read_text()
    assert "P99 TTFT (ms):" in page or "/p99_ttft_ms" in page
    [first] = {run["id"] for run in workspace.candidate()["runs"]} - {last}
    workspace.retract(first)
    workspace.collect(log=good_log(), bench=join((0, 512.25), (1,), (2,)))
    assert (runs(workspace), workspace.verdict()) == (3, "qualified")
    workspace.run("verify", "--deep")


def test_an_earlier_result_with_failed_requests_holds_the_gate(workspace):
    plan(workspace)
    workspace.collect(log=good_log(), bench=table(vllm(failed=2)) + table(vllm(1)))
    assert fast(workspace) == "missing"


@pytest.mark.parametrize("order", [1, -1])
def test_a_benchmark_that_died_holds_the_gate_until_it_is_retracted(workspace, order):
    plan(workspace)
    died = f"Namespace(num_prompts=10, model='{made.MODEL}')\nValueError: Initial test run failed\n"
    last = workspace.collect(log=good_log(), bench="".join([console(vllm()), died][::order]))
    assert fast(workspace) == "missing"
    workspace.run("verify", "--deep")
    [first] = {run["id"] for run in workspace.candidate()["runs"]} - {last}
    workspace.collect("--run", first, log=good_log())
    workspace.retract([first, last][::order][1])
    assert workspace.verdict() == "qualified"


@pytest.mark.parametrize(("saved", "state"), [(vllm(), "passed"), (vllm(1, p99=900.0), "failed")])
def test_a_saved_result_after_a_table_is_judged_too(workspace, saved, state):
    plan(workspace)
    workspace.collect(log=good_log(), bench=table(vllm()) + lines(saved))
    assert fast(workspace) == state
    workspace.run("report", "--out", "report.html", code=None)
    assert "/p99_ttft_ms" in (workspace.folder / "report.html").read_text()


def test_reparse_reads_each_result_of_a_file_again(workspace):
    plan(workspace)
    workspace.collect(log=good_log(), bench=lines(vllm(0, 512.25), vllm(1)))
    plan(workspace, "vllm-bench", "bench.tail_ms <= 100", facts='facts.tail_ms = { path = "$.p99_ttft_ms" }')
    workspace.run("reparse")
    assert (runs(workspace), fast(workspace)) == (2, "failed")
    workspace.run("verify", "--deep")


@pytest.mark.parametrize("grows_first", [True, False])
def test_new_selectors_make_no_second_run_of_an_earlier_result(workspace, grows_first):
    plan(workspace)
    for results in ([vllm()], [vllm(), vllm(1)])[: 1 + grows_first]:
        workspace.collect(log=good_log(), bench=lines(*results))
    plan(workspace, "vllm-bench", "bench.tail_ms <= 100", runs=2, facts='facts.tail_ms = { path = "$.p99_ttft_ms" }')
    workspace.collect(log=good_log(), bench=lines(vllm(), vllm(1)))
    workspace.run("verify", "--deep")
    workspace.run("reparse")
    assert (runs(workspace), workspace.verdict()) == (2, "qualified")
    workspace.run("verify", "--deep")


def test_a_file_that_two_candidates_appended_to_is_refused(workspace):
    plan(workspace)
    workspace.collect(bench=lines(vllm()))
    said = workspace.refused("collect", "b", f"bench={workspace.write(lines(vllm(), vllm(1)))}")
    assert "with its result at line 1: give each candidate a file with only its own results" in said


def test_a_log_joins_an_earlier_result_by_the_runs_id(workspace):
    plan(workspace, runs=2)
    tables = table(vllm()) + table(vllm(1))
    last = workspace.collect(log=good_log(), bench=tables)
    assert fast(workspace) == "missing"
    [first] = {run["id"] for run in workspace.candidate()["runs"]} - {last}
    assert "an earlier result" in workspace.refused("collect", "a", f"bench={workspace.write(tables)}", "--run", first)
    workspace.collect("--run", first, log=good_log())
    assert fast(workspace) == "passed"


def test_parse_gives_the_last_result_and_the_contradictions_of_all(workspace):
    file = workspace.write(lines(vllm() | {"output_throughput": 999}, vllm(1, p99=70.0)))
    parsed = workspace.run("parse", file, "--json", code=1).json
    assert (parsed["facts"]["p99_ttft_ms"]["value"], [each["line"] for each in parsed["results"]]) == (70, [1, 2])
    assert parsed["notes"][0].startswith("the file has 2 results, and this is the last")
    assert parsed["discrepancies"][0].startswith("line 1: output_throughput is 999")


def test_a_jobs_output_with_a_start_and_a_table_serves_as_both(workspace):
    both = good_log() + table(vllm())
    assert workspace.run("parse", workspace.write(both), "--json").json["format"] == "vllm"
    plan(workspace)
    workspace.collect(log=both, bench=both)
    assert workspace.verdict() == "qualified"


def test_a_plan_that_reads_a_tools_file_as_json_still_does(workspace):
    plan(workspace, "json", facts='facts.p99_ttft_ms = { path = "$.time_to_first_token.p99" }')
    workspace.collect(log=good_log(), bench=made.aiperf())
    assert workspace.verdict() == "qualified"


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit[:7])
@forms("sglang saved", "guidellm", "aiperf summary", "inference-perf")
def test_an_earlier_release_says_neither_qualified_nor_damaged(workspace, commit, format, make):
    plan(workspace, format)
    workspace.collect(log=good_log(), bench=make(failed=2))
    earlier = EarlierRelease(workspace.folder.parent, commit)
    earlier.run("verify")
    earlier.run("verify", "--deep", code=3)
    assert ": qualified" not in earlier.run("gates", code=3).out
