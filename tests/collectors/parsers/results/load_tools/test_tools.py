"""Each tool's words, by their meaning."""

import copy
import io
import json
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.parsers import formats
from ledger.errors import InputError
from ledger.model import digest_of
from ledger.plan.sources import Source
from tests.support import load_tools as made
from tests.support.shared_data import SHARED, needs_shared
from tests.support.workspace import MODEL

SGLANG, GUIDELLM, AIPERF, INFERENCE_PERF = map(
    formats.format_named, ("sglang-bench", "guidellm", "aiperf", "inference-perf")
)


def assert_gives(outcome, **expected):
    assert {name: outcome.values.get(name) for name in expected} == expected


def readings(format, content):
    return formats.read(io.BytesIO(content.encode()), Source(format=format), None, "file")


@pytest.mark.parametrize("form", made.FORMS)
def test_every_form_is_recognised_and_gives_only_facts_that_a_plan_may_name(form):
    format, content = made.FORMS[form]
    assert formats.recognise(io.BytesIO(content.encode())).name == format
    last = readings(format, content)[-1]
    values = {fact.name: fact.value for fact in last.facts if fact.name != "digests_without_details"}
    assert values.get("p99_ttft_ms", values.get("c4.p99_ttft_ms")) == 90
    assert last.discrepancies == []
    patterns = formats.FORMATS[format].facts
    assert [name for name in values if not any(fnmatchcase(name, each) for each in patterns)] == []


@pytest.mark.parametrize("make", [made.vllm, made.sglang, made.guidellm, made.aiperf, made.inference_perf])
def test_a_file_that_only_holds_a_result_is_plain_json(make):
    assert formats.recognise(io.BytesIO(json.dumps({"runs": [make()]}).encode())).name == "json"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (made.lines(made.vllm(), made.vllm(1))[:-9], "line 2 is cut off"),
        (json.dumps(made.vllm()) * 2, "each result on one line"),
        (json.dumps(made.vllm(), indent=1) + "\n" + json.dumps(made.vllm()), "each result on one line"),
        (json.dumps(made.aiperf()), r"not a result of vllm bench serve.*\(it looks like aiperf\)"),
    ],
)
def test_results_that_cannot_be_told_apart_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        readings("vllm-bench", content)


def test_an_appended_result_is_the_same_as_it_is_alone_and_says_where_the_load_changes():
    first, second = readings("vllm-bench", made.lines(made.vllm(), made.vllm(1, concurrency=8)))
    assert first.fingerprint == readings("vllm-bench", json.dumps(made.vllm(), indent=2))[0].fingerprint
    assert second.facts[0].citations[0].stored() == {"line": 2, "pointer": "/model_id"}
    assert second.notes[0].startswith("the results at lines 1 and 2 differ in max_concurrency;")


def test_sglang(read):
    result = made.sglang(failed=2)
    outcome = read(SGLANG, result)
    assert_gives(outcome, model=MODEL, completed=10, failed=2, num_prompts=12, request_rate="inf", p99_itl_ms=21)
    assert_gives(outcome, mean_e2el_ms=900.123456789, total_token_throughput=result["total_throughput"])
    assert_gives(read(SGLANG, result | {"errors": None}), completed=10, failed=None, num_prompts=None)
    assert_gives(read(SGLANG, result | {"accept_length": 2.7}), p99_itl_ms=None, p99_token_gap_ms=21)
    assert_gives(read(SGLANG, result | {"server_info": {"decode": [{"model_path": "a/b"}]}}), model="a/b")
    hidden = read(SGLANG, result | {"errors": ["reset"] + [""] * 9})
    assert hidden.discrepancies == ["completed is 10, but only 9 rows have no error"]
    assert_gives(hidden, completed=None, failed=None)


@pytest.mark.parametrize(("length", "ratio", "short"), [(53, 1.0, 0), (64, 1.0, 110), (64, 0.0, 0)])
def test_sglang_answers_of_a_fixed_length(read, length, ratio, short):
    asked = {"dataset_name": "random", "random_output_len": length, "random_range_ratio": ratio}
    assert_gives(read(SGLANG, made.sglang() | asked), output_tokens_short=short)


@pytest.mark.parametrize("form", [dict, made.table])
@pytest.mark.parametrize(("as_text", "short"), [(600, 0), (477, 0), (476, 54), (5, 525), (-1, None)])
def test_sglangs_tokens_that_never_came_as_text(read, form, as_text, short):
    result = made.sglang() | {"total_output_tokens_retokenized": as_text}
    assert_gives(read(SGLANG, form(result)), output_tokens_short=short)


def test_sglangs_answers_without_a_first_token_have_failed(read):
    result = made.sglang(failed=1) | {"ttfts": [0.0] * 3 + [0.04] * 7 + [0.0], "output_lens": [53] * 10 + [0]}
    outcome = read(SGLANG, result)
    assert_gives(outcome, num_prompts=11, completed=7, failed=4)
    assert read(SGLANG, made.table(result)).fingerprint in outcome.values["digests_without_details"]


def test_guidellm(read):
    outcome = read(GUIDELLM, made.guidellm(failed=1, incomplete=2))
    assert_gives(outcome, model=MODEL, num_prompts=13, completed=10, failed=1, incomplete=2, levels=None)
    assert_gives(outcome, mean_tpot_ms=16, mean_itl_ms=None, p99_e2el_ms=1100, p5_ttft_ms=20, p50_ttft_ms=40)
    assert_gives(outcome, total_output_tokens=530, output_throughput=106, max_concurrency=4, request_rate="inf")
    assert_gives(outcome, **{"p0.1_ttft_ms": 10, "p99.9_ttft_ms": 120, "p100_ttft_ms": None})


def test_guidellm_before_reports_had_a_version(read):
    level = made.guidellm_level()
    level |= {"request_totals": level["metrics"].pop("request_totals"), "worker": {"backend_model": "a/b"}}
    level["args"] = {"strategy": {"type_": "poisson", "rate": 2.5}, "max_duration": 30}
    del level["config"]
    outcome = read(GUIDELLM, {"benchmarks": [level]})
    assert_gives(outcome, model="a/b", completed=10, request_rate=2.5, burstiness=1, time_limit=30, p99_ttft_ms=90)


def test_the_names_of_levels(read):
    strategies = [
        {"type_": "synchronous"},
        {"type_": "throughput", "max_concurrency": 512},
        {"type_": "constant", "rate": 2.5},
        {"type_": "constant", "rate": 3.2718492345678},
        {"type_": "poisson", "rate": 10.0},
        *[{"type_": "concurrent", "streams": 8}] * 2,
        {"type_": "trace"},
    ]
    outcome = read(GUIDELLM, made.report(*(made.guidellm_level(failed=1, **each) for each in strategies)))
    assert outcome.values["levels"] == ["c1", "rinf", "r2_5", "r3_272", "r10", "c8_try1", "c8_try2", "level8"]
    plain = {name for name in outcome.values if "." not in name}
    assert plain == {"model", "levels", "failed", "incomplete"}
    assert "level8.request_rate is absent: the strategy is none of" in outcome.notes
    assert_gives(outcome, failed=8, **{"c8_try2.failed": 1, "c8.failed": None, "rinf.max_concurrency": 512})


def test_guidellm_counts_a_request_without_a_first_token_as_0_ms(read):
    report = made.guidellm()
    report["benchmarks"][0]["metrics"]["time_to_first_token_ms"]["successful"]["min"] = 0.0
    assert_gives(read(GUIDELLM, report), mean_ttft_ms=None, p99_ttft_ms=None, mean_tpot_ms=16)


def test_a_rate_far_above_guidellms_own_totals_is_absent(read):
    report = made.guidellm()
    report["benchmarks"][0]["metrics"]["tokens_per_second"]["successful"]["mean"] = 570.0
    outcome = read(GUIDELLM, report)
    assert_gives(outcome, total_token_throughput=None, output_throughput=106)
    assert "the file has 570, but its totals give 340" in outcome.notes


def test_counts_that_do_not_add_up_are_a_discrepancy(read):
    outcome = read(INFERENCE_PERF, made.inference_perf() | {"failures": {"count": 2}})
    assert outcome.discrepancies == ["10 requests were sent, but 12 have an outcome"]
    assert_gives(outcome, completed=None, failed=None)


def test_a_later_version_of_the_report_is_refused(read):
    with pytest.raises(InputError, match="version 3"):
        read(GUIDELLM, made.guidellm() | {"metadata": {"version": 3}})


def test_aiperf(read):
    outcome = read(AIPERF, made.aiperf())
    assert_gives(outcome, model=MODEL, completed=10, failed=0, num_prompts=10, duration=5, max_concurrency=4)
    assert_gives(outcome, mean_tpot_ms=16, mean_itl_ms=32, median_ttft_ms=35.5, total_output_tokens=530)


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({"error_summary": None}, None),
        ({"error_summary": [{"count": 2}, {"count": 1}]}, 3),
        ({"error_summary": [{"message": "busy"}]}, None),
        ({"error_request_count": {"unit": "requests", "avg": 4.0}}, 4),
        ({"error_request_count": {"unit": "requests", "avg": "4"}}, None),
    ],
)
def test_aiperf_has_no_failures_only_where_it_lists_none(read, changes, failed):
    assert_gives(read(AIPERF, made.aiperf() | changes), failed=failed)


@pytest.mark.parametrize(("unit", "p99"), [("sec", 90_000), ("us", 0.09), ("ns", 0.00009), ("tokens", None)])
def test_aiperf_units_are_those_that_the_file_states(read, unit, p99):
    assert_gives(read(AIPERF, made.aiperf() | {"time_to_first_token": {"unit": unit, "p99": 90}}), p99_ttft_ms=p99)


def test_aiperf_with_phases(read):
    phases = [
        {"name": "warmup", "type": "concurrency", "concurrency": 1, "requests": 2},
        {"name": "profiling", "type": "poisson", "rate": 1.5, "requests": 12},
    ]
    outcome = read(AIPERF, made.aiperf() | {"input_config": {"models": {"items": [{"name": "a/b"}]}, "phases": phases}})
    assert_gives(outcome, model="a/b", request_rate=1.5, burstiness=1, max_concurrency=None, num_prompts=12)


@pytest.mark.parametrize(
    ("result", "sent"),
    [
        (made.aiperf_timed(5.4), 10),
        (made.aiperf_timed(5.4, requests=1000), 10),
        (made.aiperf_timed(7.005, requests=10), 10),
        (made.aiperf_timed(7.005), None),
        (made.aiperf_timed(5.001, grace=0), None),
        (made.aiperf_timed(5.4, grace=None), None),
        (made.aiperf_timed(1.0), None),
        (made.aiperf_timed(5.4) | {"end_time": None}, None),
        (made.aiperf_timed(5.4) | {"input_config": {"phases": [{"requests": 5}, {"duration": 5}]}}, None),
        (made.aiperf() | {"was_cancelled": True}, None),
    ],
)
def test_aiperf_sent_those_that_ended_only_where_it_cancelled_none(read, result, sent):
    assert_gives(read(AIPERF, result), completed=10, num_prompts=sent)


def test_aiperf_rows(read):
    others = (made.aiperf_row(0, 9e9, benchmark_phase="warmup"), made.aiperf_row(13, 1, was_cancelled=True))
    outcome = read(AIPERF, made.aiperf_rows(failed=1) + made.lines(*others), first="$[0].metrics.request_latency.value")
    assert_gives(outcome, completed=10, failed=1, incomplete=3, num_prompts=None, duration=6.6, first=900)
    assert_gives(outcome, median_e2el_ms=904.5, p90_e2el_ms=908.1, mean_tpot_ms=16, mean_itl_ms=32)
    assert_gives(outcome, total_output_tokens=530, output_throughput=None, total_input_tokens=None)
    assert_gives(read(AIPERF, made.aiperf_rows()), incomplete=0, output_throughput=106)
    assert_gives(read(AIPERF, made.aiperf_rows().partition("\n")[2]), incomplete=1)
    assert outcome.cited["completed"] == [{"line": 1, "last_line": 13}]


def test_aiperf_rows_give_no_latency_that_a_completed_request_lacks(read):
    row = made.aiperf_row(10)
    del row["metrics"]["time_to_first_token"], row["metrics"]["inter_token_latency"]
    assert_gives(read(AIPERF, made.aiperf_rows() + made.lines(row)), p99_ttft_ms=None, p99_tpot_ms=16)


def test_inference_perf(read):
    outcome = read(INFERENCE_PERF, made.inference_perf(failed=1))
    assert_gives(outcome, completed=10, failed=1, num_prompts=11, total_output_tokens=530, request_rate="inf")
    assert_gives(outcome, median_ttft_ms=35.5, mean_tpot_ms=16, mean_token_gap_ms=15, mean_itl_ms=None)
    assert_gives(read(INFERENCE_PERF, made.inference_perf(concurrency=None)), request_rate=10, max_concurrency=None)


def test_inference_perfs_time_per_token_is_absent_where_it_was_halved(read):
    result = made.inference_perf()
    result["successes"]["latency"]["time_per_output_token"] = {"mean": 0.008, "p99": 0.009}
    outcome = read(INFERENCE_PERF, result, as_stated="$.successes.latency.time_per_output_token.p99")
    assert_gives(outcome, p99_tpot_ms=None, mean_token_gap_ms=None, p99_ttft_ms=90, as_stated=0.009)
    assert "the file has 8 ms a token, but its other latencies and its lengths give 16.5 ms" in outcome.notes


def test_a_client_that_fell_behind_is_noted(read):
    load = {"load_summary": {"count": 10, "requested_rate": 30.0, "achieved_rate": 20.0}}
    assert "sent 20 requests a second, and not the 30" in read(INFERENCE_PERF, made.inference_perf() | load).notes


@needs_shared
@pytest.mark.parametrize(
    ("name", "format", "level", "completed", "p99_ttft_ms"),
    [
        ("aiperf-records.jsonl", AIPERF, "", 10, 32.82),
        ("aiperf-summary.json", AIPERF, "", 64, 34.34),
        ("guidellm-report-v2.json", GUIDELLM, "r4.", 2, 10.15),
        ("inference-perf-stage.json", INFERENCE_PERF, "", 60, 57.03),
    ],
)
def test_public_results(read, name, format, level, completed, p99_ttft_ms):
    content = (SHARED / "data/results/load-tools" / name).read_bytes()
    assert formats.recognise(io.BytesIO(content)) is format
    values = read(format, content).values
    assert (values[f"{level}completed"], values["failed"]) == (completed, 0)
    assert round(values[f"{level}p99_ttft_ms"], 2) == p99_ttft_ms


def places(value):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(member) if isinstance(member, dict | list) else ()


ODD = [None, True, 0, -1, 0.5, 1e300, 5e-324, 10**400, float("nan"), "", "x", "\ud800", [], [[]], [1], {}, {"a": 1}]
WHOLE = [
    ("sglang-bench", [made.sglang() | {"dataset_name": "random", "random_output_len": 53, "random_range_ratio": 1}]),
    ("guidellm", [made.report(made.guidellm_level(), made.guidellm_level(type_="constant", rate=2))]),
    ("aiperf", [made.aiperf(failed=1)]),
    ("aiperf", [made.aiperf_timed(5.4)]),
    ("aiperf", [made.aiperf_row(0), made.aiperf_row(1)]),
    ("inference-perf", [made.inference_perf()]),
]


@pytest.mark.parametrize(("format", "whole"), WHOLE)
@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.data())
def test_any_value_anywhere_gives_facts_that_can_be_stored_or_a_plain_error(format, whole, data):
    rows = copy.deepcopy(whole)
    for holder, key in data.draw(st.lists(st.sampled_from([*places(rows)]), max_size=4)):
        holder[key] = data.draw(st.sampled_from(ODD))
    try:
        for each in readings(format, made.lines(*rows)):
            assert digest_of([[fact.stored() for fact in each.facts], each.notes, each.discrepancies])
    except InputError as error:
        assert str(error).isprintable()
