"""vLLM's log, from 0.4 on: V0 and V1, the server and offline `LLM()`."""

from collectors.parsers.logs import vllm_choices
from collectors.parsers.logs.engine import (
    ANSWERED_A_POST,
    INTEGER,
    NUMBER,
    OUT_OF_MEMORY,
    TUNED_KERNEL,
    VERSION,
    Ambiguity,
    Authority,
    Clue,
    HardwareSign,
    Keep,
    LogSyntax,
    Rule,
    SettingsLine,
    any_of,
)
from collectors.parsers.logs.scan import log_format

# The logo's blocks, also as a Windows console garbles them.
_LOGO = r"[ ?\x80-\U0010ffff]{8,120}+"
_BANNER = any_of(r"vLLM (?:API |gRPC |batch processing API )?(?:server )?version ", rf"{_LOGO}version ")
_NON_DEFAULT_ARGUMENTS = r"non-default args: \{"
_ALL_ARGUMENTS = r"args: Namespace\("
_CONFIG = r"Initializing an? (?:V\d )?LLM engine \(v?"
_WITH_CONFIG = _CONFIG + r"[^)]{0,100}\) with config: "
_CONCURRENCY = rf"{INTEGER} tokens per request: (?P<max_concurrency>{NUMBER})x"
_CACHE_SIZE = r"[A-Z]{3,4}(?: \+ host)? KV cache size: "
_THROUGHPUT = r"(?:Engine \d+: |\d+ Engines Aggregated: )?Avg prompt throughput: \d"
_GENERATING_OFFLINE = r"Processed prompts: +\d+%"
_ANSWERED = r'\S{0,100} - "[A-Z]{3,7} \S+ HTTP/[\d.]+" 2\d\d\b'
_CHOICE = r"Using .{0,80}?[Bb]ackend|Found incompatible backend"
_SHUTDOWN = r"(?:\[shutdown\] )?"

# MoE kernels, Mamba layers, MLA prefill and vision encoders have backends too, announced in nearly the same words.
_BACKEND = (
    r"Using (?!(?:(?!backend).){0,80}\b(?:Mo[Ee]|MOE|SSU|ReplaySSM|GDN|[Mm][Xx][Ff][Pp]\d)\b)"
    r"(?=[\w./ ]{0,40}?(?:Attention|attention|Attn|ATTN|Flash|FLASH|XFormers|MLA|SDPA|Pallas|Triton)|[A-Z_]+ )"
    r"(?P<attention_backend>[A-Z_][\w./]{0,60}(?: [A-Z]\w{0,30}){0,3}) (?:attention )?backend"
    r"(?:\.$|(?<=MLA backend)$| out of potential| \(selected via| on XPU| (?:with HND .{1,30}|for \S{1,60} )?on V1)"
)

VLLM = LogSyntax(
    name="vllm",
    title="vLLM",
    openers=[
        _BANNER,
        any_of(_NON_DEFAULT_ARGUMENTS, _ALL_ARGUMENTS + r"(?=.*\btensor_parallel_size=|.{0,400}$)"),
        _CONFIG,
    ],
    refusal=any_of(
        r"(?:vllm(?: serve[^:]{0,40})?|api_server\.py|\S{1,40} -m vllm[\w.]{0,80}): error: ",
        r"\S{1,200}: (?:No module named |Error while finding module specification for ')vllm",
    ),
    signs=any_of(
        _THROUGHPUT,
        _GENERATING_OFFLINE,
        r"Automatically detected platform |Starting vLLM |Using max model len \d|Resolved architecture: ",
        r"init engine \(profile|Route: /",
    ),
    cues=[
        "version ",
        "args: ",
        "LLM engine",
        "error",
        "hutdown",
        "hutting",
        "Gracefully",
        "timed out",
        "fatal",
        "module",
        "died",
        "dead",
        "ailed",
        "exception",
        "what()",
        "No available",
        "Finished server",
        '" 50',
        "m50",  # the same status in colour
    ],
    own_processes=r"(?:EngineCore|Worker_|VllmWorker)\w* ",
    rules=[
        Rule(_BANNER, rf"v?(?P<version>{VERSION})(?:$|,)", authority=Authority.BANNER),
        Rule(_LOGO + "model   ", r"(?P<model>.{1,4096})$", authority=Authority.BANNER),
        Rule(rf"vLLM server version {VERSION}, serving model ", r"(?P<model>.{1,4096})$", authority=Authority.BANNER),
        Rule(_CONFIG, rf"(?P<version>{VERSION})\)", authority=Authority.CONFIG),
        Rule(
            "Auto-fit max_model_len: ",
            r"(?:reduced from \d+ to |full model context length |[a-z, -]{0,60}max_model_len=)"
            r"(?P<max_model_len>\d{1,12})(?:$|[ ,])",
            Keep.LAST,
        ),
        Rule("", _BACKEND),
        Rule("", r"Found incompatible backend.{0,400}? Overriding with (?P<attention_backend>\w{1,60}) out of "),
        Rule("(?:Model loading|Loading model weights) took ", rf"(?P<weights_gib>{NUMBER}) ?Gi?B", Keep.MOST),
        Rule("Total CPU offloaded parameters: ", rf"(?P<offloaded_gib>{NUMBER})(?: ?Gi?B)?$", Keep.MOST),
        Rule(
            r"(?:\[XPU\] ?)?Setting attention block size to ",
            rf"(?P<attention_block_tokens>{INTEGER}) tokens",
            Keep.LAST,
        ),
        Rule("Available KV cache memory: ", rf"(?P<kv_cache_gib>{NUMBER}) GiB", Keep.LEAST),
        Rule(
            any_of(
                "model weights take ",
                "Memory profiling results: ",
                "Initial free memory:? ",
                r"Reserving \S+ GiB of GPU",
            ),
            r".{0,400}?(?:reserved for KV Cache is |kv_cache_size=|, reserved |KV cache memory reduced to )"
            rf"(?P<kv_cache_gib>{NUMBER}) ?GiB",
            Keep.LEAST,
        ),
        Rule(r"(?:Auto|Explicitly) set \(", rf"(?P<kv_cache_gib>{NUMBER})/{NUMBER}\) GiB for KV cache", Keep.LEAST),
        Rule(r"# \w{1,12} blocks: ", r"(?P<gpu_blocks>\d{1,12})(?:$|,)", Keep.LEAST),
        Rule(_CACHE_SIZE, rf"(?P<kv_cache_tokens>{INTEGER}) tokens", Keep.LEAST),
        Rule(rf"(?:{_CACHE_SIZE}{INTEGER} tokens, )?Maximum concurrency for ", _CONCURRENCY, Keep.LEAST),
    ],
    listings=[
        SettingsLine(_NON_DEFAULT_ARGUMENTS, requested=True),
        SettingsLine(_ALL_ARGUMENTS, requested=True),
        SettingsLine(
            _WITH_CONFIG,
            {
                "model": "model",
                "revision": "revision",
                "dtype": "dtype",
                "max_seq_len": "max_model_len",
                "tensor_parallel_size": "tensor_parallel",
                "quantization": "quantization",
                "kv_cache_dtype": "kv_cache_dtype",
            },
        ),
    ],
    list_heads="Initializing a|non-default a|args: N",
    doubts=[
        Ambiguity(
            "max_model_len",
            _NON_DEFAULT_ARGUMENTS + r".*'max_model_len': -1\b",
            "it was to be fitted to the cache, and the log does not show the result",
        )
    ],
    hardware=[
        HardwareSign(
            _WITH_CONFIG,
            settings={
                "device_config": Clue.CONFIGURED,
                "pipeline_parallel_size": Clue.PIPELINE_PARALLEL,
                "data_parallel_size": Clue.DATA_PARALLEL,
            },
        ),
        HardwareSign(
            any_of(_NON_DEFAULT_ARGUMENTS, _ALL_ARGUMENTS), settings={"data_parallel_size": Clue.DATA_PARALLEL}
        ),
        HardwareSign(r"Automatically detected platform (?P<platform>\w{1,30})\."),
        HardwareSign(r"Platform plugin (?P<plugin>\w{1,30}) is activated"),
        # Both modules are imported, and warn, on any machine. Only the one in use chooses a backend.
        HardwareSign(_CHOICE, logger=r"\bcuda\b", implies={Clue.PLATFORM: "cuda"}),
        HardwareSign(_CHOICE, logger=r"\brocm\b", implies={Clue.PLATFORM: "rocm"}),
        HardwareSign(r"Using (?:\w{1,30}\.)?(?P<platform>ROC[Mm])\w{1,40} (?:attention )?backend"),
        HardwareSign(TUNED_KERNEL),
        HardwareSign(
            rf"(?:ValueError: )?Free memory on device (?:\w{{1,9}}:\d{{1,3}} )?\({NUMBER}/(?P<memory_gib>{NUMBER}) GiB"
        ),
        HardwareSign(
            any_of(
                r"the current vLLM instance can use total_gpu_memory \(",
                "Memory profiling results: .{0,60}?total_gpu_memory=",
            )
            + rf"(?P<memory_gib>{NUMBER}) ?GiB"
        ),
    ],
    hardware_cues=["latform "],
    choices=vllm_choices.CHOICES,
    config=_WITH_CONFIG,
    settings=vllm_choices.SETTINGS,
    degrees=vllm_choices.DEGREES,
    loaded=vllm_choices.LOADED,
    other_facts=["commit", "routes"],
    # A log of standard output alone lacks uvicorn's announcement, and one with a logging config may lack uvicorn.
    ready=any_of(_THROUGHPUT, _GENERATING_OFFLINE),
    anyones_ready=any_of(r"Application startup complete\.$", _ANSWERED),
    sized=any_of(_CACHE_SIZE, r"# \w{1,12} blocks: |init engine \(profile"),
    warms_up=r"Capturing |Graph capturing |init engine \(profile|Warming up |.{0,20}[Aa]utotun",
    listens="Starting vLLM |Route: /",
    will_listen=_BANNER + r"v?(?!0\.[0-5]\.)\d",
    serving=any_of(_ANSWERED, _THROUGHPUT),  # a progress bar is drawn once more after an interrupt
    working=any_of(
        ANSWERED_A_POST,
        _THROUGHPUT + r".{0,40}generation throughput: (?!0\.0 )",
        r"Processed prompts: 100%",
    ),
    past_work=_THROUGHPUT,
    stop=any_of(
        r"Shutting down FastAPI HTTP server|Gracefully stopping http server",
        _SHUTDOWN + "API server: shutdown triggered",
        r"(?:Received KeyboardInterrupt|DPSupervisor received \w+), shutting down",
    ),
    # An API server that fails stops its engine first, and prints its traceback afterwards.
    farewell=_SHUTDOWN + "(?:EngineCore: trigger received signal|Shutdown initiated)",
    death=any_of(
        r"(?:Engine core proc|Worker proc|RayWorkerProc) \S+ died unexpectedly",
        r"Worker \S+ pid \d+ died, exit code: (?!-15)",
        r"(?:MQ|Async)LLMEngine (?:is already dead|has failed)|Engine iteration timed out",
        r"RuntimeError(?:: |\(')Engine (?:core initialization failed|loop has died|process (?:failed to start|\(pid))",
        r"(?:\w{1,40} g|G)ot fatal signal from worker processes|TimeoutError(?:: |\(')No heartbeat received from MQ",
        r"vllm[\w.]{1,80}EngineDeadError\b|Request \S+ failed \(engine dead\)",
        r"\[Errno \d+\] error while attempting to bind",
        r"Exception in thread (?:\S+ \(process_(?:in|out)put_sockets\)|WorkerAsyncOutputCopy):",
    ),
    lost_engine=_SHUTDOWN + "MPClient: engine core exited unexpectedly",
    last_words=any_of(
        r"(?:EngineCore|WorkerProc) failed to start\.|(?:Ray)?WorkerProc failed[.:]",
        r"EngineCore (?:encountered a fatal error|hit an exception)|Engine background task failed",
    ),
    worker_error=any_of(
        r"WorkerProc hit an exception|Error getting async model runner output|AsyncLLM output_handler failed",
        r"(?:Exception in worker \S+ while processing|Error executing) method '?"
        r"(?:execute_model|sample_tokens|start_worker_execution_loop)",
    ),
    side_call_error=r"Invocation of \w+ method failed",
    errors=r" *what\(\): ",
    alarms=r'\S{0,100} - "GET /health HTTP/[\d.]+" 50\d\b',
    gives_up=r"Finished server process \[",
    stall=r"No available (?:shared memory broadcast )?block found in \d+ second",
    request_loggers=r"serving|protocol|parser|chat_utils|api_server|entrypoints|preprocess|processor|^backend_|detokenizer",
    engine_loggers=r"client\b|launcher|^engine\.py|\bvllm\.engine\.|llm_engine|executor|worker|model_runner",
    symptoms=any_of(
        r"See (?:root cause|stack trace)|stack trace (?:above|for the root)|EngineDeadError|CancelledError",
        r"initialization failed due to an exception in a background|died with exit code|RuntimeError: cancelled",
        r"Connection (?:closed|reset) by peer|BrokenPipeError|EOFError|RayTaskError|Engine loop has died",
        r"ActorDiedError|RayActorError",
    ),
    failures={
        "device_fraction": any_of(
            r"Free memory on device.{0,60}is less than",
            r"Available memory on node.{0,60}on startup is less than",
        ),
        "kv_capacity": any_of(
            r"No available memory for the cache blocks|To serve at least one request|Cannot auto-fit max_model_len",
            r"is larger than the maximum number of tokens that can be stored|exceeds available Mamba cache blocks",
            r"on kv cache allocation is less than|leaving none for the KV cache",
        ),
        "out_of_memory": OUT_OF_MEMORY,
    },
    own_frames=r'[/\\]vllm(?:"|[/\\](?:entrypoints|engine|executor|worker|v1|scripts|__init__)\b)',
    client_frames=r'/vllm/(?:benchmarks/serve|entrypoints/cli/(?:benchmark/serve|openai))\.py"',
    fatal_frames=any_of(
        r'/bin/vllm", line \d+, in <module>$',
        r'(?:api_server|cli/main)\.py", line \d+, in <module>$',
        r", in (?:run_engine_core|run_mp_engine|worker_main)$",
        r'multiprocessing/engine\.py", line \d+, in start$',
    ),
)

FORMAT = log_format(VLLM, version=4)
