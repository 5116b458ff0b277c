"""Ready, failed or incomplete, and the line that is the cause."""

import pytest

from tests.collectors.parsers.logs.composed import (
    ANSWERED,
    API,
    ENGINE_DEAD,
    GENERIC,
    GOOD,
    GOOD_FACTS,
    LOADING,
    NO_BLOCKS,
    NO_FRACTION,
    OUT_OF_MEMORY,
    READY,
    caught,
    cited,
    core_fails,
    endings,
    failed,
    logged,
    only,
    opening,
    read,
    server_exits,
    traceback,
)

WORKER = "Worker_TP1 pid=31"
FATAL = "EngineCore encountered a fatal error."


@pytest.mark.parametrize(
    ("exception", "failure"),
    [
        (NO_FRACTION, "device_fraction"),
        ("ValueError: Available memory on node 0 (1/8 GiB) on startup is less than desired", "device_fraction"),
        (NO_BLOCKS, "kv_capacity"),
        ("ValueError: To serve at least one request with the models's max seq len (9), (2 GiB", "kv_capacity"),
        ("ValueError: max seq len (9) is larger than the maximum number of tokens that can be stored", "kv_capacity"),
        ("ValueError: max_num_seqs (256) exceeds available Mamba cache blocks (90).", "kv_capacity"),
        (OUT_OF_MEMORY, "out_of_memory"),
        ("torch._inductor.exc.InductorError: RuntimeError: HIP out of memory.", "out_of_memory"),
        ("RuntimeError: CUDA out of memory occurred when warming up sampler with 256", "out_of_memory"),
        ("jaxlib._jax.XlaRuntimeError: RESOURCE_EXHAUSTED: Error allocating device buffer", "out_of_memory"),
        ("torch._dynamo.exc.Unsupported: call_function", "other"),
        ("AssertionError", "other"),
    ],
)
def test_a_failure_cites_its_cause_and_not_the_generic_error(exception, failure):
    log = failed(exception)
    assert endings(log) == [failure]
    assert cited(log, "failure").endswith(exception)


@pytest.mark.parametrize(
    "noise",
    [
        [logged("Free memory on device (23.1/24.0 GiB) on startup. Desired GPU memory utilization is (0.9, 21 GiB).")],
        [logged("CUDA graphs can take additional memory. If you are running out of memory, consider eager mode.")],
        caught(OUT_OF_MEMORY, level="WARNING"),
        caught("ImportError: no kernels"),
        ["Exception in thread Thread-1 (_report_usage):", *traceback("OSError: no route")],
        ["Exception ignored in: <function f>", *traceback("RuntimeError: closed")],
    ],
)
def test_what_a_good_start_may_print(noise):
    assert endings([*opening(), *noise]) == ["incomplete"]
    assert only([*noise, *opening(), *noise, *LOADING, *noise, *READY, *noise, ANSWERED]).items() >= GOOD_FACTS.items()


def test_a_printed_traceback_is_a_death_until_its_process_goes_on():
    printed = [f"({WORKER}) {line}" for line in traceback("OSError: no library")]
    assert endings([*opening(), *printed]) == ["other"]
    assert endings([*opening(), *printed, *LOADING]) == ["other"]
    assert endings([*opening(), *printed, logged("Model loading took 2.0 GiB", WORKER)]) == ["incomplete"]


@pytest.mark.parametrize(
    ("errors", "cause"),
    [
        ([*caught("OSError: harmless", API), *LOADING, *core_fails("KeyError: 'w'")], "KeyError: 'w'"),
        ([*caught(OUT_OF_MEMORY, WORKER), *LOADING, *core_fails("RuntimeError: cancelled")], OUT_OF_MEMORY),
        ([*core_fails("RuntimeError: Connection closed by peer"), *caught("KeyError: 'w'", WORKER)], "KeyError: 'w'"),
        ([*core_fails("KeyError: 'w'"), *caught(OUT_OF_MEMORY, WORKER)], "KeyError: 'w'"),
        (
            [
                *core_fails("RuntimeError: kernel failed"),
                *caught(OUT_OF_MEMORY, lead="The above exception was the direct cause of the following exception:"),
            ],
            OUT_OF_MEMORY,
        ),
        ([*core_fails("ray.exceptions.RayTaskError(KeyError): ray::W.run()"), *caught("KeyError: 3")], "KeyError: 3"),
        ([], GENERIC),
    ],
)
def test_the_earliest_real_cause(errors, cause):
    assert cited([*opening(), *errors, *server_exits()], "failure").endswith(cause)


def test_a_cause_on_the_second_line_of_an_error():
    error = [
        *core_fails("torch._dynamo.exc.BackendCompilerFailed: raised:"),
        logged("CUDA out of memory", level="ERROR"),
    ]
    assert endings([*opening(), *error]) == ["out_of_memory"]


def test_a_server_that_stops_its_engine_and_then_raises_has_failed():
    stopping = logged("[shutdown] EngineCore: trigger received signal=SIGTERM")
    assert endings([*opening(), *LOADING, stopping, *server_exits("ValueError: bad template")]) == ["other"]


@pytest.mark.parametrize("exception", [NO_BLOCKS, OUT_OF_MEMORY, "KeyError: 'w'"])
def test_nothing_makes_a_failed_start_ready(exception):
    facts = only([*failed(exception), *LOADING, *READY, ANSWERED])
    assert facts["outcome"] == "failed"
    assert "kv_cache_tokens" not in facts


@pytest.mark.parametrize("sign", [ANSWERED, logged("Engine 000: Avg prompt throughput: 1.0 tokens/s", API)])
def test_ready_without_uvicorns_announcement(sign):
    announced = [*opening(), *LOADING, READY[0], ANSWERED.replace("200 OK", "503 Service Unavailable")]
    assert endings(announced) == ["incomplete"]
    assert cited(announced, "outcome") == announced[-1]
    assert cited([*announced, sign, ANSWERED], "outcome") == sign


@pytest.mark.parametrize(
    ("death", "failure"),
    [
        ([*caught(OUT_OF_MEMORY, lead=FATAL), *caught(ENGINE_DEAD, API)], "out_of_memory"),
        ([*caught(OUT_OF_MEMORY, WORKER), ANSWERED, *caught("RuntimeError: cancelled", lead=FATAL)], "out_of_memory"),
        ([*caught("ValueError: 'out of memory' is no role", API), *caught("KeyError: 3", lead=FATAL)], "other"),
        (caught(ENGINE_DEAD, API), "other"),
        ([logged("RuntimeError('Engine process (pid 9) died.')", "", "ERROR")], "other"),
        ([logged("Engine core proc EngineCore_0 died unexpectedly, shutting down client.", API, "ERROR")], "other"),
        ([logged("[shutdown] MPClient: engine core exited unexpectedly; starting cleanup", API, "WARNING")], "other"),
        ([*caught(OUT_OF_MEMORY, ""), logged("MQLLMEngine is already dead", "", "CRITICAL")], "out_of_memory"),
        (["ERROR:    [Errno 98] error while attempting to bind on address ('0.0.0.0', 8000)"], "other"),
        (
            ["terminate called after throwing an instance of 'E'", "  what():  CUDA error: out of memory"],
            "out_of_memory",
        ),
        (["./serve.sh: line 4:  812 Killed                  vllm serve"], "other"),
        (["Segmentation fault (core dumped)"], "other"),
        (["Mar 14 09:01:00 box systemd[1]: vllm.service: Main process exited, code=killed, status=9/KILL"], "other"),
    ],
)
def test_death_after_ready_is_a_failure(death, failure):
    log = [*GOOD, *[ANSWERED] * 50, *death, logged("Shutting down FastAPI HTTP server.", API), ANSWERED]
    assert only(log) == GOOD_FACTS | {"outcome": "failed", "failure": failure}
    assert read(log)[0].notes == [f"the engine was ready at line {len(GOOD)} and died later"]


@pytest.mark.parametrize(
    "stop",
    [
        [logged("Shutting down FastAPI HTTP server.", API)],
        [logged("[shutdown] API server: shutdown triggered", API)],
        [logged("[shutdown] EngineCore: trigger received signal=SIGINT")],
        [logged("Shutdown initiated (timeout=0)")],
        ["^C" + logged("Shutting down FastAPI HTTP server.", API)],
        server_exits("KeyboardInterrupt"),
    ],
)
def test_a_requested_stop_stays_ready(stop):
    assert endings([*GOOD, *stop, *caught(ENGINE_DEAD, API), "Killed"]) == ["ready"]


def test_a_start_that_is_interrupted_is_incomplete():
    assert endings([*opening(), *server_exits("KeyboardInterrupt: terminated"), *core_fails("EOFError")]) == [
        "incomplete"
    ]


def test_a_bad_request_is_no_death():
    uvicorn = [f"({API}) ERROR:    Exception in ASGI application", *traceback("ValueError: prompt too long")]
    assert endings([*GOOD, *caught("ValueError: prompt too long", API), *uvicorn]) == ["ready"]


def test_offline_inference():
    generating = [*opening()[3:], *LOADING, "Processed prompts:   0%|     | 0/4 [00:00<?, ?it/s]"]
    frames = ("/home/run.py", "<module>"), ("vllm/entrypoints/llm.py", "generate")
    assert endings(generating) == ["ready"]
    assert endings([*generating, *traceback(OUT_OF_MEMORY, *frames)]) == ["out_of_memory"]
    assert endings([*generating, *traceback("KeyError: 'score'", frames[0])]) == ["incomplete"]


def test_a_log_that_breaks_off_before_the_cause_names_no_class():
    log = [*opening(), *core_fails(NO_BLOCKS)[:-1]]
    assert only(log)["outcome"] == "failed"
    assert "failure" not in only(log)
    assert "engine.failure is left out" in read(log)[0].notes[0]


def test_a_generic_error_names_no_class_where_the_head_is_cut_off():
    assert only(server_exits()) == {"outcome": "failed"}


@pytest.mark.parametrize(
    "said",
    [
        'nrt_load status=4 message="Allocation Failure"',
        "MODULE:PT_DEVMEM Allocation failed for size::1024",
        "Memory_Allocation_Failure(EL0004)",
        "CUDA error: HIPBLAS_STATUS_ALLOC_FAILED",
        "UR_RESULT_ERROR_OUT_OF_HOST_MEMORY",
        "[metal::malloc] the buffer is too large",
    ],
)
def test_an_allocation_that_fails_on_any_device(said):
    assert endings(failed(f"RuntimeError: {said}")) == ["out_of_memory"]


def test_an_actor_that_dies_has_no_tracebacks_header():
    died = ["Exception raised in creation task: The actor died", *traceback(OUT_OF_MEMORY)[1:]]
    log = [*opening(), *(f"(Replica pid=7) {line}" for line in died)]
    assert endings(log) == endings([*log, *LOADING, *READY]) == ["out_of_memory"]
    reported = traceback("ray.exceptions.ActorDiedError: The actor died", ("/home/run.py", "<module>"))
    assert cited([*opening(), *reported, *traceback("KeyError: 3")[1:]], "failure") == "KeyError: 3"
