import pytest

from tests.collectors.parsers.logs.composed import (
    HEAD,
    OUT_OF_MEMORY,
    SGLANG_GOOD,
    cited,
    endings,
    only,
    sglang_line,
    traceback,
)

SIGQUIT = sglang_line("Received sigquit from a child process. It usually means the child failed.")


def scheduler_fails(exception):
    frames = traceback(exception, ("sglang/srt/managers/scheduler.py", "run_scheduler_process"))[1:]
    return [sglang_line(f"Scheduler hit an exception: {HEAD}", "TP1"), *frames, "", SIGQUIT]


def test_facts():
    facts = only(SGLANG_GOOD, "sglang")
    assert {name: value for name, value in facts.items() if "requested." not in name} == {
        "model": "acme/base-7b",
        "revision": "abc123",
        "architecture": "Llama",
        "dtype": "float16",
        "kv_cache_dtype": "auto",
        "max_model_len": 32768,
        "tensor_parallel": 2,
        "device": "cuda",
        "attention_backend": "fa3",
        "weights_gib": 6.75,
        "kv_cache_gib": 2.3,
        "kv_cache_tokens": 50000,
        "log.unread_arguments": [],
        "outcome": "ready",
    }
    assert (facts["requested.dtype"], facts["requested.context_length"]) == ("auto", None)
    assert "requested.api_key" not in facts


def test_arguments_as_a_dictionary():
    facts = only([sglang_line("server_args={'model_path': 'a/b', 'tp_size': 4, 'dtype': 'auto'}")], "sglang")
    assert (facts["model"], facts["tensor_parallel"], facts["requested.tp_size"]) == ("a/b", 4, 4)
    assert "dtype" not in facts


@pytest.mark.parametrize(
    ("message", "backend"),
    [
        ("FlashAttention3 only supports fp8_e4m3 if using FP8; Setting attention backend to triton.", "triton"),
        ("MLA optimization is turned on. Use flashinfer backend.", "flashinfer"),
        ("Using hybrid attention backend for decode and prefill: decode_backend=a, prefill_backend=b.", None),
        ("Using sdpa as multimodal attention backend.", "fa3"),
        ("Overriding draft attention backend to triton.", "fa3"),
    ],
)
def test_the_requested_backend_can_be_overridden(message, backend):
    assert only([SGLANG_GOOD[0], sglang_line(message, "TP0")], "sglang").get("attention_backend") == backend


def test_a_draft_models_pool_is_not_added():
    draft = [sglang_line("KV Cache is allocated. #tokens: 50000, KV size: 0.10 GB", "TP0"), SGLANG_GOOD[5]]
    assert only([*SGLANG_GOOD[:7], *draft], "sglang")["kv_cache_gib"] == 2.3


def test_the_largest_weights_over_ranks():
    heavier = SGLANG_GOOD[2].replace("6.75", "7.25")
    assert only([*SGLANG_GOOD[:2], heavier], "sglang")["weights_gib"] == 7.25


def test_uvicorn_does_not_make_it_ready():
    assert endings(SGLANG_GOOD[:-1], "sglang") == ["incomplete"]


@pytest.mark.parametrize(
    ("exception", "failure"),
    [
        ("RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.", "kv_capacity"),
        (OUT_OF_MEMORY, "out_of_memory"),
        ("Exception: Capture cuda graph failed: CUDA error: out of memory", "out_of_memory"),
        ("KeyError: 'w'", "other"),
    ],
)
@pytest.mark.parametrize("start", [SGLANG_GOOD[:-1], SGLANG_GOOD], ids=["warming up", "ready"])
def test_failures(start, exception, failure):
    log = [*start, *scheduler_fails(exception)]
    assert cited(log, "failure", "sglang") == exception
    assert endings([*log, *SGLANG_GOOD], "sglang") == [failure, "ready"]


def test_a_requested_stop_and_a_soft_watchdog_stay_ready():
    soft = sglang_line("Scheduler watchdog timeout (self.watchdog_timeout=60, self.soft=True)")
    stop = sglang_line("SIGTERM received. signum=None frame=None. Draining requests and shutting down...")
    assert endings([*SGLANG_GOOD, soft, stop, SIGQUIT, "Killed"], "sglang") == ["ready"]
    assert endings([*SGLANG_GOOD, soft.replace("True", "False")], "sglang") == ["other"]


def test_a_process_that_dies_before_its_arguments():
    imports = traceback("ImportError: libnuma", ("/env/bin/sglang", "<module>"), ("sglang/__init__.py", "<module>"))
    no_model = traceback("OSError: no such model", ("/env/bin/sglang", "<module>"), ("a.py", "prepare_server_args"))
    assert endings([*SGLANG_GOOD, *no_model], "sglang") == ["ready", "other"]
    refused = ["launch_server.py: error: unrecognized arguments: --fast"]
    assert endings([*imports, *SGLANG_GOOD, *refused], "sglang") == ["other", "ready", "other"]
