import pytest

from tests.collectors.parsers.logs.composed import LLAMA_GOOD, cited, endings, only, read, values

ENGINE = "llama.cpp"
FACTS = {
    "version": "5432",
    "model": "models/base-7b.gguf",
    "quantization": "Q4_K - Medium",
    "kv_cache_dtype": "q8_0",
    "max_model_len": 8192,
    "kv_cache_gib": 1.25,
    "kv_cache_tokens": 16384,
    "commit": "0a1b2c3d",
    "outcome": "ready",
}
OTHER_CONTEXT = [
    "llama_context: n_ctx         = 512",
    "llama_kv_cache: size =   64.00 MiB (512 cells), K (f16):   32.00 MiB, V (f16):   32.00 MiB",
    "llama_context: graph nodes  = 100",
]
CLEANING_UP = "srv    operator(): operator(): cleaning up before exit..."
NO_MEMORY = (
    "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 9000.00 MiB on device 0: cudaMalloc failed: out of memory"
)


def test_facts():
    assert only(LLAMA_GOOD, ENGINE) == FACTS


def test_the_http_server_listens_before_the_model_is_loaded():
    assert endings(LLAMA_GOOD[:-1], ENGINE) == ["incomplete"]


def test_neither_a_trial_fit_nor_a_draft_model_counts():
    fit = ["common_init_result: fitting params to device memory", *OTHER_CONTEXT]
    fit += ["llama_params_fit: fitting params to free memory took 1.00 seconds"]
    draft = ["srv    load_model: loading draft model 'draft.gguf'", *OTHER_CONTEXT]
    assert only([*LLAMA_GOOD[:3], *fit, *LLAMA_GOOD[3:9], *draft, *LLAMA_GOOD[9:]], ENGINE) == FACTS


def test_keys_and_values_of_different_types_give_no_cache_type():
    assert "kv_cache_dtype" not in only([line.replace("V (q8_0)", "V (f16)") for line in LLAMA_GOOD], ENGINE)


def test_the_wording_of_2024():
    log = [
        'INFO [            main] build info | tid="1" timestamp=1 build=3500 commit="0a1b2c3d"',
        "llama_model_loader: loaded meta data with 9 key-value pairs and 9 tensors from a.gguf (version GGUF V3)",
        "llm_load_print_meta: model ftype      = Q8_0",
        "llama_new_context_with_model: KV self size  =  512.00 MiB, K (f16):  256.00 MiB, V (f16):  256.00 MiB",
        "llama_new_context_with_model: graph nodes  = 100",
        'INFO [            main] model loaded | tid="1" timestamp=2',
    ]
    assert only(log, ENGINE) == {
        "version": "3500",
        "model": "a.gguf",
        "quantization": "Q8_0",
        "kv_cache_dtype": "f16",
        "kv_cache_gib": 0.5,
        "checkpoint_format": "gguf",
        "outcome": "ready",
    }


@pytest.mark.parametrize(
    ("cause", "failure"),
    [(NO_MEMORY, "out_of_memory"), ("llama_model_load: error loading model: unknown model architecture: 'x'", "other")],
)
def test_a_failed_load(cause, failure):
    log = [*LLAMA_GOOD[:4], cause, CLEANING_UP, "main: exiting due to model loading error"]
    assert cited(log, "failure", ENGINE) == cause
    assert endings([*log, *LLAMA_GOOD], ENGINE) == [failure, "ready"]


def test_an_allocation_that_is_tried_again_is_no_failure():
    assert only([*LLAMA_GOOD[:8], NO_MEMORY, *LLAMA_GOOD[8:]], ENGINE) == FACTS


def test_an_abort_after_ready_is_a_failure_unless_it_follows_a_stop():
    abort = ["/src/ggml/src/ggml-cuda/ggml-cuda.cu:90: CUDA error", "CUDA error: out of memory"]
    assert endings([*LLAMA_GOOD, *abort], ENGINE) == ["out_of_memory"]
    assert endings([*LLAMA_GOOD, CLEANING_UP, *abort], ENGINE) == ["ready"]


def test_a_bad_argument_is_a_failed_start():
    assert endings(["error: invalid argument: --fast", *LLAMA_GOOD] * 2, ENGINE) == ["other", "ready"] * 2


def test_the_routers_children_are_followed_apart():
    assert endings([f"[{port}] {line}" for line in LLAMA_GOOD for port in (41001, 41002)], ENGINE) == ["ready"] * 2


@pytest.mark.parametrize("clock", ["", "0.0{}.000.000 I "])
@pytest.mark.parametrize("end", [9, None], ids=["cut", "ready"])
def test_runs_without_a_banner(clock, end):
    first = [clock.format(at) + line for at, line in enumerate(LLAMA_GOOD[2:end])]
    second = [line.replace("base-7b", "other").replace("16384", "32768") for line in first]
    assert [values(each) for each in read([*first, *second], ENGINE)] == [only(first, ENGINE), only(second, ENGINE)]


def test_a_clock_that_restarts_parts_two_runs():
    assert len(read([LLAMA_GOOD[0], f"0.09.000.000 I {LLAMA_GOOD[2]}", f"0.01.000.000 I {LLAMA_GOOD[2]}"], ENGINE)) == 2


def test_a_draft_model_is_no_run_where_the_banner_is_cut_off():
    draft = ["srv    load_model: loading draft model 'd.gguf'", "common_init_result: fitting params to device memory"]
    assert endings([*LLAMA_GOOD[2:9], *draft, *OTHER_CONTEXT, *LLAMA_GOOD[9:]], ENGINE) == ["ready"]


@pytest.mark.parametrize("start", [LLAMA_GOOD[:4], [*LLAMA_GOOD, *[LLAMA_GOOD[-1]] * 30]], ids=["loading", "ready"])
@pytest.mark.parametrize(
    ("lines", "failure"),
    [
        (["SYCL error: CHECK_TRY_ERROR(wait())"], "other"),
        (["........CANN error: EZ9999"], "other"),
        (
            [
                "Native API failed. Native API returns: 39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)",
                "Exception caught at file:/src/ggml-sycl.cpp, line:7",
            ],
            "out_of_memory",
        ),
        (["ggml_vulkan: wait() error ErrorDeviceLost at /src/vulkan.cpp:7"], "other"),
        (["/app/common/sampling.cpp:7: no such sequence"], "other"),
        (["C:\\My Builds\\ggml\\src\\ggml-webgpu.cpp:7: the device is lost"], "other"),
    ],
)
def test_an_abort_of_any_backend(start, lines, failure):
    assert endings([*start, *lines], ENGINE) == [failure]
