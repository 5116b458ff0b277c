"""Where one start ends and the next begins, and what makes two starts the same."""

import itertools

import pytest

from tests.collectors.parsers.logs.composed import (
    ANSWERED,
    API,
    GOOD,
    GOOD_FACTS,
    LOADING,
    NO_BLOCKS,
    OUT_OF_MEMORY,
    READY,
    config,
    core_fails,
    endings,
    failed,
    logged,
    only,
    opening,
    read,
    server_exits,
    traceback,
    values,
)

MAIN = "/env/bin/vllm", "<module>"
STARTS = {
    "ready": (GOOD, "ready"),
    "stopped": ([*GOOD, logged("Shutting down FastAPI HTTP server.", API)], "ready"),
    "failed": (failed(NO_BLOCKS), "kv_capacity"),
    "failed, standard output only": ([*opening(), *core_fails(OUT_OF_MEMORY)], "out_of_memory"),
    "failed, exit unlabelled": ([*opening(), *core_fails(NO_BLOCKS), *server_exits(process="")], "kv_capacity"),
    "vanished": ([*opening(), *LOADING[:3]], "incomplete"),
    "import error": (traceback("ImportError: libcudart.so", MAIN, ("vllm/__init__.py", "<module>")), "other"),
    "no device": (
        traceback("RuntimeError: Failed to infer device type", MAIN, ("vllm/engine/arg_utils.py", "add_cli_args")),
        "other",
    ),
    "bad argument": (["usage: vllm [-h]", "vllm: error: unrecognized arguments: --fast"], "other"),
}


@pytest.mark.parametrize(("first", "second"), list(itertools.product(STARTS, repeat=2)))
def test_any_start_after_any_other_reads_as_it_does_alone(first, second):
    (one, one_ends), (two, two_ends) = STARTS[first], STARTS[second]
    together, alone = read([*one, *two]), [*read(one), *read(two)]
    assert endings([*one, *two]) == [one_ends, two_ends]
    assert [(values(r), r.fingerprint) for r in together] == [(values(r), r.fingerprint) for r in alone]
    assert together[1].first_line == len(one) + alone[1].first_line


def test_starts_that_have_no_banner():
    offline = [config(""), logged("Loading model weights took 2.0 GB", "")]
    assert endings([*offline, *offline]) == ["incomplete", "incomplete"]


@pytest.mark.parametrize("name", ["EngineCore_DP{} pid=2{}", "EngineCore_{} pid=2{}", "DPEngineCoreActor pid=2{}{}"])
def test_data_parallel_engines_are_one_start(name):
    first, second = (name.format(rank, rank) for rank in (0, 1))
    assert only([*opening()[:-1], config(first), *LOADING, config(second), *READY]) == GOOD_FACTS
    assert endings([*opening()[:-1], config(first), *core_fails(NO_BLOCKS, first), config(second)]) == ["kv_capacity"]


def test_several_api_servers_are_one_start():
    servers = [line.replace(API, f"ApiServer_{n} pid=5{n}") for n in (0, 1) for line in opening()[:-1]]
    assert only([*opening()[:-1], *servers, config(), *LOADING, *READY, *READY]) == GOOD_FACTS


def test_a_logger_with_two_handlers():
    assert only([line for line in GOOD for _ in range(2)]) == GOOD_FACTS


def test_the_chatter_of_imports_is_no_start_of_its_own():
    chatter = logged("Automatically detected platform cuda.", "")
    assert [reading.first_line for reading in read([chatter, *GOOD])] == [3]
    assert endings([chatter]) == ["incomplete"]


def test_an_error_that_a_library_prints_on_import_is_no_start():
    printed = traceback("ImportError: kernels", ("plugin/__init__.py", "<module>"), ("vllm/v1/ops.py", "<module>"))
    assert endings([*printed, *GOOD]) == ["ready"]


def test_a_start_without_its_head_is_kept_apart_from_the_next():
    assert endings([*core_fails(NO_BLOCKS)[3:], *GOOD]) == ["kv_capacity", "ready"]
    assert endings([*traceback(OUT_OF_MEMORY), *GOOD]) == ["out_of_memory", "ready"]
    headless, whole = read([logged("GPU KV cache size: 5 tokens"), *GOOD])
    assert (values(headless), values(whole)) == ({"kv_cache_tokens": 5, "outcome": "incomplete"}, GOOD_FACTS)


def test_interleaved_services_are_followed_apart():
    services = {"a-1": GOOD, "b-1": failed(NO_BLOCKS), "c-1": opening(), "proxy-1": [*READY[1:], ANSWERED] * 9}
    columns = [[f"{name:8}| {line}" for line in log] for name, log in services.items()]
    mixed = [line for row in itertools.zip_longest(*columns) for line in row if line]
    assert endings(mixed) == ["ready", "kv_capacity", "incomplete"]
    assert endings([*mixed, "proxy-1 exited with code 1"]) == ["ready", "kv_capacity", "incomplete"]
    assert endings([*mixed, "a-1 exited with code 137"]) == ["other", "kv_capacity", "incomplete"]


def fingerprint(log):
    (reading,) = read(log)
    return reading.fingerprint


def test_a_start_saved_again_later_keeps_its_fingerprint():
    assert fingerprint(GOOD) == fingerprint(["pulling image", *GOOD, *[ANSWERED] * 5])
    assert fingerprint(failed(NO_BLOCKS)) == fingerprint([*opening(), *core_fails(NO_BLOCKS)])


def test_two_real_starts_differ():
    later, other_process = [*opening(minute=1), *LOADING, *READY], [line.replace("pid=20", "pid=21") for line in GOOD]
    logs = [GOOD, later, other_process, failed(NO_BLOCKS), failed(NO_BLOCKS, minute=1)]
    assert len(set(map(fingerprint, logs))) == len(logs)
