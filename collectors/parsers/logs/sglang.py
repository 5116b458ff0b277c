"""SGLang's server log. What it prints as GB is GiB."""

from collectors.parsers.logs.engine import (
    ANSWERED_A_POST,
    CHECKPOINT_BAR,
    NUMBER,
    OUT_OF_MEMORY,
    TUNED_KERNEL,
    VERSION,
    Ambiguity,
    Choice,
    Clue,
    HardwareSign,
    Keep,
    LogSyntax,
    Rule,
    SettingsLine,
    Stage,
    Total,
    any_of,
)
from collectors.parsers.logs.scan import log_format

# SGLang does not print its version. NVIDIA's container does.
_BANNER = "SGLang Version "
_ARGUMENTS = r"server_args=(?:ServerArgs\(|\{)"
_BACKEND = any_of(rf"{_ARGUMENTS}.*?[ ']attention_backend(?:=|': )'", r"Attention backend not (?:set|specified)\. Use ")
_LOADED = r"Load weight end\. "
_ALLOCATED = r"(?:\w{1,40} )?KV Cache is allocated\. "
_SIZE = r"(\d{1,9}\.\d{1,9}) GB"
_TYPE = r"torch\.\w{1,30}"
_AT_WORK = any_of(ANSWERED_A_POST, r"(?:Prefill|Decode) batch(?: \[\d+\])?[.,] #(?!new-seq: 1, #new-token: 1,)")

SGLANG = LogSyntax(
    name="sglang",
    title="SGLang",
    openers=[_BANNER, _ARGUMENTS],
    refusal=r"(?:sglang(?: serve)?|launch_server\.py|\S{1,40} -m sglang[\w.]{0,80}): error: ",
    signs=r"The server is fired up|(?:Prefill|Decode) batch(?: \[\d+\])?[.,] #|Load weight begin\.",
    cues=[
        *("SGLang V", "server_args=", "error", "SIG", "sigquit", "failed", "dead", "timeout", "crashed"),
        *("Shutting", '" 50', "m50"),  # the last is the same status in colour
    ],
    rules=[
        Rule(_BANNER, rf"(?P<version>{VERSION})$"),
        Rule(
            "",
            any_of(
                r"(?:Attention backend not set|MLA optimization is turned on)\. Use ",
                r"[^'\"]{0,100} Setting attention backend to ",
            )
            + r"(?P<attention_backend>\w{1,40})(?: backend|\.)",
            Keep.LAST,
        ),
        Rule("", _LOADED + rf".{{0,200}}?\bdtype=(?P<dtype>{_TYPE}),"),
        Rule("", _LOADED + r".{0,200}?\bquant=(?P<quantization>[\w-]{1,60}),"),
        Rule(_LOADED, rf".{{0,400}}?mem usage=(?P<weights_gib>{NUMBER}) GB", Keep.MOST),
        Rule("Using KV cache dtype: ", rf"(?P<kv_cache_dtype>{_TYPE})$"),
        Rule("", rf"{_ALLOCATED}dtype: (?P<kv_cache_dtype>{_TYPE}),"),
        Rule(
            r"Post-capture KV sizing: KV cache allocated\. ",
            rf"dtype: {_TYPE}, #tokens: (?P<kv_cache_tokens>\d{{1,12}}), KV size: (?P<kv_cache_gib>{NUMBER}) GB",
            Keep.LEAST,
        ),
        Rule("max_total_num_tokens=", r"(?P<kv_cache_tokens>\d{1,12}),", Keep.LEAST),
        Rule("max_total_num_tokens=", r".{0,400}?context_len=(?P<max_model_len>\d{1,12})(?:,|$)"),
    ],
    listings=[
        SettingsLine(
            _ARGUMENTS,
            {
                "model_path": "model",
                "revision": "revision",
                "dtype": "dtype",
                "quantization": "quantization",
                "kv_cache_dtype": "kv_cache_dtype",
                "tp_size": "tensor_parallel",
                "attention_backend": "attention_backend",
            },
            requested=True,
        )
    ],
    list_heads="server_args=",
    totals=[
        Total(
            "kv_cache_gib",
            lead=_ALLOCATED,
            terms=rf".{{0,200}}?(?:KV size: {_SIZE}|K size: {_SIZE}, V size: {_SIZE})",
            end=r"Memory pool end\.",
        )
    ],
    doubts=[Ambiguity("attention_backend", "Using hybrid attention backend", "prefill and decode each have their own")],
    hardware=[
        HardwareSign(
            _ARGUMENTS,
            settings={
                "device": Clue.CONFIGURED,
                "pp_size": Clue.PIPELINE_PARALLEL,
                "dp_size": Clue.DATA_PARALLEL,
                "enable_dp_attention": Clue.SPLITS_ATTENTION,
            },
        ),
        HardwareSign(_BACKEND + r"(?:fa[34]|flashinfer|trtllm_\w+|cutlass_mla)\b", implies={Clue.PLATFORM: "cuda"}),
        HardwareSign(_BACKEND + r"(?:aiter|wave)\b", implies={Clue.PLATFORM: "rocm"}),
        HardwareSign(TUNED_KERNEL),
    ],
    choices=[
        Choice(CHECKPOINT_BAR, during=Stage.LOADING),
        Choice(_LOADED + r".{0,40}?\btype=(?P<architecture>\w{1,100}),", during=Stage.LOADING),
    ],
    config=_ARGUMENTS,
    settings=[
        Choice(r"random_seed=(?P<seed>\d{1,15}),"),
        Choice(r"load_format='(?P<load_format>\w{1,40})',"),
        Choice(r"ep_size=(?P<expert_parallel>\d{1,9}),"),
        Choice("speculative_algorithm=None,", implies={"speculative_method": "none", "speculative_tokens": "0"}),
        Choice(r"speculative_algorithm='(?P<speculative_method>\w{1,60})',"),
        Choice("trust_remote_code=(?P<trust_remote_code>True|False),"),
        Choice(r"sampling_backend='(?P<kernels_sampler>\w{1,40})',"),
        # It turns either off later for some models, so that they are on is not known.
        Choice("disable_radix_cache=True,", implies={"prefix_caching": "False"}),
        Choice("chunked_prefill_size=-1,", implies={"chunked_prefill": "False"}),
    ],
    loaded=_LOADED,
    # uvicorn answers, and with 200 OK, while the warm-up that can still fail is running.
    ready="The server is fired up and ready to roll!",
    # A server that hangs still lists its models, and still takes in a health check's one token.
    serving=_AT_WORK,
    working=_AT_WORK,
    stop="(?:Signal )?SIGTERM received",
    # uvicorn's word on Ctrl-C, after which SGLang kills its own processes.
    farewell="Shutting down$",
    death=any_of(
        r"SIGQUIT received|Received sigquit from a child",
        r"(?:RuntimeError: )?(?:Rank \d+ scheduler is dead|Initialization failed\. Please see)",
        r"Subprocess \S+ \(pid=\d+\) crashed|(?:Watchdog|\w+ watchdog) timeout \((?!.{0,100}soft=True)",
        r"Child process unexpectedly failed with (?:an exit code |exitcode=)(?:6|9|11|134|139)\.",
        r"\[Errno \d+\] error while attempting to bind",
    ),
    last_words=r"(?!EngineCore|WorkerProc)\w{1,60} hit an exception: |Initialization failed\. warmup error: ",
    failed_check=r"Health check failed\. Server couldn't get a response",
    passed_check=r'\S{0,100} - "GET /health(?:_generate)? HTTP/[\d.]+" 200\b',
    quits_unhealthy="Signal SIGTERM received while health check failed",
    errors=r" *what\(\): ",
    # Its lines have no level, and these concern single requests.
    minor_error=any_of(
        r"Error: |Child process unexpectedly failed with exitcode=256\b",
        r"Error in (?:detect_and_parse|parse_streaming_increment)|Failed to parse ",
        r"Decode out of memory happened",  # it puts requests back in the queue
    ),
    symptoms=r"Please see the error messages above|EOFError|CancelledError|Connection (?:closed|reset) by peer",
    failures={
        "kv_capacity": r"Not enough memory\. Please try to increase|Loaded weights leave no GPU memory",
        "out_of_memory": OUT_OF_MEMORY,
    },
    own_frames=r'[/\\]sglang(?:"|[/\\](?:srt|cli|launch_server|__init__)\b)',
    fatal_frames=r'(?:/bin/sglang|sglang/launch_server\.py)", line \d+, in <module>$|, in run_scheduler_process$',
)

FORMAT = log_format(SGLANG, version=4)
