"""Figures that leave requests out, results without a log, and one result in several shapes."""

import json
import re

import pytest

from ledger import limits
from projections import reasons
from projections.judge.corrections import corrected_verdicts
from projections.judge.rules import Correction, Rules
from tests.support.in_memory import READY, Events
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, STARTED, good_log

DETAILED = json.loads((FIXTURES / "bench.json").read_bytes())
SUMMARY = {key: value for key, value in DETAILED.items() if not isinstance(value, list)}
BENCH = {"format": "vllm-bench"}
WHOLE = {"num_prompts": 100, "completed": 100, "failed": 0, "p99_ttft_ms": 5}
SOME_FAILED = WHOLE | {"completed": 98, "failed": 2}


def campaign(source=BENCH, fast="score.p99_ttft_ms <= 10", *limits, runs=1, errors=None, **keys):
    gates = {
        "started": {"require": ["engine.outcome == 'ready'"]},
        "fast": {"require": [fast], "after": ["started"], "runs": runs},
    }
    if limits:
        gates["errors"] = {"require": list(limits), **(errors or {})}
    return Events(gates, sources={"score": source} if source else {}, **keys)


def state(events, gate="fast"):
    return events.assess().gates[gate].state


def corrections(events):
    return [each.corrections for each in corrected_verdicts(events.history(), events.assess())]


@pytest.mark.parametrize(
    ("result", "limits", "expected"),
    [
        (WHOLE, [], "passed"),
        (SOME_FAILED, [], "missing"),
        (SOME_FAILED | {"p99_ttft_ms": 50}, [], "failed"),
        (SOME_FAILED, ["score.failed <= 2"], "passed"),
        (SOME_FAILED, ["score.failed <= 1"], "missing"),
        (SOME_FAILED, ["score.completed >= 95"], "passed"),
        (SOME_FAILED, ["score.completed > 0"], "missing"),
        (SOME_FAILED, ["score.failed >= 0", "score.failed != 3", "score.num_prompts == 100"], "missing"),
        (WHOLE | {"completed": 8, "failed": 92}, ["score.completed == 8"], "missing"),
        (WHOLE | {"completed": 90}, ["score.failed == 0"], "missing"),
        (WHOLE | {"completed": 90}, ["score.completed >= 90"], "passed"),
        ({"num_prompts": 100, "completed": 100, "p99_ttft_ms": 5}, [], "passed"),
        ({"num_prompts": 100, "completed": 99, "p99_ttft_ms": 5}, [], "missing"),
        ({"completed": 100, "p99_ttft_ms": 5}, [], "missing"),
        ({"num_prompts": 100, "failed": 0, "p99_ttft_ms": 5}, [], "missing"),
    ],
)
@pytest.mark.parametrize("parser", [1, 2])
def test_a_benchmarks_latency_needs_its_failures_gated(result, limits, expected, parser):
    events = campaign(BENCH, "score.p99_ttft_ms <= 10", *limits)
    events.run(score=result, parser=parser)
    assert state(events) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (name, "missing")
            for name in ("output_throughput", "request_goodput", "max_output_tokens_per_s", "duration")
        ),
        *((name, "passed") for name in ("max_concurrency", "total_input_tokens")),
    ],
)
def test_only_latencies_and_throughputs_are_held(name, expected):
    events = campaign(BENCH, f"score.{name} >= 1")
    events.run(score=SOME_FAILED | {name: 5})
    assert state(events) == expected


def test_a_good_run_does_not_hide_a_later_one_with_failures():
    events = campaign()
    events.run(score=WHOLE)
    later = events.run(log=None, score=SOME_FAILED)
    assert state(events) == "missing"
    assert "failed requests (2)" in (why := reasons.in_words(events.assess().gates["fast"].obstacle))
    assert "a gate also sets a limit on score.failed" in why
    events.retract(later)
    assert events.assess().verdict == "qualified"


@pytest.mark.parametrize(("runs", "verdict"), [(1, "qualified"), (2, "incomplete")])
def test_a_run_that_the_plan_allows_to_fail_neither_passes_nor_holds_up(runs, verdict):
    limit = "score.num_prompts <= score.completed"
    events = campaign(BENCH, "score.p99_ttft_ms <= 10", limit, runs=runs, errors={"allowed_failures": 1})
    events.run(score=WHOLE)
    events.run(score=SOME_FAILED)
    assert events.assess().verdict == verdict


def test_an_advisory_gate_that_breaks_excuses_nothing():
    events = campaign(BENCH, "score.p99_ttft_ms <= 10", "score.failed == 0", errors={"advisory": True})
    events.run(score=WHOLE)
    events.run(score=SOME_FAILED)
    assert events.assess().verdict == "incomplete"
    assert corrections(events) == [[Correction.SURVIVORS_PASS_NOTHING]]


@pytest.mark.parametrize(
    ("errored", "aborted", "limits", "expected"),
    [
        (0, 0, [], "passed"),
        (3, 0, [], "missing"),
        (3, 1, ["score.requests_errored <= 5"], "missing"),
        (3, 1, ["score.requests_errored <= 5", "score.requests_aborted <= 5"], "passed"),
    ],
)
def test_a_scrapes_latency_does_too(errored, aborted, limits, expected):
    events = campaign({"format": "prometheus"}, "score.ttft_ms.mean <= 10", *limits)
    events.run(score={"ttft_ms.mean": 5, "requests_errored": errored, "requests_aborted": aborted})
    assert state(events) == expected


CHAT = {"kind": "chat", "cases": [{"prompt": "p", "equals": "a"}]}
TASK = {"kind": "task", "command": ["a"], "oracle": ["b"]}


@pytest.mark.parametrize(
    ("probe", "figure", "errors", "limits", "is_held"),
    [
        (CHAT, "ttft_ms.p50", 1, [], True),
        (CHAT, "ttft_ms.p50", 0, [], False),
        (CHAT, "ttft_ms.p50", 1, ["score.errors <= 1"], False),
        (CHAT, "ttft_ms.p50", 1, ["score.passed >= 9"], False),
        ({"kind": "needle"}, "ttft_ms.max", 1, [], True),
        (TASK, "cold_ms", 0, [], True),
        (TASK, "cold_ms", 0, ["score.failed <= 1"], False),
    ],
)
def test_a_probes_time_does_too(probe, figure, errors, limits, is_held):
    events = campaign(None, f"score.{figure} <= 10", *limits, probes={"score": probe})
    events.run(score={figure: 5, "planned": 10, "passed": 9, "failed": 1, "errors": errors}, mode="attached")
    assert bool(events.assess().gates["fast"].judgements[0].silence) == is_held


SELECTORS = {
    "wait": {"path": "$[*].wait_ms", "take": "p95"},
    "bad": {"path": "$[?@.ok==false]", "take": "count"},
    "good": {"path": "$[?@.ok==true]", "take": "count"},
    "timeouts": {"path": "$[?@.late==true]", "take": "count"},
    "error_rate": {"path": "$[0].rate"},
}


@pytest.mark.parametrize(
    ("facts", "limits", "expected"),
    [
        ({"bad": 0}, [], "passed"),
        ({"wait.lost_requests": 3}, [], "missing"),
        ({"timeouts": 3}, [], "missing"),
        ({"wait.lost_requests": 3, "bad": 3}, ["score.bad <= 5"], "passed"),
        ({"wait.lost_requests": 3, "good": 97}, ["score.good >= 95"], "passed"),
        ({"wait.lost_requests": 3, "error_rate": 0.03}, ["score.error_rate < 0.05"], "passed"),
        ({"wait.lost_requests": 3, "bad": 2, "timeouts": 1}, ["score.bad <= 2", "score.timeouts <= 2"], "passed"),
        ({"wait.lost_requests": 90, "timeouts": 1}, ["score.timeouts <= 2"], "missing"),
        ({"wait.lost_requests": 90, "timeouts": 0}, ["score.timeouts == 0"], "missing"),
    ],
)
def test_a_selected_latency_does_too(facts, limits, expected):
    events = campaign({"format": "jsonl", "facts": SELECTORS}, "score.wait <= 10", *limits)
    events.run(score={"wait": 5} | facts)
    assert state(events) == expected


@pytest.mark.parametrize(("parser", "expected"), [(1, "missing"), (2, "passed")])
def test_the_first_parsers_note_of_rows_without_the_figure_counts(parser, expected):
    events = campaign({"format": "jsonl", "facts": SELECTORS}, "score.wait <= 10")
    events.run(score={"wait": 5}, notes=["wait covers only some items: 9 of 10 items have no 'wait_ms'"], parser=parser)
    assert state(events) == expected


@pytest.mark.parametrize(
    ("comparison", "facts", "expected"),
    [
        ("score.bad <= 2", {"bad": 1, "bad.at_most": 2}, "passed"),
        ("score.bad <= 2", {"bad": 1, "bad.at_most": 3}, "missing"),
        ("score.bad <= 2", {"bad": 3, "bad.at_most": 9}, "failed"),
        ("score.good >= 5", {"good": 5, "good.at_most": 9}, "passed"),
        ("score.good == 5", {"good": 5, "good.at_most": 9}, "passed"),
        ("score.good >= 5", {"good": 5, "good.at_least": 4}, "missing"),
        ("score.good > score.bad", {"good": 5, "bad": 1, "bad.at_most": 7}, "missing"),
    ],
)
def test_a_count_must_hold_however_its_undecided_items_fall(comparison, facts, expected):
    events = campaign({"format": "jsonl", "facts": SELECTORS}, comparison)
    events.run(score=facts)
    assert state(events) == expected


@pytest.mark.parametrize(
    ("options", "output", "is_held"),
    [
        ("", 12_800, False),
        ("", 100, True),
        ("--random-output-len 16", 1600, False),
        ("--random-output-len=16 --backend openai-chat", 1500, True),
        ("--output-len 16", 1600, False),
        ("--random-output 16", 1600, False),
        ("--random-range-ratio 0.5", 12_345, False),
        ("--dataset-name sharegpt", 12_345, False),
        ("--backend openai-embeddings", 100, False),
    ],
)
def test_a_live_benchmark_is_held_to_the_length_that_it_asked_for(options, output, is_held):
    command = ["vllm", "bench", "serve", "--base-url", "{url}", *options.split()]
    events = campaign(probes={"load": {"kind": "command", "command": command, "output": "b.json", "source": "score"}})
    events.run(score=WHOLE | {"total_input_tokens": 3200, "total_output_tokens": output}, mode="attached")
    assert bool(events.assess().gates["fast"].judgements[0].silence) == is_held


@pytest.mark.parametrize(
    ("log", "expected"), [(None, "missing"), (READY, "missing"), ({"engine.outcome": "failed"}, "passed")]
)
def test_a_result_without_an_answer_counts_unless_a_failed_start_explains_it(log, expected):
    gates = {
        "started": {"require": ["engine.outcome == 'ready'"], "allowed_failures": 1},
        "room": {"require": ["engine.model != ''"], "after": ["started"]},
        "good": {"require": ["score.value >= 1"], "after": ["room"]},
    }
    events = Events(gates)
    events.run(score={"value": 1})
    events.run(log=log, score={})
    assert events.assess().gates["good"].state == expected
    assert corrections(events) == ([[Correction.RESULT_COUNTS_WITHOUT_LOG]] if log is None else [])


@pytest.mark.parametrize(("duration", "verdict"), [(30.429899825999883, "incomplete"), (30.5298998259, "qualified")])
def test_copies_that_the_first_parser_read_count_once(duration, verdict):
    events = campaign(runs=2)
    for each in (30.429899825999883, duration):
        events.run(score=WHOLE | {"duration": each}, parser=1)
    assert (events.assess(rules=Rules.of_version(2)).verdict, events.assess().verdict) == ("qualified", verdict)


def plan(workspace, source, require, runs=1):
    gate = f'[gates.fast]\nafter = ["started"]\nruns = {runs}\nrequire = {json.dumps(require)}\n'
    other = f'[candidates.b]\n{CANDIDATE}env = {{ X = "2" }}'
    workspace.plan(f"{STARTED}{gate}[sources.result]\n{source}", candidate=CANDIDATE + other)


def with_lengths(outputs, inputs=DETAILED["input_lens"], rows=True):
    totals = {"total_input_tokens": sum(inputs), "total_output_tokens": sum(outputs)}
    rates = {"output_throughput": sum(outputs), "total_token_throughput": sum(totals.values())}
    kept = {key: value for key, value in SUMMARY.items() if "tpot" not in key}
    arrays = {"input_lens": inputs, "output_lens": outputs} if rows else {}
    return kept | totals | arrays | {key: value / SUMMARY["duration"] for key, value in rates.items()}


def of_a_hundred(input_tokens, output_tokens):
    counts = {"num_prompts": 100, "completed": 100, "request_throughput": 100 / SUMMARY["duration"]}
    return with_lengths([output_tokens], [input_tokens], rows=False) | counts


def hundred_rows(prompt, outputs):
    summary = {key: value for key, value in of_a_hundred(100 * prompt, sum(outputs)).items() if "itl" not in key}
    return summary | {"input_lens": [prompt] * 100, "output_lens": outputs}


MIXED_PROMPTS = [11, 25, 32, 47, 58, 63, 70, 81]


@pytest.mark.parametrize(
    ("result", "require", "verdict"),
    [
        (with_lengths([16] * 7 + [3]), [], "incomplete"),
        (with_lengths([16] + [1] * 7), [], "incomplete"),
        (with_lengths([16] * 7 + [8]), [], "incomplete"),
        (with_lengths([16] * 7 + [3], rows=False), [], "incomplete"),
        (with_lengths([16] * 7 + [3]), ["result.failed == 0", "result.completed == 8"], "incomplete"),
        (with_lengths([16] * 7 + [3]), ["result.total_output_tokens >= 110"], "qualified"),
        (with_lengths([16] * 7 + [3], MIXED_PROMPTS), [], "qualified"),
        (with_lengths([16] * 7 + [3], MIXED_PROMPTS, rows=False), [], "qualified"),
        (with_lengths([9, 11, 12, 14, 17, 19, 20, 23]), [], "qualified"),
        (hundred_rows(57, [256] * 50 + list(range(120, 220, 2))), [], "qualified"),
        (hundred_rows(57, [256] * 95 + [140, 170, 200, 220, 230]), [], "qualified"),
        (hundred_rows(1024, [128] * 98 + [127, 129]), [], "qualified"),
        (hundred_rows(1024, [128] * 99 + [141]), [], "qualified"),
        (hundred_rows(1024, list(range(78, 178))), [], "qualified"),
        (hundred_rows(1024, [128] * 20 + list(range(1, 81))), [], "incomplete"),
        (hundred_rows(1024, [128] * 99 + [60]), [], "incomplete"),
        (hundred_rows(541, [128] * 8 + [2] * 92), [], "incomplete"),
        (of_a_hundred(5700, 22_345), [], "qualified"),
        (of_a_hundred(300, 77_114), [], "qualified"),
        (of_a_hundred(3200, 15_345), [], "qualified"),
        (of_a_hundred(102_400, 12_799), [], "qualified"),
        (of_a_hundred(102_400, 12_801), [], "qualified"),
        (of_a_hundred(102_399, 1208), [], "incomplete"),
        (of_a_hundred(102_399, 11_550), [], "incomplete"),
        (of_a_hundred(102_303, 11_550), [], "incomplete"),
        (of_a_hundred(102_399, 12_800), [], "qualified"),
        (of_a_hundred(23_199, 11_550), [], "qualified"),
    ],
)
def test_answers_that_broke_off_are_found_where_lengths_are_fixed(workspace, result, require, verdict):
    plan(workspace, 'format = "vllm-bench"', ["result.p99_ttft_ms <= 5000", *require])
    workspace.collect(log=good_log(), result=result)
    assert workspace.verdict() == verdict


@pytest.mark.parametrize("result", [hundred_rows(1024, [128] * 8 + [2] * 92), of_a_hundred(102_400, 11_550)])
def test_the_gate_that_the_reason_names_accepts_short_answers(workspace, result):
    plan(workspace, 'format = "vllm-bench"', ["result.p99_ttft_ms <= 5000"])
    workspace.collect(log=good_log(), result=result)
    way_out = workspace.candidate()["gates"]["fast"]["reason"].split('"')[1]
    plan(workspace, 'format = "vllm-bench"', ["result.p99_ttft_ms <= 5000", way_out])
    assert workspace.verdict() == "qualified"


def selecting(**facts):
    paths = {name: (each, "one") if isinstance(each, str) else each for name, each in facts.items()}
    lines = (f'facts.{name} = {{ path = "{path}", take = "{take}" }}' for name, (path, take) in paths.items())
    return "\n".join(['format = "json"', *lines])


LEVELS = {"levels": [{"ms": 5, "success_rate": 0.99}, {"ms": 5, "success_rate": 0.01}]}


@pytest.mark.parametrize(
    ("result", "figure", "name", "path", "limit", "verdict"),
    [
        ({"ms": 5, "failed": 20, "error_pct": 2.0}, "$.ms", "error_pct", "$.error_pct", "<= 5", "qualified"),
        ({"ms": 5, "failed": 20, "error_pct": 1}, "$.ms", "errors", "$.error_pct", "<= 5", "qualified"),
        ({"ms": 5, "failed": 200, "success_pct": 98}, "$.ms", "good", "$.success_pct", ">= 95", "qualified"),
        ({"ms": 5, "success_rate": 0.98}, "$.ms", "success_rate", "$.success_rate", ">= 0.95", "qualified"),
        ({"ms": 5, "success_rate": 0.008}, "$.ms", "success_rate", "$.success_rate", "<= 1", "incomplete"),
        ({"ms": 5, "served": 0.008}, "$.ms", "success_rate", "$.served", "> 0", "incomplete"),
        ({"ms": 5, "failed": 992, "quiz": {"passed": 0.75}}, "$.ms", "passed", "$.quiz.passed", ">= 0.5", "incomplete"),
        ({"ms": 5, "failed": 992, "quiz_passed": 0.75}, "$.ms", "passed", "$.quiz_passed", ">= 0.5", "incomplete"),
        ({"ms": 5, "failed": 992, "word_error": 0.1}, "$.ms", "error_rate", "$.word_error", "<= 0.5", "incomplete"),
        ({"chat": {"ms": 5, "success_rate": 0.9}}, "$.chat.ms", "ok", "$.chat.success_rate", ">= 0.5", "qualified"),
        (LEVELS, "$.levels[0].ms", "ok", "$.levels[0].success_rate", ">= 0.5", "qualified"),
        (LEVELS, "$.levels[1].ms", "ok", "$.levels[0].success_rate", ">= 0.5", "incomplete"),
    ],
)
def test_a_limit_on_a_share_must_be_of_the_same_requests(workspace, result, figure, name, path, limit, verdict):
    plan(workspace, selecting(wait=figure, **{name: path}), ["result.wait <= 10", f"result.{name} {limit}"])
    workspace.collect(log=good_log(), result=result)
    assert workspace.verdict() == verdict


@pytest.mark.parametrize(
    ("rows", "selector", "require", "verdict"),
    [
        ([{"errors": 1}, {"id": 2}], ("$[*].errors", "sum"), ["x <= 2"], "incomplete"),
        ([{"errors": 1}, {"id": 2}], ("$[*].errors", "max"), ["x <= 2"], "incomplete"),
        ([{"errors": 3}, {"id": 2}], ("$[*].errors", "sum"), ["x <= 2"], "rejected"),
        ([{"errors": 1}, {"id": 2}], ("$[?@.errors].errors", "sum"), ["x <= 2"], "qualified"),
        ([{"errors": 1}, {"errors": 0}], ("$[*].errors", "sum"), ["x <= 2"], "qualified"),
        ([{"tokens": 9}, {"error": "reset"}], ("$[*].tokens", "sum"), ["x >= 5"], "qualified"),
        ([{"score": 1}, {"error": "reset"}], ("$[*].score", "mean"), ["x >= 0.9"], "incomplete"),
        ([{"score": 1}, {"error": "reset"}], ("$[*].score", "min"), ["x >= 0.9"], "incomplete"),
        ([{"score": 1}, {"error": "reset"}], ("$[*].score", "mean"), ["x >= 0.9", "bad <= 1"], "qualified"),
        ([{"score": 1}, {"score": 0, "error": "reset"}], ("$[*].score", "mean"), ["x >= 0.5"], "qualified"),
    ],
)
def test_any_figure_over_some_of_the_rows(workspace, rows, selector, require, verdict):
    plan(workspace, selecting(x=selector, bad=("$[?@.error]", "count")), [f"result.{each}" for each in require])
    workspace.collect(log=good_log(), result=rows)
    assert workspace.verdict() == verdict


SCRAPE = (FIXTURES / "metrics.prom").read_text()


@pytest.mark.parametrize(
    ("handler", "status", "limits", "verdict"),
    [
        ("/v1/chat/completions", "5xx", [], "incomplete"),
        ("/v1/completions", "503", ["result.requests_errored == 0"], "incomplete"),
        ("/v1/completions", "5xx", ["result.responses_5xx <= 3"], "qualified"),
        ("/v1/completions", "4xx", ["result.responses_5xx == 0"], "qualified"),
        ("/health", "5xx", [], "qualified"),
    ],
)
def test_a_scrapes_server_errors_are_failed_requests(workspace, handler, status, limits, verdict):
    plan(workspace, 'format = "prometheus"', ["result.ttft_ms.mean <= 50000", *limits])
    series = f'http_requests_total{{handler="{handler}",method="POST",status="{status}"}} 3.0\n'
    workspace.collect(log=good_log(), result=SCRAPE + series)
    assert workspace.verdict() == verdict


def test_two_scrapes_of_the_same_requests_count_once(workspace):
    plan(workspace, 'format = "prometheus"', ["result.ttft_ms.mean <= 50000"], runs=2)
    for seconds in ("35.0", "99.5"):
        workspace.collect(log=good_log(), result=SCRAPE.replace("seconds_total 35.0", f"seconds_total {seconds}"))
    assert (len(workspace.candidate()["runs"]), workspace.verdict()) == (2, "incomplete")
    other = re.sub(r"(time_to_first_token_seconds_sum.* ).*", r"\g<1>12.3456789012", SCRAPE)
    workspace.collect(log=good_log(1), result=other)
    assert workspace.verdict() == "qualified"


SCORES = {"results": {"arc": {"acc,none": 0.5}}, "versions": {}, "date": 1}
TIMED = {"value": 0.5, "rows": [{"ms": 3}, {"ms": 4}]}
OWN = 'format = "json"\nfacts.value = { path = "$.value" }\nfacts.worst = { path = "$.rows[*].ms", take = "max" }'


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("source", "fact", "shapes", "another"),
    [
        (
            'format = "vllm-bench"',
            "completed",
            [DETAILED, SUMMARY],
            SUMMARY | {"duration": DETAILED["duration"] + 1e-8},
        ),
        ('format = "lm-eval"', "arc.acc", [SCORES | {"samples": {"arc": [{"acc": 1}]}}, SCORES], SCORES | {"date": 2}),
        (OWN, "value", [TIMED, {"value": 0.5}], TIMED | {"rows": [{"ms": 5}]}),
        (OWN, "value", [{"value": 0.5, "details": TIMED}, {"value": 0.5}], {"value": 0.6}),
        (OWN, "value", [{"value": 0.5, "all": TIMED}, {"value": 0.5, "all": {"value": 0.5}}], {"value": 0.6}),
    ],
)
def test_one_result_in_two_shapes_counts_once(workspace, source, fact, shapes, another, step):
    plan(workspace, source, [f"result.{fact} > 0"], runs=2)
    first, second = shapes[::step]
    workspace.collect(log=good_log(), result=first)
    files = f"log={workspace.write(good_log(5))}", f"result={workspace.write(second)}"
    assert "already evidence for trial/a" in workspace.refused("collect", "b", *files)
    workspace.collect(log=good_log(1), result=second)
    workspace.collect(log=good_log(2), result=json.dumps(first, indent=2, sort_keys=True))
    assert "copies of one result count once" in workspace.candidate()["gates"]["fast"]["reason"]
    workspace.collect(log=good_log(3), result=another)
    assert workspace.verdict() == "qualified"
    workspace.run("verify", "--deep")


def test_a_long_result_on_one_line_is_taken_and_one_past_the_limit_is_not_read(workspace):
    plan(workspace, 'format = "vllm-bench"', ["result.p99_ttft_ms <= 5000"])
    name = workspace.write(DETAILED | {"generated_texts": ["word " * 330_000] * 8})
    workspace.run("collect", "a", f"log={workspace.write(good_log())}", f"result={name}")
    assert workspace.verdict() == "qualified"
    for command in (("parse", name), ("explain", "a", "result.p99_ttft_ms"), ("verify", "--deep")):
        workspace.run(*command)
    with (workspace.folder / name).open("ab") as file:
        file.truncate(limits.JSON_BYTES + 1)
    for command in (("collect", "a", f"result={name}"), ("parse", name)):
        assert "larger than the limit of 256" in workspace.refused(*command)
