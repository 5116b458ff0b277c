"""Logs composed for the tests from the engines' fixed strings, and short ways to read them."""

import io

from collectors.parsers.logs import llamacpp, sglang, vllm
from ledger.plan.sources import Source

FORMATS = {module.FORMAT.name: module.FORMAT for module in (vllm, sglang, llamacpp)}
API = "APIServer pid=10"
CORE = "EngineCore pid=20"
HEAD = "Traceback (most recent call last):"
TIMES = ("log.first_time", "log.last_time")
SITE = "/env/lib/site-packages"

NO_FRACTION = "ValueError: Free memory on device cuda:0 (3.1/24.0 GiB) on startup is less than desired GPU memory"
NO_BLOCKS = "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
GENERIC = "RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}"
ENGINE_DEAD = "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue. See stack trace (above)"


def saved(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def read(log, engine="vllm"):
    data = log if isinstance(log, bytes) else saved(log)
    return FORMATS[engine].parse(io.BytesIO(data), Source(format=engine))


def values(reading):
    """Without the times, which differ between saved forms and have tests of their own."""
    return {fact.name.removeprefix("engine."): fact.value for fact in reading.facts if fact.name not in TIMES}


def only(log, engine="vllm"):
    (reading,) = read(log, engine)
    return values(reading)


def endings(log, engine="vllm"):
    """For each start, its class of failure, or else its outcome."""
    return [facts.get("failure", facts["outcome"]) for facts in map(values, read(log, engine))]


def cited(log, name, engine="vllm"):
    """The text of the line that the last start cites for a fact."""
    (fact,) = (fact for fact in read(log, engine)[-1].facts if fact.name == f"engine.{name}")
    return log[fact.citations[0].line - 1]


def logged(message, process=CORE, level="INFO", minute=0):
    return f"{f'({process}) ' if process else ''}{level} 03-14 09:{minute:02}:26 [core.py:53] {message}"


def config(process=CORE, minute=0, revision="None"):
    return logged(
        "Initializing a V1 LLM engine (v0.21.0) with config: model='acme/base-7b', "
        "speculative_config=SpeculativeConfig(method='eagle', model='acme/draft', revision=draft, dtype=torch.half), "
        f"tokenizer_revision=other, revision={revision}, dtype=torch.bfloat16, max_seq_len=16384, "
        "tensor_parallel_size=2, quantization=awq, quantization_config=None, kv_cache_dtype=fp8, device_config=cuda",
        process,
        minute=minute,
    )


def opening(minute=0, arguments="'model': 'acme/base-7b', 'max_model_len': 16384, 'gpu_memory_utilization': 0.85"):
    return [
        logged("       █     █     █▄   ▄█", API, minute=minute),
        logged(" ▄▄ ▄█ █     █     █ ▀▄▀ █  version 0.21.0", API, minute=minute),
        logged("  █▄█▀ █     █     █     █  model   acme/base-7b", API, minute=minute),
        logged(f"non-default args: {{{arguments}}}", API, minute=minute),
        config(minute=minute),
    ]


LOADING = [
    logged("Using FLASH_ATTN attention backend out of potential backends: ['FLASH_ATTN', 'TRITON_ATTN']"),
    logged("Total CPU offloaded parameters: 1.25"),
    logged("Model loading took 13.57 GiB memory and 4.200000 seconds"),
    logged("Setting attention block size to 528 tokens to ensure that attention page size is >= mamba page size."),
    logged("Available KV cache memory: 6.75 GiB"),
    logged("GPU KV cache size: 110,592 tokens"),
    logged("Maximum concurrency for 16,384 tokens per request: 6.75x"),
]
READY = [
    logged("Starting vLLM server on http://0.0.0.0:8000", API),
    f"({API}) INFO:     Application startup complete.",
]
ANSWERED = f'({API}) INFO:     127.0.0.1:50000 - "POST /v1/completions HTTP/1.1" 200 OK'
GOOD = [*opening(), *LOADING, *READY]
GOOD_FACTS = {
    "version": "0.21.0",
    "model": "acme/base-7b",
    "dtype": "bfloat16",
    "quantization": "awq",
    "kv_cache_dtype": "fp8",
    "max_model_len": 16384,
    "tensor_parallel": 2,
    "attention_backend": "FLASH_ATTN",
    "weights_gib": 13.57,
    "kv_cache_gib": 6.75,
    "kv_cache_tokens": 110592,
    "max_concurrency": 6.75,
    "attention_block_tokens": 528,
    "offloaded_gib": 1.25,
    "speculative_method": "eagle",
    "expert_parallel": 1,
    "decode_context_parallel": 1,
    "prefill_context_parallel": 1,
    "requested.model": "acme/base-7b",
    "requested.max_model_len": 16384,
    "requested.gpu_memory_utilization": 0.85,
    "log.unread_arguments": [],
    "outcome": "ready",
}


def traceback(exception, *frames):
    """Each frame is a file under site-packages, or an absolute path, and a function."""
    lines = [HEAD]
    for file, function in frames or [("vllm/v1/worker/gpu_worker.py", "load_model")]:
        lines += [f'  File "{file if file[0] == "/" else f"{SITE}/{file}"}", line 7, in {function}', "    step()"]
    return [*lines, exception]


def caught(exception, process=CORE, level="ERROR", lead="Something went wrong"):
    return [logged(line, process, level) for line in (lead, *traceback(exception))]


def core_fails(exception, process=CORE):
    return caught(exception, process, lead="EngineCore failed to start.")


def server_exits(exception=GENERIC, process=API):
    frames = ("/env/bin/vllm", "<module>"), ("uvloop/__init__.py", "run"), ("vllm/entrypoints/serve.py", "run_server")
    return [f"({process}) {line}" if process else line for line in traceback(exception, *frames)]


def failed(exception, minute=0):
    return [*opening(minute), *core_fails(exception), *server_exits()]


SGLANG_ARGUMENTS = (
    "model_path='acme/base-7b', revision='abc123', dtype='auto', kv_cache_dtype='auto', quantization=None, "
    "context_length=None, tp_size=2, api_key='[masked]', attention_backend='fa3', mm_attention_backend='sdpa'"
)


def sglang_line(message, rank=""):
    return f"[2026-03-14 09:00:26{f' {rank}' if rank else ''}] {message}"


SGLANG_GOOD = [
    sglang_line(f"server_args=ServerArgs({SGLANG_ARGUMENTS})"),
    sglang_line("Load weight end. type=Llama, dtype=torch.float16, avail mem=9.00 GB, mem usage=6.75 GB.", "TP0"),
    sglang_line("Load weight end. type=Llama, dtype=torch.float16, avail mem=9.00 GB, mem usage=6.75 GB.", "TP1"),
    sglang_line("KV Cache is allocated. #tokens: 50000, K size: 1.10 GB, V size: 1.20 GB", "TP0"),
    sglang_line("KV Cache is allocated. #tokens: 50000, K size: 1.10 GB, V size: 1.20 GB", "TP1"),
    sglang_line("Memory pool end. avail mem=3.00 GB", "TP0"),
    sglang_line("Memory pool end. avail mem=3.00 GB", "TP1"),
    sglang_line(
        "max_total_num_tokens=50000, max_running_requests=64, context_len=32768, available_gpu_mem=2 GB", "TP0"
    ),
    sglang_line("INFO:     Application startup complete."),
    sglang_line('INFO:     127.0.0.1:50000 - "GET /model_info HTTP/1.1" 200 OK'),
    sglang_line("The server is fired up and ready to roll!"),
]

LLAMA_GOOD = [
    "build: 5432 (0a1b2c3d) with cc for x86_64-linux-gnu",
    "main: HTTP server is listening, hostname: 127.0.0.1, port: 8080, http threads: 7",
    "srv    load_model: loading model 'models/base-7b.gguf'",
    "print_info: file type   = Q4_K - Medium",
    "llama_context: n_ctx         = 16384",
    "llama_context: n_ctx_per_seq = 8192",
    "llama_kv_cache: size = 1024.00 MiB (16384 cells, 16 layers), K (q8_0):  512.00 MiB, V (q8_0):  512.00 MiB",
    "llama_kv_cache: size =  256.00 MiB ( 4096 cells, 16 layers), K (q8_0):  128.00 MiB, V (q8_0):  128.00 MiB",
    "llama_context:      CUDA0 compute buffer size =   300.00 MiB",
    "slot         init: id  0 | task -1 | new slot n_ctx_slot = 8192",
    "main: server is listening on http://127.0.0.1:8080 - starting the main loop",
]

SERVERS = {
    "vllm": (GOOD, ANSWERED, logged("[shutdown] API server: shutdown triggered", API)),
    "sglang": (
        SGLANG_GOOD,
        sglang_line('INFO:     127.0.0.1:50000 - "POST /generate HTTP/1.1" 200 OK'),
        sglang_line("SIGTERM received. signum=None frame=None. Draining requests and shutting down..."),
    ),
    "llama.cpp": (
        LLAMA_GOOD,
        "srv  log_server_r: request: POST /completion 127.0.0.1 200",
        "srv    operator(): operator(): cleaning up before exit...",
    ),
}
"""For each engine a good start, an answer, and its own word that it is shutting down."""

LOGS = {
    "vllm ready": ("vllm", [*GOOD, ANSWERED]),
    "vllm no blocks": ("vllm", failed(NO_BLOCKS)),
    "vllm out of memory": ("vllm", failed(OUT_OF_MEMORY)),
    "vllm fraction": ("vllm", failed(NO_FRACTION)),
    "sglang": ("sglang", SGLANG_GOOD),
    "llama.cpp": ("llama.cpp", LLAMA_GOOD),
}
