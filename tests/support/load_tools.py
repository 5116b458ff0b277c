"""Results in the shapes that the load tools write. Each has ten good requests, and `take` tells repeats apart."""

import json

from tests.support.workspace import MODEL


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def _flat(take, p99):
    duration = 5.0 + take / 7 + 1 / 3000
    return {
        **{"duration": duration, "completed": 10, "total_input_tokens": 1170, "total_output_tokens": 530},
        **{"request_throughput": 10 / duration, "output_throughput": 530 / duration},
        **{"mean_ttft_ms": 40.123456789 + take, "median_ttft_ms": 35.5, "p99_ttft_ms": p99},
    }


def vllm(take=0, p99=90.0, failed=0, model=MODEL, concurrency=4):
    set_up = {"model_id": model, "num_prompts": 10 + failed, "request_rate": "inf", "max_concurrency": concurrency}
    return set_up | _flat(take, p99) | {"failed": failed}


def sglang(take=0, p99=90.0, failed=0, model=MODEL, concurrency=4):
    result = _flat(take, p99)
    return {
        **{"backend": "sglang", "dataset_name": "sharegpt", "request_rate": float("inf")},
        **{"max_concurrency": concurrency, "server_info": {"model_path": model}, **result},
        **{"total_output_tokens_retokenized": 528, "total_throughput": 1700 / result["duration"]},
        **{"mean_e2e_latency_ms": 900.123456789 + take, "p99_itl_ms": 21.0, "accept_length": None},
        "errors": [""] * 10 + ["connection reset"] * failed,
    }


_LABELS = {
    "completed": "Successful requests",
    "failed": "Failed requests",
    "duration": "Benchmark duration (s)",
    "total_input_tokens": "Total input tokens",
    "total_output_tokens": "Total generated tokens",
    "total_output_tokens_retokenized": "Total generated tokens (retokenized)",
    "request_throughput": "Request throughput (req/s)",
    "output_throughput": "Output token throughput (tok/s)",
    "total_throughput": "Total token throughput (tok/s)",
    "mean_e2e_latency_ms": "Mean E2E Latency (ms)",
    "mean_ttft_ms": "Mean TTFT (ms)",
    "median_ttft_ms": "Median TTFT (ms)",
    "p99_ttft_ms": "P99 TTFT (ms)",
}


def table(result):
    rows = [(label, result[key]) for key, label in _LABELS.items() if key in result]
    if "server_info" in result:
        rows[:0] = [("Backend", "sglang"), ("Traffic request rate", "inf"), ("Max request concurrency", "not set")]
    body = (
        f"{label + ':':<40} {format(value, '.2f' if isinstance(value, float) else ''):<10}" for label, value in rows
    )
    return "\n".join([f"{' Serving Benchmark Result ':=^50}", *body, "=" * 50, ""])


def console(result):
    model, sent = result.get("model_id", MODEL), result.get("num_prompts") or len(result["errors"])
    arguments = f"Namespace(seed=0, num_prompts={sent}, dataset_name='sharegpt', model='{model}', tokenizer=None)\n"
    announced = "Traffic request rate: inf\nBurstiness factor: 1.0 (Poisson process)\nMaximum request concurrency: 4\n"
    bar = f"  0%|     | 0/{sent} [00:00<?, ?it/s]\r100%|#####| {sent}/{sent} [00:05<00:00,  2.00it/s]\n"
    return arguments + announced * ("model_id" in result) + bar + table(result)


def _spread(mean, p99=None, total=0.0):
    percentiles = {"p001": mean / 4, "p05": mean / 2, "p99": p99 or 2 * mean, "p999": 3 * mean}
    summary = {"mean": mean, "median": mean, "std_dev": 1.5, "min": mean / 4, "total_sum": total}
    return {"successful": summary | {"percentiles": percentiles}, "total": {"mean": 1e6}}


def guidellm_level(take=0, p99=90.0, failed=0, model=MODEL, concurrency=4, incomplete=0, **strategy):
    totals = {"successful": 10, "errored": failed, "incomplete": incomplete, "total": 10 + failed + incomplete}
    strategy = strategy or {"type_": "concurrent", "streams": concurrency}
    return {
        "config": {"strategy": strategy, "backend": {"model": model}},
        "metrics": {
            "request_totals": totals,
            "requests_per_second": _spread(2.0),
            "output_tokens_per_second": _spread(106.0),
            "tokens_per_second": _spread(340.0),
            "prompt_token_count": _spread(117.0, total=1170.0),
            "output_token_count": _spread(53.0, total=530.0),
            "request_latency": _spread(0.900123456789 + take / 1000, 1.1),
            "time_to_first_token_ms": _spread(40.0, p99),
            "time_per_output_token_ms": _spread(17.0),
            "inter_token_latency_ms": _spread(16.0),
        },
        "duration": 5.0,
    }


def report(*levels):
    return {"metadata": {"version": 2, "guidellm_version": "0.8.1"}, "benchmarks": list(levels)}


def guidellm(*arguments, **keys):
    return report(guidellm_level(*arguments, **keys))


def aiperf(take=0, p99=90.0, failed=0, model=MODEL, concurrency=4):
    """Its end-to-end latencies are those of `aiperf_rows`."""
    latency = {"avg": 904.5, "p50": 904.5, "p90": 908.1, "p99": 908.91}
    errors = [{"error_details": {"code": 503, "message": "busy"}, "count": failed}] if failed else []
    return {
        "request_throughput": {"unit": "requests/sec", "avg": 2.0},
        "request_count": {"unit": "requests", "avg": 10.0},
        "request_latency": {"unit": "ms", "std": 2.8722813} | {key: ms + take for key, ms in latency.items()},
        "time_to_first_token": {"unit": "ms", "avg": 40.0, "p50": 35.5, "p99": p99},
        "inter_token_latency": {"unit": "ms", "avg": 16.0},
        "inter_chunk_latency": {"unit": "ms", "avg": 32.0},
        "output_token_throughput": {"unit": "tokens/sec", "avg": 106.0},
        "total_output_tokens": {"unit": "tokens", "avg": 400.0},
        "total_osl": {"unit": "tokens", "avg": 530.0},
        "benchmark_duration": {"unit": "sec", "avg": 5.0},
        **({"error_request_count": {"unit": "requests", "avg": float(failed)}} if failed else {}),
        "input_config": {"endpoint": {"model_names": [model]}, "loadgen": {"concurrency": concurrency}},
        "was_cancelled": False,
        "error_summary": errors,
    }


def aiperf_timed(lasted, grace=2.0, **more):
    phase = {"name": "profiling", "type": "constant", "rate": 4.0, "duration": 5.0, "grace_period": grace} | more
    times = {"start_time": "2026-01-05T10:00:00", "end_time": f"2026-01-05T10:00:{lasted:06.3f}"}
    return aiperf() | times | {"input_config": {"phases": [phase]}}


def aiperf_row(number, latency=900.0, ttft=90.0, error=None, take=0, **metadata):
    start = (1_700_000_000 + 60 * take) * 10**9 + number * 400_000_000
    times = {"request_start_ns": start, "request_end_ns": start + 1_400_000_000, "benchmark_phase": "profiling"}
    metrics = {
        "request_latency": {"value": latency, "unit": "ms"},
        "time_to_first_token": {"value": ttft, "unit": "ms"},
        "inter_token_latency": {"value": 16.0, "unit": "ms"},
        "inter_chunk_latency": {"value": [30.0, 34.0], "unit": "ms"},
        "output_sequence_length": {"value": 53, "unit": "tokens"},
    }
    return {"metadata": {"session_num": number} | times | metadata, "metrics": {} if error else metrics, "error": error}


def aiperf_rows(take=0, p99=90.0, failed=0):
    good = (aiperf_row(at, 900.0 + at + take, p99, take=take) for at in range(10))
    return lines(*good, *(aiperf_row(10 + at, error={"code": 503}, take=take) for at in range(failed)))


def inference_perf(take=0, p99=90.0, failed=0, concurrency=4):
    latency = {
        "request_latency": {"mean": 0.900123456789 + take / 1000},
        "time_to_first_token": {"mean": 0.04, "median": 0.0355, "p99": p99 / 1000, "p99.9": 0.2},
        "time_per_output_token": {"mean": 0.016},
        "normalized_time_per_output_token": {"mean": 0.017},
        "inter_token_latency": {"mean": 0.015},
    }
    throughput = {"requests_per_sec": 2.0, "output_tokens_per_sec": 106.0}
    return {
        "load_summary": {"count": 10 + failed, "requested_rate": 10.0 + failed, "concurrency": concurrency},
        "successes": {"count": 10, "latency": latency, "throughput": throughput, "output_len": {"mean": 53.0}},
        "failures": {"count": failed},
    }


def _printed(make):
    return lambda *arguments, **keys: console(make(*arguments, **keys))


MAKERS = {
    "vllm saved": ("vllm-bench", vllm),
    "vllm printed": ("vllm-bench", _printed(vllm)),
    "sglang saved": ("sglang-bench", sglang),
    "sglang printed": ("sglang-bench", _printed(sglang)),
    "guidellm": ("guidellm", guidellm),
    "aiperf summary": ("aiperf", aiperf),
    "aiperf rows": ("aiperf", aiperf_rows),
    "inference-perf": ("inference-perf", inference_perf),
}
FORMS = {
    **{
        name: (format, made if isinstance(made := make(), str) else json.dumps(made))
        for name, (format, make) in MAKERS.items()
    },
    "vllm appended": ("vllm-bench", lines(vllm(1, failed=2), vllm())),
    "sglang appended": ("sglang-bench", lines(sglang(1, failed=2), sglang())),
    "guidellm sweep": ("guidellm", json.dumps(report(guidellm_level(), guidellm_level(1, failed=2, concurrency=8)))),
}
