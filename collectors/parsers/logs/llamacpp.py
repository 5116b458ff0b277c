"""The log of llama.cpp's server. Messages start with the name of a C++ function, and those names often change."""

from collectors.parsers.logs.engine import (
    NOT_THE_MODELS,
    OUT_OF_MEMORY,
    Authority,
    Choice,
    HardwareSign,
    Keep,
    LogSyntax,
    Rule,
    Stage,
    Total,
    any_of,
)
from collectors.parsers.logs.scan import log_format

_FUNCTION = r"(?:(?:srv|cmn|slot) +)?(?:[\w()]{1,60}: ){1,2}"
_COLUMNS_OF_2024 = r"(?:\[ *\w{1,40}\] )?"
_BUILD = any_of(
    r"build: (?=\d+ \()|build_info: b(?=\d+-)|main: build = ",
    rf"{_FUNCTION}build (?=\d+ \()",
    r"\[ *main\] build info \| .{0,100}?build=",
)
_CONTEXT = "llama_(?:context|init_from_model|new_context_with_model): "
_CACHE = r"(?:llama_kv_cache(?:_unified)?: size|llama_\w{1,60}: KV self size) += *"
_LOADING = rf"{_FUNCTION}loading model '"
_NEW_SLOT = r"id +\d+ \| task -1 \| new slot,? n_ctx(?:_slot)? = "
_GPU = r"(?:CUDA|ROCm|Vulkan|SYCL|Metal|MTL|MUSA|CANN)\d{0,3}"
_IN_USE = r" buffer size = +(?=[\d.]{0,20}[1-9])"
_BACKEND_ERROR = r"\.{0,100}(?:CUDA|ROCm|HIP|MUSA|CANN|SYCL) error: "  # loading leaves a line of dots open
_ANSWERED = rf"{_FUNCTION}(?:done )?request: "
_SOURCE_FILE = (
    r"(?:[A-Z]:[^:]{0,300}|\S{0,300})(?:ggml|llama|(?:tools|common)[/\\])\S{0,100}\.(?:c|cpp|cu|cuh|h|hpp|mm?)"
)
_COUNT = r"\d{1,12}"

LLAMA_CPP = LogSyntax(
    name="llama.cpp",
    title="llama.cpp",
    openers=[any_of(_BUILD, "build info$"), rf"{_FUNCTION}verbosity = \d+ \(adjust"],
    refusal=r'error: (?:invalid|unknown) argument: |error while handling (?:argument|environment variable) "',
    signs=r"llama_model_loader: |(?:srv|slot) +[\w()]{1,20}: ",
    cues=[
        *("build", "verbosity", "error", "ailed", "GGML_", "fatal", "exit", "interrupt", "what()", "couldn", " D "),
        *("ggml", ".c:", ".cpp:", ".cu:", ".cuh:", ".h:", ".hpp:", ".m:", ".mm:"),
        *(" E ", " 500", "load", "fitting", "source="),
        *("mD ", "mE "),  # the levels in colour
    ],
    loads=any_of(
        _LOADING, "llama_model_loader: loaded meta data with ", rf"{_FUNCTION}fitting params to device memory"
    ),
    rules=[
        Rule(_BUILD, r"(?P<version>[1-9]\d{0,8})[ -]"),  # a build from outside git calls itself 0
        Rule(_LOADING, r"(?P<model>.{1,4096})'$"),
        Rule(
            "llama_model_loader: loaded meta data with ",
            r".{1,100}? tensors from (?P<model>.{1,4096}) \(version GGUF",
            authority=Authority.CONFIG,
        ),
        Rule("(?:print_info: file type|llm_load_print_meta: model ftype) += ", r"(?P<quantization>.{1,100})$"),
        Rule(_CONTEXT + "n_ctx += ", rf"(?P<kv_cache_tokens>{_COUNT})$"),
        Rule(_CONTEXT + "n_ctx(?:_per)?_seq += ", rf"(?P<max_model_len>{_COUNT})$", authority=Authority.CONFIG),
        Rule(
            _FUNCTION + any_of(r"initializing, n_slots = \d+, n_ctx_slot = ", _NEW_SLOT),
            rf"(?P<max_model_len>{_COUNT})(?:,|$)",
        ),
        Rule("", _CACHE + r".{1,200}?K \((?P<kv_cache_dtype>\w{1,20})\):.{1,40}?V \((?P=kv_cache_dtype)\)"),
    ],
    totals=[
        Total(
            "kv_cache_gib",
            lead=_CACHE,
            terms=r"(\d{1,9}\.\d{1,9}) MiB",
            end=r"\w{1,60}: +(?:\S{1,60} compute buffer size|graph nodes|reserving)",
            per_gib=1024,
        )
    ],
    hardware=[
        # `CUDA_Host` is pinned RAM.
        HardwareSign(
            r"(?:llm_)?load_tensors: +(?![A-Za-z]+_Host)(?P<model_buffer>(?!AMX|BLAS)[A-Za-z]{1,20})\S{0,80}(?: model)?"
            + _IN_USE
        ),
        HardwareSign(r"\w{1,60}: +(?P<compute_buffer>(?!BLAS)[A-Za-z]{1,20})\S{0,80} compute" + _IN_USE),
        HardwareSign(r"\w{1,60}: using device (?P<remote_device>RPC)"),
        HardwareSign(
            rf"\w{{1,60}}: using device {_GPU} \((?P<gpu_in_use>.{{1,100}}?)\)(?: \([^()]{{1,60}}\))? - \d+ MiB free"
        ),
        HardwareSign(
            r" *Device \d{1,3}: (?P<gpu_found>[^,]{1,100}), (?:compute capability|gfx)"
            r"(?:.{0,100}VRAM: (?P<memory_mib>\d{1,9}) MiB)?"
        ),
        HardwareSign(rf" *- {_GPU} *: (?P<gpu_found>.{{1,100}}) \((?P<memory_mib>\d{{1,9}}) MiB, \d+ MiB free\)"),
    ],
    hardware_cues=["Device "],
    choices=[
        Choice(_BUILD + r"[1-9]\d{0,8}(?: \(|-)(?P<commit>[0-9a-f]{7,40})(?:\)|$)"),
        Choice(r"llama_model_loader: loaded meta data with .*\(version GGUF", implies={"checkpoint_format": "gguf"}),
        Choice(r"(?:print_info|llm_load_print_meta): arch += (?P<architecture>[\w.-]{1,60})$", Keep.ONLY, Stage.OPENED),
    ],
    # Fitting loads the model again and again with settings that it then rejects.
    aside=(
        rf"{_FUNCTION}(?:fitting params to device memory|loading (?:the )?draft model|creating MTP draft context)",
        rf"{_FUNCTION}(?:fitting params to free memory took|initializing(?: slots)?, n_slots)",
    ),
    debug_is_verbatim=True,
    # `HTTP server is listening` comes before the model is loaded.
    ready=any_of(
        rf"{_FUNCTION}(?:server is )?listening on \w+://",
        rf"{_COLUMNS_OF_2024}model loaded(?:$| \|)",
        rf"(?:{_FUNCTION}|{_COLUMNS_OF_2024})all slots are idle",
    ),
    serving=any_of(
        rf"{_FUNCTION}id +\d+ \| task \d+ \| (?:processing task|stop processing)",
        rf"{_ANSWERED}[A-Z]{{3,7}} \S+ \S+ 2\d\d$",
        rf"(?:{_FUNCTION}|{_COLUMNS_OF_2024})all slots are idle",
    ),
    working=any_of(rf"{_ANSWERED}POST {NOT_THE_MODELS}\S+ \S+ 2\d\d$", r"slot +print_timings?: |prompt eval time = "),
    stop="Received second interrupt",
    farewell=rf"{_FUNCTION}cleaning up before exit",
    death=any_of(
        rf"{_FUNCTION}(?:exiting due to |failed to load (?:draft |multimodal )?model, |couldn't bind HTTP server)",
        rf"{_COLUMNS_OF_2024}unable to load model(?:$| \|)|ERR \[ *load_model\] unable to load model",
        r"GGML_ASSERT: |\S{1,300}\.(?:c|cpp|cu|cuh|h|m):\d+: (?:GGML_ASSERT\(|fatal error|(?:CUDA|ROCm) error)",
        rf"{_SOURCE_FILE}:\d+: (?!warning|note)",
        r"[^'\"]{0,300}Exception caught at file:.{0,300}ggml",
        r"ggml_(?:vulkan|opencl): .{1,600} error \S+ at .{1,300}:\d+",
        r"llama-server: \S{1,300}:\d+: .{0,600}Assertion .{1,600} failed",
        # After these the process lives on, and fails every request.
        rf"{_FUNCTION}(?:decode\(\) failed: vk::\S{{1,60}} ErrorDeviceLost|backend is in error state from a previous)",
        r"ggml_\w{1,60}: (?:error: )?command buffer \d+ failed with status \d",
    ),
    last_words=_BACKEND_ERROR,  # an abort always follows, but its line may be lost
    errors=any_of(
        rf"{_BACKEND_ERROR}| *what\(\): |error: Insufficient Memory",
        r"Native API failed\. |(?:level_zero|opencl) backend failed with error",
        r"ggml_(?!cuda_host|cuda_init)\w{1,60}: .{0,200}?(?:[Mm]alloc failed|failed to allocate|insufficient memory"
        r"|allocation of size \d+ failed|OutOfDeviceMemory)",
        rf"{_FUNCTION}(?:error loading model|failed to (?:open GGUF file|initialize the context|allocate ))",
    ),
    alarms=rf"{_FUNCTION}(?:task id = \d+, error: )?Compute error",
    failed_answer=rf"{_ANSWERED}POST \S+ \S+ 500$",
    minor_error=any_of(
        rf"srv +send_error: |{_FUNCTION}(?:got exception|http client error|Context size has been exceeded)",
        r"parse: error parsing|mtmd_(?:helper_bitmap|tokenize)|tokenize: |init: invalid token|ggml_cuda_host_malloc: ",
    ),
    failures={"out_of_memory": any_of(OUT_OF_MEMORY, r"(?:failed|unable) to allocate|allocation of size \d+ failed")},
)

FORMAT = log_format(LLAMA_CPP, version=3)
