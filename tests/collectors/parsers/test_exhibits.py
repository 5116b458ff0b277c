"""The records that show why a fact broke its gate."""

import io
import json

import pytest

from collectors.parsers import formats
from collectors.parsers.excerpts.exhibits import exhibit
from ledger.events.bodies.runs import FactsObserved, Parser
from ledger.events.exhibits import Question
from ledger.plan.sources import Selector, Source
from tests.support import drift_records, load_records, load_tools
from tests.support.baselines import benchmark
from tests.support.drift_records import SWAPPED, USUAL, prompt, written
from tests.support.load_records import level, load_probe, request, steady
from tests.support.shared_data import FIXTURES

ROWS = [
    {"test": "tools", "ms": 5, "passed": True},
    {"test": "needle", "ms": 9, "passed": True},
    {"test": "tools", "ms": 7, "passed": False, "error": "no call"},
    {"test": "needle", "ms": 30, "passed": False},
    {"test": "tools", "ms": 0, "passed": True},
]


def shown(format, data, name="it", is_too_low=None, selector=None):
    source = Source(format=format, facts={name: selector} if selector else {})
    reading = formats.read(io.BytesIO(data), source, "r", "a file")[-1]
    body = FactsObserved.model_construct(role="r", parser=Parser(name=format, version=1), facts=reading.facts)
    return exhibit(io.BytesIO(data), Question(body.by_name[f"r.{name}"], body, selector, is_too_low))


def lines(found):
    return [item.place.line for item in found.items]


@pytest.mark.parametrize("format", ["json", "jsonl"])
@pytest.mark.parametrize(
    ("path", "take", "is_too_low", "summary", "rows"),
    [
        ("$[?@.passed==true]", "count", True, "3 of 5 counted; these were not", [2, 3]),
        ("$[?@.passed==true].ms", "count", True, "3 of 5 counted; these were not", [2, 3]),
        ("$[?@.passed==false]", "count", False, "2 of 5 counted", [2, 3]),
        ("$[?@.ms>100]", "count", True, "0 of 5 counted; these were not", [0, 1, 2]),
        ("$[*].error", "count", False, "1 of 5 counted", [2]),
        ("$[*]", "count", True, "5 counted, and there are no more", []),
        ("$[?@.test=='tools' && @.passed==true]", "count", True, "2 of 3 counted where @['test'] == 'tools'; ", [2]),
        ("$[*].passed", "all", None, "false in 2 of 5", [2, 3]),
        ("$[*].ms", "sum", False, "the sum of 5, from the highest", [3, 1, 2]),
        ("$[*].ms", "mean", True, "the mean of 5, from the lowest", [4, 0, 2]),
        ("$[*].ms", "max", False, "the highest of 5", None),
        ("$[*].ms", "min", True, "the lowest of 5", None),
        ("$[?@.test=='needle'].ms", "max", True, "the highest of 2", None),
        ("$[*].ms", "p50", False, "the p50 of 5", None),
        ("$[?@.test=='needle' && @.passed==true].ms", "max", True, "the highest of 1 counted where ", [1, 3]),
    ],
)
def test_a_selector_shows_the_items_that_went_wrong(format, path, take, is_too_low, summary, rows):
    data = json.dumps(ROWS).encode() if format == "json" else written(ROWS)
    found = shown(format, data, "it", is_too_low, Selector(path=path, take=take))
    assert found.summary.startswith(summary)
    places = found.items and [item.place for item in found.items]
    assert (places and [each.line - 1 if each.line else int(each.pointer.split("/")[1]) for each in places]) == rows


MIXED = [
    *[{"test": "chat", "tokens": 100, "stream": False, "passed": True, "grade": "A", "mark": 1}] * 6,
    *[{"test": "tools", "tokens": 9000, "stream": True, "passed": True, "grade": "A", "mark": 1}] * 2,
    *[{"test": "tools", "tokens": 9000, "stream": True, "passed": False, "grade": "F", "mark": 5}] * 2,
]


@pytest.mark.parametrize(
    "test",
    [
        "@.tokens > 8000 && @.passed==true",
        "@.passed==true && @.test != 'chat'",
        "(@.test=='tools' || @.test=='error_cases') && @.passed==true",
        "match(@.test, 'tool.*') && @.passed==true",
        "@.stream==true && @.passed==true",
        "@.test=='tools' && @.grade=='A'",
    ],
)
def test_all_but_the_outcome_says_which_items_are_meant(test):
    found = shown("json", json.dumps(MIXED).encode(), "it", True, Selector(path=f"$[?{test}]", take="count"))
    assert found.summary.startswith("2 of 4 counted where ")
    assert [item.place.pointer for item in found.items] == ["/8", "/9"]


@pytest.mark.parametrize("test", ["@.test=='tools' && @.mark==1", "@.mark<3 && @.test=='tools' && @.tokens>8000"])
def test_where_no_condition_tells_an_outcome_the_nearest_misses_come_first(test):
    found = shown("json", json.dumps(MIXED).encode(), "it", True, Selector(path=f"$[?{test}]", take="count"))
    assert found.summary == "2 of 10 counted; these were not"
    assert [item.place.pointer for item in found.items] == ["/8", "/9", "/0"]


def test_more_items_than_a_fact_can_cite_are_still_told_apart():
    rows = {"rows": [{"id": at, "text": "x" * 900, "ok": at % 100 != 99} for at in range(1000)]}
    found = shown("json", json.dumps(rows).encode(), "it", True, Selector(path="$.rows[?@.ok==true]", take="count"))
    assert (found.summary, found.more) == ("990 of 1,000 counted; these were not", 7)
    assert [item.place.pointer for item in found.items] == ["/rows/99", "/rows/199", "/rows/299"]
    assert found.items[0].text(json.dumps).startswith('{"ok": false, "id": 99')


def test_the_rows_of_one_chosen_level_are_shown_and_no_other_level():
    data = json.dumps([{"streams": 1, "rows": ROWS}, {"streams": 4, "rows": ROWS}]).encode()
    found = shown("json", data, "it", None, Selector(path="$[?@.streams==4].rows[*].passed", take="all"))
    assert [item.place.pointer for item in found.items] == ["/1/rows/2", "/1/rows/3"]


def test_a_search_at_any_depth_leaves_out_values_of_another_kind():
    data = json.dumps({"meta": {"seed": 1}, "rows": ROWS}).encode()
    found = shown("json", data, "it", True, Selector(path="$..[?@.passed==true]", take="count"))
    assert [item.place.pointer for item in found.items] == ["/rows/2", "/rows/3"]


def test_a_selector_in_an_appended_benchmark_and_in_a_scrape():
    result = json.loads((FIXTURES / "bench.json").read_bytes())
    slowest = result["ttfts"].index(max(result["ttfts"]))
    data = written([result | {"date": "20261101-100000"}, result])
    [first, *_] = shown("vllm-bench", data, "it", False, Selector(path="$.ttfts[*]", take="mean")).items
    assert (first.place.line, first.place.pointer) == (2, f"/ttfts/{slowest}")
    scrape = b'errors{code="400"} 0\nerrors{code="500"} 7\n'
    assert lines(shown("prometheus", scrape, "it", False, Selector(path="$.errors[*].value", take="sum"))) == [2]


def test_a_benchmark_that_kept_its_errors_shows_them():
    result = benchmark(completed=7, failed=1, errors=[""] * 5 + ["Bad Request", "", ""])
    found = shown("vllm-bench", json.dumps(result).encode(), "failed", False)
    assert found.summary == "1 of 8 requests ended in an error"
    assert [(item.place.pointer, item.value) for item in found.items] == [("/errors/5", {"error": "Bad Request"})]


def test_errors_that_do_not_come_to_the_count_are_not_shown():
    cancelled = load_tools.lines(load_tools.aiperf_row(11, was_cancelled=True))
    data = (load_tools.aiperf_rows(failed=1) + cancelled).encode()
    assert (shown("aiperf", data, "completed"), lines(shown("aiperf", data, "failed"))) == (None, [11])
    assert shown("vllm-bench", json.dumps(load_tools.vllm(failed=2)).encode(), "failed") is None


@pytest.mark.parametrize("name", ["failed", "completed"])
def test_aiperfs_warm_up_is_left_out(name):
    warm = (load_tools.aiperf_row(at, error={"code": 500}, benchmark_phase="warmup") for at in range(3))
    found = shown("aiperf", (load_tools.lines(*warm) + load_tools.aiperf_rows(failed=1)).encode(), name)
    assert (found.summary, lines(found)) == ("1 of 11 requests ended in an error", [14])


def test_a_sweep_shows_the_levels_that_had_failures():
    levels = (load_tools.guidellm_level(at, failed=n, concurrency=2**at) for at, n in enumerate((0, 2, 0, 5)))
    found = shown("guidellm", json.dumps(load_tools.report(*levels)).encode(), "failed", False)
    assert found.summary == "2 of 4 levels had failed requests"
    assert [(item.place.pointer, item.text(json.dumps)) for item in found.items] == [
        ("/benchmarks/3/metrics/request_totals/errored", "failed at c8: 5"),
        ("/benchmarks/1/metrics/request_totals/errored", "failed at c2: 2"),
    ]


def attempts(kind, planned, *causes):
    made = ({"ms": 1, "passed": not cause} | ({"cause": cause} if cause else {}) for cause in causes)
    return written([{"kind": kind, "planned": planned}, *made])


@pytest.mark.parametrize(
    ("name", "summary", "places"),
    [
        ("passed", "4 of 7 attempts failed (3 wrong_answer, 1 timeout)", [4, 8, 5]),
        ("pass_rate_low", "4 of 7 attempts failed (3 wrong_answer, 1 timeout)", [4, 8, 5]),
        ("errors", "1 of 7 attempts failed (1 timeout)", [8]),
        ("wrong_answers", "3 of 7 attempts failed (3 wrong_answer)", [4, 5, 6]),
    ],
)
def test_a_probe_shows_a_failed_attempt_of_each_cause_first(name, summary, places):
    found = shown("probe", attempts("chat", 7, "", "", *["wrong_answer"] * 3, "", "timeout"), name)
    assert (found.summary, lines(found)) == (summary, places)


def test_repetitions_show_the_one_that_failed_and_a_record_says_that_it_is_short():
    made = [{"kind": "warm", "ms": 1, "exit_code": code, "passed": not code} for code in (0, 3)]
    found = shown("probe", written([{"kind": "task", "planned": 4}, *made]), "passed")
    assert found.summary == "1 of 4 attempts failed (1 exit_code), and the record ends before 2 more"
    assert lines(found) == [3]
    assert shown("probe", attempts("chat", 1, "zanzibar.local"), "failed").summary.endswith("(1 other)")
    assert shown("probe", attempts("chat", 1, "timeout"), "planned") is None


@pytest.fixture(scope="module")
def load():
    """At 4 streams twelve requests are slow, one more so, and one is refused."""
    bad = steady(slow=12)
    bad[50] = request(8500, ttft_ms=900)
    bad[51] = request(8650, cause="refused", detail="/v1/completions answered HTTP 500")
    data = load_records.record(load_probe(concurrency=[1, 4]), level(1, steady()), level(4, bad))
    return data, *(data.decode().splitlines().index(json.dumps(each)) + 1 for each in bad[50:52])


@pytest.mark.parametrize("name", ["c4.slo", "c4.within_slo", "capacity.concurrency", "capacity.at_most"])
def test_a_missed_level_shows_its_slowest_request_and_its_failure(load, name):
    data, slowest, refused = load
    found = shown("load", data, name, True)
    assert found.summary == "13 of 100 requests at c4 missed the SLO (12 with ttft_ms over 100 ms, 1 refused)"
    assert lines(found)[:2] == [slowest, refused]
    assert found.items[0].note == "ttft_ms is 900 ms"


@pytest.mark.parametrize(("name", "of"), [("c4.failed", "100 requests at c4"), ("pass_rate", "200 requests")])
def test_failures_under_load_show_the_requests_that_failed(load, name, of):
    data, _, refused = load
    found = shown("load", data, name)
    assert (found.summary, lines(found)) == (f"1 of {of} failed (1 refused)", [refused])


def test_a_percentile_shows_the_request_at_its_rank(load):
    data, slowest, _ = load
    found = shown("load", data, "c4.ttft_ms.p99", False)
    assert (lines(found), found.items[0].note) == ([slowest], "ttft_ms is 900 ms")


def test_drift_shows_the_prompts_that_differ_most_and_none_of_their_tokens():
    prompts = ([USUAL] * 3, [USUAL, SWAPPED, USUAL], [SWAPPED, SWAPPED, USUAL])
    found = shown("drift", drift_records.record(*(prompt(each, [USUAL] * 3) for each in prompts)), "top1_agreement")
    assert found.summary == "the top token differs from the reference's at 3 of 9 positions"
    assert lines(found) == [5, 4]
    assert found.items[0].text(json.dumps).startswith("prompt 3: the top token differs at 2 of 3 positions")
    assert [item.value for item in found.items] == [None, None]
    stopped = {"line": "stopped", "cause": "timeout", "detail": "it took too long"}
    found = shown("drift", drift_records.record(prompt([USUAL], [USUAL]), stopped), "passed")
    assert (found.summary, found.items[0].value["cause"]) == ("it ended after 1 of 2 prompts", "timeout")
