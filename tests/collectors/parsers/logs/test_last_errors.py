"""A log that ends in an error of unknown meaning is not ready. One that ends in a bad request or a warning is."""

import re

import pytest

from tests.collectors.parsers.logs.composed import (
    ANSWERED,
    API,
    CORE,
    GOOD,
    HEAD,
    SERVERS,
    caught,
    cited,
    endings,
    logged,
    read,
    server_exits,
    sglang_line,
    traceback,
)

each_engine = pytest.mark.parametrize("engine", SERVERS)
HEALTHY = ANSWERED.replace("POST /v1/completions", "GET /health")
BROKEN = ANSWERED.replace("200 OK", "500 Internal Server Error")
STUCK = logged("No available shared memory broadcast block found in 60 seconds.")
IDLE = logged("Engine 000: Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 0.0 tokens/s", API)
STARLETTE = "starlette/routing.py", "app"
CHAINED = "During handling of the above exception, another exception occurred:"


def serving(engine):
    start, answered, _ = SERVERS[engine]
    return [*start, *[answered] * 30]


def from_file(file, lines):
    return [line.replace("core.py", file) for line in lines]


def assert_doubted(engine, lines):
    _, answered, shutdown = SERVERS[engine]
    log = [*serving(engine), *lines]
    assert endings(log, engine) == endings([*log, shutdown], engine) == ["incomplete"]
    assert cited(log, "outcome", engine) == lines[0]
    assert f"but line {len(serving(engine)) + 1} reports " in read(log, engine)[0].notes[0]
    assert endings([*log, answered], engine) == endings([*serving(engine), shutdown, *lines], engine) == ["ready"]


@each_engine
@pytest.mark.parametrize(
    "lines",
    [
        ["FATAL: the device fell silent"],
        ["panic: index 9 of 3"],
        ["thread 'pool-2' panicked at src/pool.rs:8:1:"],
        ["acmeBLAS error: no kernel for this card"],
        ["2026-Mar-14 09:01:00.1  20:20  ERROR  DRV:submit   queue 3 is wedged"],
        ["F0314 09:01:00.123456 31 queue.py:80] the queue is wedged"],
        ["[rank1]:[E314 09:01:00.123456789 Store.hpp:60] the peer is gone"],
        ["[2026-03-14 09:01:00,123 C 31 31] channel.cc:15: Check failed: is_open"],
        ["n1:31:31 [0] socket.cc:40 NCCL WARN the peer closed its end"],
        ["Unhandled exception:", "    @ 0x7f00 (unknown)"],
        ["[New LWP 812]"],
        ["[2026-03-14 09:01:00.123] [error] the device fell silent"],
        ["[2026-03-14 09:01:00.123] [queue] [critical] the device fell silent"],
        ["[n1:31] *** Process received signal ***"],
        ["memory allocation of 4096 bytes failed"],
        traceback("acme.Wedged: queue 3"),
        traceback("ConnectionRefusedError: [Errno 111]", ("/home/client.py", "<module>")),
        traceback("")[:-1],
        [HEAD],
    ],
    ids=lambda lines: lines[-1][-40:],
)
def test_an_unknown_error_at_the_end(engine, lines):
    assert_doubted(engine, lines)


@pytest.mark.parametrize(
    ("engine", "lines"),
    [
        ("vllm", [logged("the queue is wedged", level="ERROR")]),
        ("vllm", [logged("giving up on a request", API, "CRITICAL")]),
        ("vllm", from_file("core_client.py", [logged("the socket is closed", API, "ERROR")])),
        ("vllm", from_file("async_llm_engine.py", caught("KeyError: 3", API))),
        ("vllm", from_file("engine.py", caught("KeyError: 3", API))),
        ("vllm", [logged("CUDA error: no kernel image is available", level="ERROR")]),
        ("vllm", ["CUDA error (kernels/launch_template.h:18): invalid argument"]),
        ("vllm", [logged("the queue is wedged", level="ERROR"), *caught("asyncio.CancelledError", API)[1:]]),
        ("vllm", caught("KeyError: 3", "")),
        ("vllm", [f"({CORE}) {line}" for line in traceback("KeyError: 3")]),
        ("vllm", server_exits()[:-1]),
        ("vllm", [STUCK, *[HEALTHY, IDLE] * 20]),
        ("vllm", [BROKEN] * 3),
        ("vllm", [f"({API}) INFO:     Finished server process [10]"]),
        ("vllm", [HEALTHY.replace("200 OK", "503 Service Unavailable")]),
        ("sglang", [sglang_line("Transfer engine failure on link 2", "TP1")]),
        ("sglang", [sglang_line('INFO:     127.0.0.1:50000 - "POST /generate HTTP/1.1" 500 Oops')] * 3),
        ("llama.cpp", ["9.01.000.000 E graph_compute: the scheduler gave status -1"]),
        (
            "llama.cpp",
            ["srv    send_error: task id = 3, error: Compute error.", "srv  update_slots: all slots are idle"],
        ),
        ("llama.cpp", ["ggml_gallocr_reserve_n: failed to allocate Vulkan0 buffer of size 9"]),
    ],
)
def test_an_engines_own_unknown_error(engine, lines):
    assert_doubted(engine, lines)


@pytest.mark.parametrize("lead", ["Exception in thread Thread-2:", "Exception in callback done()"])
def test_a_thread_that_ends_counts_only_in_the_engines_code(lead):
    assert endings([*GOOD, lead, *traceback("KeyError: 3")]) == ["incomplete"]
    assert endings([*GOOD, lead, *traceback("OSError: no route", ("vllm/usage/usage_lib.py", "report"))]) == ["ready"]


@each_engine
@pytest.mark.parametrize(
    "lines",
    [
        ["Failed requests:      0", "Error rate: 0.0", "|acc|0.5|Stderr|0.01|"],
        ["Prompt: 'Why?', Generated text: 'FATAL error: no reason'"],
        ["/env/lib/tracker.py:254: UserWarning: cleanup failed: 1 leaked semaphore"],
        ["Exception ignored in: <function f>", *traceback("RuntimeError: closed")],
        [*traceback("asyncio.exceptions.CancelledError"), CHAINED, *traceback("KeyboardInterrupt")],
        ["ERROR:    Exception in ASGI application", *traceback("KeyError: 3"), CHAINED, *traceback("OSError: 4")],
        traceback("ValueError: too long", STARLETTE),
        ["Mar 14 09:01:00 box kernel: usb 1-1: read error: -71"],
        ["INFO:     Finished server process [77]"],
        ["ERROR:    ASGI callable returned without completing response."],
        traceback("KeyError: '/psm_1'", ("/env/lib/multiprocessing/resource_tracker.py", "main")),
        ["Error in atexit._run_exitfuncs:", *traceback("RuntimeError: closed")],
        ["Failed to export traces to localhost:4317, error code: StatusCode.UNAVAILABLE"],
        ["[2026-03-14 09:01:00,123 E 3 3] a.cc:8: Failed to establish connection to the metrics exporter agent."],
        ["Mar 14 09:01:00 box cron[5]: error: no mail program"],
    ],
    ids=lambda lines: lines[0][:40],
)
def test_what_a_healthy_servers_log_may_end_in(engine, lines):
    assert endings([*serving(engine), *lines], engine) == ["ready"]


@pytest.mark.parametrize(
    ("engine", "lines"),
    [
        ("vllm", [*caught("ValueError: too long", API), logged("  its second line", API, "ERROR"), BROKEN]),
        ("vllm", from_file("serving_chat.py", caught("ValueError: too long", ""))),
        ("vllm", caught("KeyError: 3", lead="Failed to compile grammar for request 7")),
        ("vllm", caught("KeyError: 3", level="WARNING")),
        ("vllm", [BROKEN, BROKEN, ANSWERED] * 3),
        ("vllm", [ANSWERED.replace("200 OK", "400 Bad Request")] * 9),
        ("vllm", [logged("the queue is slow", level="ERROR"), *[HEALTHY] * 5]),
        ("vllm", [STUCK, IDLE.replace("0.0", "7.5")]),
        ("vllm", [STUCK.replace("INFO", "DEBUG")]),
        ("vllm", [f"({API}) socket.send() raised exception."]),
        ("vllm", [f"({CORE}) [2026-03-14 09:01:00,123] AcmeCache WARNING: storing failed: no room"]),
        ("vllm", [f"({CORE}) [TensorRT-LLM][WARNING] skipping a tactic, error: too slow"]),
        ("vllm", from_file("detokenizer.py", caught("OverflowError: 3", ""))),
        ("sglang", [sglang_line("Decode out of memory happened. #retracted_reqs: 1", "TP0")]),
        ("sglang", [sglang_line("Error in detect_and_parse: no closing brace")]),
        ("sglang", [sglang_line("[http_server] Error: too long")]),
        ("sglang", [sglang_line("Prefill transfer failed for request rank=0", "TP0")]),
        ("llama.cpp", ["9.01.000.000 E srv    send_error: task id = 3, error: too long"]),
        ("llama.cpp", ["parse: error parsing grammar: expecting name"]),
    ],
)
def test_what_concerns_one_request_or_is_outlived(engine, lines):
    assert endings([*serving(engine), *lines], engine) == ["ready"]


def test_bad_requests_hide_no_other_error():
    bad, wedged = caught("ValueError: too long", API) * 100, logged("the queue is wedged", level="ERROR")
    assert cited([*GOOD, *bad, wedged], "outcome") == cited([*GOOD, wedged, *bad], "outcome") == wedged


@pytest.mark.parametrize(
    "line",
    [
        "2026-03-14 09:01:00,123 WARNING worker.py:20 -- A worker died or was killed while executing a task",
        "(raylet) node_manager.cc:30: 2 Workers (tasks / actors) killed due to memory pressure (OOM)",
        "(raylet) The node with node id: 7 has been marked dead because it missed its heartbeats",
    ],
)
def test_a_loss_that_ray_reports(line):
    assert endings([*serving("vllm"), line]) == ["incomplete"]


@pytest.mark.parametrize("earlier", [0, 30])
@pytest.mark.parametrize(
    ("printed", "ending"),
    [
        ("Killed", "other"),
        ("FATAL: the device fell silent", "incomplete"),
        (HEAD, "incomplete"),
        ("RuntimeError: the queue is wedged", "incomplete"),
        ("[rank0]: RuntimeError: the queue is wedged", "incomplete"),
        (logged("the queue is wedged", level="ERROR"), "incomplete"),
        (logged("the queue is long"), "ready"),
        ("Done.", "ready"),
    ],
)
def test_what_lands_on_the_bar_of_offline_generation(earlier, printed, ending):
    bar = "Processed prompts:   0%|     | 0/4 [00:00<?, ?it/s, est. speed input: 0.00 toks/s, output: 0.00 toks/s]"
    assert endings([*GOOD[3:-2], *[bar] * earlier, bar + printed, bar]) == [ending]


def test_ctrl_c_excuses_no_earlier_error():
    assert endings([*GOOD, "FATAL: the device fell silent", *server_exits("KeyboardInterrupt")]) == ["incomplete"]


def test_tokens_from_before_an_error_do_not_clear_it():
    def busy(minute):
        return IDLE.replace("0.0", "7.5").replace("09:00", f"09:{minute:02}")

    log = [*serving("vllm"), busy(1), logged("the queue is wedged", level="ERROR"), busy(2)]
    assert endings(log) == endings([*log, IDLE]) == ["incomplete"]
    assert endings([*log, busy(2).replace("Engine 000", "Engine 001")]) == ["incomplete"]
    assert endings([*log, busy(3)]) == ["ready"]


@each_engine
def test_an_answer_that_needs_no_model_is_no_work(engine):
    tokenized = re.sub(r"POST \S+", "POST /tokenize", SERVERS[engine][1])
    assert endings([*serving(engine), "FATAL: the device fell silent", tokenized], engine) == ["incomplete"]


def test_a_bad_requests_traceback_does_not_excuse_the_next():
    bad = from_file("serving_chat.py", caught("ValueError: too long", ""))
    assert endings([*GOOD, *bad, *traceback("KeyError: 3")]) == ["incomplete"]


@pytest.mark.parametrize("process", [API, CORE])
@pytest.mark.parametrize("lead", ["Exception in thread Thread-1 (report):", "Exception ignored in: <function f>"])
def test_a_survived_traceback_with_a_label_and_a_chain(process, lead):
    usage = traceback("OSError: no route", ("vllm/usage/usage_lib.py", "report"))
    assert endings([*GOOD, *(f"({process}) {line}" for line in (lead, *usage, "", CHAINED, "", *usage))]) == ["ready"]


def test_a_bad_requests_chain_of_tracebacks_with_a_label():
    bad = traceback("ValueError: too long", STARLETTE)
    assert endings([*GOOD, *(f"({API}) {line}" for line in (*bad, "", CHAINED, "", *bad))]) == ["ready"]


@pytest.mark.parametrize(
    ("asked", "outcome"),
    [
        ("GET /metrics", "incomplete"),
        ("GET /v1/models", "incomplete"),
        ("POST /tokenize", "incomplete"),
        ("GET /health", "ready"),
        ("POST /ping", "ready"),
    ],
)
def test_only_answers_that_need_the_engine_show_that_it_outlived_an_error(asked, outcome):
    answers = [ANSWERED.replace("POST /v1/completions", asked)] * 20
    assert endings([*serving("vllm"), "FATAL: the device fell silent", *answers]) == [outcome]


def test_the_gpus_error_in_a_requests_handler_counts_until_the_server_works_again():
    error = traceback("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")
    log = [*serving("vllm"), *(f"({API}) {line}" for line in ["ERROR:    Exception in ASGI application", *error])]
    assert endings(log) == ["incomplete"]
    assert endings([*log, ANSWERED]) == ["ready"]
