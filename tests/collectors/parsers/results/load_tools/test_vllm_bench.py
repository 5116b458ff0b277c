import json

import pytest

from collectors.parsers.formats import FORMATS
from ledger.errors import InputError
from tests.support.shared_data import FIXTURES, SHARED, needs_shared

FORMAT = FORMATS["vllm-bench"]
RECORDED = json.loads((FIXTURES / "bench.json").read_bytes())
DERIVED = [key for key in RECORDED if key.endswith(("_ms", "_throughput", "_tokens"))]

# Three requests: one fails after its first token, and one has a single token and so no time per token.
MIXED = {
    "model_id": "org/model",
    "duration": 4.0,
    "completed": 2,
    "failed": 1,
    "total_input_tokens": 30,
    "total_output_tokens": 4,
    "request_throughput": 0.5,
    "input_lens": [10, 99, 20],
    "output_lens": [3, 0, 1],
    "ttfts": [0.1, 0.9, 0.3],
    "latencies": [0.5, 0.0, 0.3],
    "itls": [[0.1, 0.3], [], []],
    "errors": ["", "connection reset", ""],
    "median_ttft_ms": 200.0,
    "p90_ttft_ms": 280.0,
    "std_ttft_ms": 100.0,
    "mean_tpot_ms": 200.0,
    "mean_e2el_ms": 400.0,
}


def test_a_recorded_summary_agrees_with_its_rows(read):
    outcome = read(FORMAT, RECORDED)
    assert (outcome.discrepancies, outcome.notes) == ([], "")
    assert outcome.values["model"] == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert {key: outcome.values[key] for key in DERIVED} == {key: RECORDED[key] for key in DERIVED}
    assert outcome.cited["p99_ttft_ms"] == [{"pointer": "/p99_ttft_ms"}]


@pytest.mark.parametrize("key", [*DERIVED, "completed", "failed"])
def test_an_edited_figure_is_reported_and_alone_left_out(read, key):
    outcome = read(FORMAT, RECORDED | {key: RECORDED[key] + 1}, by_path=f"$.{key}")
    [discrepancy] = outcome.discrepancies
    assert discrepancy.startswith(f"{key} is ")
    assert outcome.values.keys() == read(FORMAT, RECORDED).values.keys() - {key}


def test_failed_requests_are_left_out_of_the_recomputed_summary(read):
    outcome = read(FORMAT, MIXED)
    assert outcome.discrepancies == []
    assert outcome.values["p90_ttft_ms"] == 280
    assert "gate on failed too" in outcome.notes
    hidden = read(FORMAT, MIXED | {"completed": 3, "failed": 0})
    assert hidden.discrepancies == ["completed is 3, but the rows give 2", "failed is 0, but the rows give 1"]


def test_rounding_is_no_disagreement_unless_it_is_coarse(read):
    assert read(FORMAT, RECORDED | {"mean_ttft_ms": 2604.36}).discrepancies == []
    assert "request_throughput" not in read(FORMAT, RECORDED | {"request_throughput": 0.3}).values


def test_the_operands_may_be_rounded_too(read):
    def rounded(value, places):
        if isinstance(value, list):
            return [rounded(each, 6) for each in value]
        return round(value, places) if isinstance(value, float) else value

    result = {key: rounded(value, 2 if key == "duration" else 4) for key, value in RECORDED.items()}
    outcome = read(FORMAT, result)
    assert (outcome.discrepancies, outcome.values.keys()) == ([], read(FORMAT, RECORDED).values.keys())
    for key, more in (("median_ttft_ms", 0.01), ("total_token_throughput", result["total_token_throughput"] / 1000)):
        [discrepancy] = read(FORMAT, result | {key: round(result[key] + more, 4)}).discrepancies
        assert discrepancy.startswith(f"{key} is ")


def test_older_rows_without_latencies_check_what_they_can(read):
    outcome = read(FORMAT, {key: value for key, value in MIXED.items() if key != "latencies"})
    assert outcome.values["mean_tpot_ms"] == 200
    assert "no rows to check these against: e2el_ms, tpot_ms" in outcome.notes


def test_latencies_kept_without_the_other_rows_are_used_only_if_none_failed(read):
    summary = {"completed": 2, "failed": 0, "latencies": [0.5, 0.3], "mean_e2el_ms": 100.0}
    assert read(FORMAT, summary).discrepancies == ["mean_e2el_ms is 100.0, but the rows give 400"]
    assert read(FORMAT, summary | {"completed": 1, "failed": 1}).discrepancies == []


@pytest.mark.parametrize("ttfts", [[0.1, 0.9], [0.1, None, 0.3], "none"])
def test_rows_that_do_not_fit_together_void_the_summary(read, ttfts):
    outcome = read(FORMAT, MIXED | {"ttfts": ttfts})
    assert outcome.discrepancies[0].startswith("ttfts ")
    assert outcome.values == {"model": "org/model", "duration": 4.0}


def test_without_rows_a_wrong_rate_takes_its_total_with_it(read):
    summary = {"duration": 2, "completed": 9, "request_throughput": 4, "total_output_tokens": 6, "output_throughput": 3}
    assert read(FORMAT, summary).values == {"duration": 2, "total_output_tokens": 6, "output_throughput": 3}


def test_the_zero_written_when_every_request_failed_is_no_latency(read):
    outcome = read(FORMAT, {"completed": 0, "failed": 5, "mean_ttft_ms": 0.0, "p99_ttft_ms": 0.0}, x="$.p99_ttft_ms")
    assert outcome.values == {"completed": 0, "failed": 5}
    assert "p99_ttft_ms is absent: no request measured it" in outcome.notes


def test_goodput_under_its_misspelt_key(read):
    assert read(FORMAT, MIXED | {"request_goodput:": 0.25}).values["request_goodput"] == 0.25


def test_a_selector_adds_a_fact_or_replaces_one(read):
    outcome = read(FORMAT, MIXED, longest=("$.input_lens[*]", "max"), model="$.label")
    assert outcome.values["longest"] == 99
    assert "model" not in outcome.values


@pytest.mark.parametrize(("content", "message"), [("[]", '"json"'), ('{"completed": 1}\n{}', "line 2 is not")])
def test_another_kind_of_file_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(FORMAT, content)


@needs_shared
@pytest.mark.parametrize(
    ("name", "model", "completed", "failed", "rate", "p99_ttft_ms"),
    [
        ("2025-11-reduced-keys", "meta-llama/Meta-Llama-3-8B-Instruct", 5, None, "inf", 34.08),
        ("ccby-poisson-rate", "google/gemma-4-26B-A4B-it", 200, 0, 0.3, 3812.14),
        ("rate5", "Qwen/Qwen2.5-7B-Instruct", 200, 0, 5, 341.40),
        ("request-rate-inf-string", "Qwen/Qwen2.5-7B-Instruct", 128, 0, "inf", 732.37),
    ],
)
def test_public_results(read, name, model, completed, failed, rate, p99_ttft_ms):
    outcome = read(FORMAT, (SHARED / f"data/results/vllm-bench/{name}.json").read_bytes())
    found = [outcome.values.get(key) for key in ("model", "completed", "failed", "request_rate")]
    assert found == [model, completed, failed, rate]
    assert round(outcome.values["p99_ttft_ms"], 2) == p99_ttft_ms
    assert outcome.discrepancies == []
