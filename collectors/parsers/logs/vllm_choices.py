"""What vLLM says that it chose: settings, the loader and kernels."""

from collectors.parsers.logs.engine import CHECKPOINT_BAR, NUMBER, Authority, Choice, Keep, Stage

_CONFIGURED = Stage.LOADING | Stage.DRAFT
_COUNT = r"\d{1,15}"
_SPECULATION = r"speculative_config=SpeculativeConfig\("
_NAME = r"[A-Za-z][\w/ -]{0,60}?"
_NAMES = r"\w{1,60}(?:', '\w{1,60}){0,20}"
_ENUM = r"(?:\w{1,30}\.)?"
_WORDS = r"[^'\"]{0,300}?"
_QUANTIZED = r"(?i:Unquantized|(?:Nv|Mx)?Fp\d|(?:W4A8 )?Int8|W[N\d]A\d+|Humming)"
_PRIORITY = rf"IrOpPriorityConfig\(rms_norm=\['(?P<kernels_rms_norm>{_NAMES})'\]"
_MODE = r"(?:CUDAGraphMode\.)?(?P<cudagraph_mode>NONE|PIECEWISE|FULL(?:_DECODE_ONLY|_AND_PIECEWISE)?)\b"
_DISABLING = r"(?:[\w-]{1,40}: d|D)isabling "
_MODES_IN_JSON = {"0": "NONE", "1": "PIECEWISE", "2": "FULL", "2,0": "FULL_DECODE_ONLY", "2,1": "FULL_AND_PIECEWISE"}

SETTINGS = [
    Choice(rf"seed=(?P<seed>-?{_COUNT}),"),
    Choice(r"load_format=(?:LoadFormat\.)?(?P<load_format>\w{1,40}),"),
    Choice(rf"decode_context_parallel_size=(?P<decode_context_parallel>{_COUNT}),"),
    Choice("speculative_config=None,", implies={"speculative_method": "none", "speculative_tokens": "0"}),
    Choice(_SPECULATION + r"method='(?P<speculative_method>\w{1,60})'"),
    Choice(_SPECULATION + r"draft_model='\[(?P<speculative_method>ngram)\]'"),
    Choice(_SPECULATION + r"(?:draft_model='[^\[]|method=None)", implies={"speculative_method": "unnamed"}),
    Choice(_SPECULATION + rf".*, num_spec_tokens=(?P<speculative_tokens>{_COUNT})\)"),
    Choice("enable_prefix_caching=(?P<prefix_caching>True|False),"),
    Choice("(?:enable_chunked_prefill|chunked_prefill_enabled)=(?P<chunked_prefill>True|False),"),
    Choice("enforce_eager=(?P<eager>True|False),"),
    Choice("trust_remote_code=(?P<trust_remote_code>True|False),"),
    Choice(rf"compilation_config=.*?'cudagraph_mode': <{_MODE}:"),
    *(
        Choice(rf'compilation_config=.*?"cudagraph_mode":(?:{code}|\[{code}\])[,}}]', implies={"cudagraph_mode": mode})
        for code, mode in _MODES_IN_JSON.items()
    ),
    # The last range to compile ends there. The `split_points` of earlier versions may end beyond it.
    Choice(rf"compilation_config=.*?'compile_ranges_endpoints': \[(?:\d+, )*(?P<max_num_batched_tokens>{_COUNT})\]"),
    Choice(rf"kernel_config=KernelConfig\(ir_op_priority={_PRIORITY}"),
]

DEGREES = {
    "enable_expert_parallel": "expert_parallel",
    "decode_context_parallel_size": "decode_context_parallel",
    "prefill_context_parallel_size": "prefill_context_parallel",
}

# The V2 runner loads a draft model without a word, as soon as the served one is loaded.
LOADED = "Loading (?:drafter model|weights took )"

# Where the config line follows one of these, it has their effect already.
_OVERRIDES = [
    (r"CUDAGraphMode\.\w+ is not supported" + rf"(?:.*?; setting cudagraph_mode={_MODE})?", {}),
    (r"Cudagraph mode \S+ (?:requires|is not compatible)" + rf"(?:.*?Overriding to {_MODE})?", {}),
    (rf"{_WORDS}(?:Overriding|Setting|; setting) cudagraph_mode (?:(?:from )?[A-Z_]+ )?to {_MODE}", {}),
    (r"Skipping (?:encoder and decoder )?CUDA graph capture\. ", {"cudagraph_mode": "NONE"}),
    (
        _DISABLING + r"prefix caching(?! for [A-Z_/ ]{9})|Prefix caching is not supported on",
        {"prefix_caching": "False"},
    ),
    (_DISABLING + "chunked prefill|Chunked prefill is not supported on CPU, ", {"chunked_prefill": "False"}),
    # A worker changes its own copy of the config, which is the scheduler's only if they share a process.
    ("Disabling prefix caching for [A-Z_/ ]{9}", {"prefix_caching": ""}),
    ("MLA is enabled on a non-GPU platform; forcing ", {"prefix_caching": "False", "chunked_prefill": "False"}),
    ("CUDA graph is not supported on [CX]PU, fallback to the eager", {"eager": "True"}),
]

_KERNELS_OF_THE_MODEL = [
    rf"Using '?(?P<kernels_moe>{_NAME})'? {_QUANTIZED} MoE (?:LoRA )?backend",
    rf"Using (?P<kernels_moe>{_NAME}) (?:\([\w -]{{1,30}}\) )?(?:backend |kernels )?for "
    r"(?:(?:[\w()-]{1,20} ){1,3}MoE(?:\.?$| \(|, | on )|\w{1,40}(?:MoEMethod|FusedMoE)\.)",
    r"(?:Using|Selected) (?P<kernels_linear>\w{1,60}Kernel) for \w",
    r"Using (?:\w{1,30}\.)?(?P<kernels_linear>[\w-]{1,60}) for (?:[A-Z]{2}FP\d GEMM|FP4$)",
    rf"Using (?:default )?backend {_ENUM}(?P<kernels_vision_attention>\w{{1,60}}) for vit attention",
    rf"Using {_ENUM}(?P<kernels_vision_attention>\w{{1,60}}) for MMEncoderAttention",
    rf"Using (?P<kernels_mla_prefill>{_NAME}) (?:MLA prefill backend|prefill for MLA)",
    rf"Using (?P<kernels_gdn_prefill>{_NAME}) GDN prefill kernel",
    rf"Using (?P<kernels_kda_prefill>{_NAME}) KDA prefill",
    rf"Using (?P<kernels_kda_decode>{_NAME}) fused KDA decode",
    r"Using FlashAttention version (?P<kernels_flash_attention>\d)$",
]
_KERNELS_OF_THE_ENGINE = [
    r"Using (?:the fused )?(?P<kernels_sampler>\w{1,30}) (?:(?:kernel )?for top-p & top-k sampling|sampler on ROCm)",
    rf"{_WORDS}Falling back to the (?P<kernels_sampler>PyTorch-native) implementation of top-p",
    r"Using (?P<kernels_mamba>\w{1,60}) Mamba SSU backend",
    rf"Using \['(?P<kernels_all_reduce>{_NAMES})'\] all-reduce backends \(in dispatch order\) for group 'tp",
    rf"Using (?P<kernels_all2all>{_NAME}) (?:all2allv? manager|manager on XPU)",
]

CHOICES = [
    *(Choice(pattern, Keep.LAST, _CONFIGURED, implies) for pattern, implies in _OVERRIDES),
    # A draft model's follows. Workers print the default of a scheduler's config that they build and do not use.
    Choice(r"Resolved architecture: (?P<architecture>\w{1,100})$", during=Stage.OPENED),
    Choice(
        rf"Chunked prefill is enabled with max_num_batched_tokens=(?P<max_num_batched_tokens>{_COUNT})\.",
        Keep.ONLY,
        Stage.OPENED,
        authority=Authority.BANNER,
    ),
    Choice(r"Supported[ _]tasks: [\[({](?P<tasks>(?:'[\w&]{1,40}'(?:, ?)?){1,40})[\])}]$"),
    Choice(r"All limits of multimodal modalities .{0,80} running in (?P<modalities>text)-only mode", Keep.ALL),
    Choice(r"Encoder cache will be initialized .{0,80} profiled with \d+ (?P<modalities>\w{1,30}) items ", Keep.ALL),
    # Every MoE model has an EP rank, and in older versions every model has.
    Choice(
        r"rank \d+ in world size (?:1 is assigned|\d+ is assigned .{0,100} EP rank N/A)",
        implies={"expert_parallel": "1"},
        authority=Authority.CONFIG,
    ),
    Choice(rf"\[EP Rank \d+/(?P<expert_parallel>{_COUNT})\] Expert parallelism is enabled", during=Stage.LOADING),
    Choice("Using (?P<model_runner>V2) Model Runner"),
    Choice("Starting to load model ", implies={"model_runner": "V1"}, logger=r"\b[gc]pu_model_runner\b"),
    Choice(r"Model Runner V2 .{0,400}; using the (?P<model_runner>V1) model runner", authority=Authority.CONFIG),
    Choice(r"Using (?:\w{1,20} backend with )?(?P<kv_cache_layout>[A-Z]{3,8}) KV cache layout", Keep.LAST),
    Choice(
        r"(?:Using (?:default )?|`\w{1,40}` [a-z ]{1,40}\. Setting )KV cache layout (?:to )?"
        r"(?P<kv_cache_layout>[A-Z]{3,8})\.?$",
        Keep.LAST,
    ),
    *(
        Choice(pattern, during=Stage.LOADING, implies=implies)
        for pattern, implies in (
            (rf"Filesystem type for checkpoints: .{{1,40}} Checkpoint size: (?P<checkpoint_gib>{NUMBER}) GiB", {}),
            (CHECKPOINT_BAR, {}),
            ("Multi-thread loading shards: ", {"checkpoint_format": "safetensors"}),
            ("Loading safetensors using Runai Model Streamer", {"loader": "runai_streamer"}),
            ("Loading weights with BitsAndBytes quantization", {"loader": "bitsandbytes"}),
            (r"Deserialized \S+ \S+ in [\d.]+s, ", {"loader": "tensorizer", "checkpoint_format": "tensorizer"}),
            (r"Discovered \d+ GGUF shard|Loading extra mm_proj w", {"loader": "gguf", "checkpoint_format": "gguf"}),
        )
    ),
    Choice("Loading weights took ", Keep.FIRST, Stage.LOADING, {"loader": "default"}, r"\b(?:default_)?loader\b"),
    # It may read through Run:ai's streamer, whose bar comes first.
    Choice("Loading weights took ", Keep.LAST, Stage.LOADING, {"loader": "sharded_state"}, r"\bsharded_state_loader"),
    Choice(f"Final IR op priority after .{{0,40}}: {_PRIORITY}", during=Stage.OPENED, authority=Authority.BANNER),
    Choice(r"Using (?P<kernels_moe>\w{1,60}MoEMethod)$", Keep.ALL, Stage.LOADING, authority=Authority.CONFIG),
    Choice(r"Using (?P<kernels_moe>\w[\w ]{0,60}) backend\b(?!\.)", Keep.ALL, Stage.LOADING, logger=r"\bmxfp4\b"),
    *(Choice(pattern, Keep.ALL, Stage.LOADING) for pattern in _KERNELS_OF_THE_MODEL),
    *(Choice(pattern, Keep.ALL, _CONFIGURED) for pattern in _KERNELS_OF_THE_ENGINE),
]
