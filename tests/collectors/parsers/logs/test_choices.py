"""What an engine chose: its settings, loader, kernels and routes."""

import pytest

from tests.collectors.parsers.logs.composed import (
    API,
    FORMATS,
    LLAMA_GOOD,
    LOADING,
    READY,
    SGLANG_GOOD,
    cited,
    logged,
    only,
    opening,
    read,
    sglang_line,
)

SETTINGS = (
    "speculative_config=None, trust_remote_code=False, load_format=auto, enforce_eager=False, seed=7, "
    "enable_prefix_caching=True, enable_chunked_prefill=True, "
    "compilation_config={'cudagraph_mode': <CUDAGraphMode.FULL_AND_PIECEWISE: (2, 1)>}"
)
EAGLE = "speculative_config=SpeculativeConfig(method='eagle3', model='acme/draft', num_spec_tokens=3), seed=0"
LOADED = "Loading weights took 1.00 seconds"
CHUNKS = "Chunked prefill is enabled with max_num_batched_tokens={}."
RANK = "rank 0 in world size {} is assigned as DP rank 0, PP rank 0, TP rank 0, EP rank {}"
EXPERTS = "[EP Rank 0/4] Expert parallelism is enabled. Expert placement strategy: linear."
PROFILED = "Encoder cache will be initialized with a budget of 9 tokens, and profiled with 1 {} items of the maximum"
SIZE = "Filesystem type for checkpoints: EXT4. Checkpoint size: {} GiB. Available RAM: 9.00 GiB."


def configured(settings=SETTINGS, version="0.21.0"):
    return logged(f"Initializing a V1 LLM engine (v{version}) with config: model='acme/base-7b', {settings}")


def start(*messages, settings=SETTINGS, early=(), arguments="'model': 'acme/base-7b'"):
    head = opening(arguments=arguments)[:-1]
    return [*head, *(logged(each, API) for each in early), configured(settings), *map(logged, messages)]


def by(file, message):
    return logged(message).replace("core.py", file)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("seed=0", {"seed": 0}),
        ("seed=None", {}),
        ("load_format=LoadFormat.SHARDED_STATE", {"load_format": "sharded_state"}),
        ("decode_context_parallel_size=4", {"decode_context_parallel": 4}),
        ("speculative_config=None", {"speculative_method": "none", "speculative_tokens": 0}),
        (EAGLE.removesuffix(", seed=0"), {"speculative_method": "eagle3", "speculative_tokens": 3}),
        (
            "speculative_config=SpeculativeConfig(draft_model='acme/draft', num_spec_tokens=5)",
            {"speculative_method": "unnamed", "speculative_tokens": 5},
        ),
        (
            "speculative_config=SpeculativeConfig(draft_model='[ngram]', num_spec_tokens=5)",
            {"speculative_method": "ngram", "speculative_tokens": 5},
        ),
        ("enable_prefix_caching=False", {"prefix_caching": False}),
        ("enable_prefix_caching=None", {}),
        ("chunked_prefill_enabled=True", {"chunked_prefill": True}),
        ("enforce_eager=True", {"eager": True}),
        ("trust_remote_code=True", {"trust_remote_code": True}),
        ("compilation_config={'cudagraph_mode': <CUDAGraphMode.NONE: 0>}", {"cudagraph_mode": "NONE"}),
        ('compilation_config={"cudagraph_mode":[2,0],"level":3}', {"cudagraph_mode": "FULL_DECODE_ONLY"}),
        ('compilation_config={"cudagraph_mode":2,"level":3}', {"cudagraph_mode": "FULL"}),
        ("compilation_config={'compile_ranges_endpoints': [64, 8192]}", {"max_num_batched_tokens": 8192}),
        ("compilation_config={'compile_ranges_split_points': [8448]}", {}),
        (
            "kernel_config=KernelConfig(ir_op_priority=IrOpPriorityConfig(rms_norm=['vllm_c', 'native']))",
            {"kernels.rms_norm": "vllm_c > native"},
        ),
        ("pooler_config=PoolerConfig(seed=9, enforce_eager=True, load_format=pt)", {}),
    ],
)
def test_a_setting_of_the_config_line(setting, expected):
    found = only([configured(f"{setting}, other=1")])
    assert found == {"version": "0.21.0", "model": "acme/base-7b", "outcome": "incomplete"} | expected
    assert [type(found[name]) for name in expected] == [type(value) for value in expected.values()]


def test_a_cut_gives_no_other_value():
    line = configured(SETTINGS.replace("seed=7", "seed=1234").replace("=auto", "=runai_streamer_sharded"))
    truth = only([line])
    for end in range(line.index("speculative"), len(line)):
        assert only([line[:end]]).items() <= truth.items()


def test_a_wrap_gives_no_other_value_though_it_hides_an_override():
    log = start("Disabling prefix caching: model has non-causal attention layers.")[-2:]
    truth = only(log)
    assert truth["prefix_caching"] is False
    for width in range(66, 200):
        found = only([line[at : at + width] for line in log for at in range(0, len(line), width)])
        assert found.items() <= truth.items(), width


def test_a_wrap_gives_no_shorter_list_of_kernels():
    log = start("Selected FlashInferFP8ScaledMMLinearKernel for Fp8LinearMethod", "Using MarlinKernel for Awq")[-3:]
    truth = only(log)["kernels.linear"]
    assert truth == "FlashInferFP8ScaledMMLinearKernel, MarlinKernel"
    for width in range(66, 200):
        found = only([line[at : at + width] for line in log for at in range(0, len(line), width)])
        assert found.get("kernels.linear") in (None, truth), width


@pytest.mark.parametrize(
    ("message", "name", "value"),
    [
        ("Disabling prefix caching for FLASHINFER/TRITON_MLA with batch invariance", "prefix_caching", None),
        ("Disabling prefix caching: model has non-causal attention layers.", "prefix_caching", False),
        ("Chunked prefill is not supported with encode task. Please turn off chunked prefill", "chunked_prefill", True),
        ("Prefix caching is not supported on CPU, disable it.", "prefix_caching", False),
        ("Detected prefix caching disabled, disabling CPU offload", "prefix_caching", True),
        ("Disabling fine-grained prefix-cache hits because these KV cache managers", "prefix_caching", True),
        ("Disabling chunked prefill for model without KVCache", "chunked_prefill", False),
        ("CUDA graph is not supported on CPU, fallback to the eager mode.", "eager", True),
        ("CUDAGraphMode.FULL is not supported with X; setting cudagraph_mode=PIECEWISE", "cudagraph_mode", "PIECEWISE"),
        ("CUDAGraphMode.FULL is not supported with X backend (support: Attent", "cudagraph_mode", None),
        ("Cudagraph mode FULL requires piecewise capture, but. Overriding to NONE.", "cudagraph_mode", "NONE"),
        ("So. Overriding cudagraph_mode from FULL to PIECEWISE for reliability.", "cudagraph_mode", "PIECEWISE"),
        ("So. Setting cudagraph_mode to NONE. Hint: try setting cudagraph_mode to FULL", "cudagraph_mode", "NONE"),
        ("Skipping CUDA graph capture. To turn on CUDA graph capture, ensure", "cudagraph_mode", "NONE"),
        (SIZE.format("14.19"), "checkpoint_gib", 14.19),
        ("Loading safetensors checkpoint shards:   0% Completed | 0/4", "checkpoint_format", "safetensors"),
        ("Multi-thread loading pt checkpoint shards:   0% Completed | 0/4", "checkpoint_format", "pt"),
        ("Loading safetensors using Runai Model Streamer:   0% Completed", "loader", "runai_streamer"),
        ("Loading weights with BitsAndBytes quantization. May take a while ...", "loader", "bitsandbytes"),
        ("Deserialized 13.5 GB in 4.10s, 3.3 GB/s", "loader", "tensorizer"),
        ("Discovered 3 GGUF shard files", "checkpoint_format", "gguf"),
        ("Supported tasks: ['transcription', 'generate']", "tasks", ["generate", "transcription"]),
        ("Supported_tasks: ('embed',)", "tasks", ["embed"]),
        ("Supported tasks: ['generate',", "tasks", None),
        (PROFILED.format("video"), "modalities", ["text", "video"]),
        ("All limits of multimodal modalities are set to 0, running in text-only mode.", "modalities", ["text"]),
        ("Model d has no registered multimodal processor; running in text-only mode.", "modalities", None),
        ("Using V2 Model Runner", "model_runner", "V2"),
        ("Model Runner V2 requires Triton; using the V1 model runner instead.", "model_runner", "V1"),
        ("Using LBHNC KV cache layout.", "kv_cache_layout", "LBHNC"),
        ("Using HND KV cache layout for FLASHINFER backend.", "kv_cache_layout", "HND"),
        (
            "`VLLM_KV_CACHE_LAYOUT` environment variable detected. Setting KV cache layout to NHD.",
            "kv_cache_layout",
            "NHD",
        ),
    ],
)
def test_a_line_after_the_config_line(message, name, value):
    log = start(message)
    assert only(log).get(name) == value
    assert value in (None, True) or cited(log, name) == log[-1]


@pytest.mark.parametrize(
    ("message", "kernels"),
    [
        ("Using 'MARLIN' NvFp4 MoE backend out of potential backends: ['A', 'MARLIN'].", {"moe": "MARLIN"}),
        ("Using FlashInfer CUTLASS Unquantized MoE backend out of potential", {"moe": "FlashInfer CUTLASS"}),
        ("Using CPU W4A8 Int8 MoE backend out of potential backends: ['CPU'].", {"moe": "CPU"}),
        ("Using DeepGEMM backend for FP8 MoE", {"moe": "DeepGEMM"}),
        ("Using Marlin backend for WNA16 MoE (group_size=128, num_bits=4)", {"moe": "Marlin"}),
        ("Using MarlinExperts (weight-only FP4) for AutoRound MXFP4 MoE", {"moe": "MarlinExperts"}),
        ("Using DeepGemm kernels for Fp8MoEMethod.", {"moe": "DeepGemm"}),
        ("Using CompressedTensorsWNA16MarlinMoEMethod", {"moe": "CompressedTensorsWNA16MarlinMoEMethod"}),
        ("Using configuration from /configs/E=8.json for MoE layer.", {}),
        ("Using default MoE config. Performance might be sub-optimal!", {}),
        ("Using MoEPrepareAndFinalizeNoDPEPModular", {}),
        ("Selected CutlassFP8ScaledMMLinearKernel for Fp8LinearMethod", {"linear": "CutlassFP8ScaledMMLinearKernel"}),
        ("Using MarlinNvFp4LinearKernel for NVFP4 GEMM", {"linear": "MarlinNvFp4LinearKernel"}),
        ("Using flashinfer-cutlass for NVFP4 GEMM", {"linear": "flashinfer-cutlass"}),
        ("Using FlashInfer for top-p & top-k sampling.", {"sampler": "FlashInfer"}),
        ("So. Falling back to the PyTorch-native implementation of top-p & top-k", {"sampler": "PyTorch-native"}),
        ("Using backend AttentionBackendEnum.TORCH_SDPA for vit attention", {"vision_attention": "TORCH_SDPA"}),
        ("Using AttentionBackendEnum.FLASH_ATTN for MMEncoderAttention.", {"vision_attention": "FLASH_ATTN"}),
        ("Using TRTLLM_RAGGED MLA prefill backend.", {"mla_prefill": "TRTLLM_RAGGED"}),
        ("Using FlashAttention prefill for MLA", {"mla_prefill": "FlashAttention"}),
        ("Using Triton/FLA GDN prefill kernel (requested=auto, head_k_dim=128).", {"gdn_prefill": "Triton/FLA"}),
        ("Using FlashKDA KDA prefill backend.", {"kda_prefill": "FlashKDA"}),
        ("Using native fused KDA decode backend.", {"kda_decode": "native"}),
        ("Using FlashAttention version 3", {"flash_attention": "3"}),
        ("Using triton Mamba SSU backend.", {"mamba": "triton"}),
        (
            "Using ['CUSTOM', 'PYNCCL'] all-reduce backends (in dispatch order) for group 'tp:0' out of potential",
            {"all_reduce": "CUSTOM > PYNCCL"},
        ),
        ("Using ['PYNCCL'] all-reduce backends (in dispatch order) for group 'ep:0' out of potential", {}),
        ("Using DeepEP Low-Latency all2all manager.", {"all2all": "DeepEP Low-Latency"}),
    ],
)
def test_a_kernel(message, kernels):
    found = only(start(message))
    assert {name.partition(".")[2]: value for name, value in found.items() if "kernels." in name} == kernels


def test_several_kernels_for_one_role_are_all_kept_and_cited():
    log = start(*(f"Selected {name}Kernel for Fp8LinearMethod" for name in "BAB"))
    (fact,) = (fact for fact in read(log)[0].facts if fact.name == "engine.kernels.linear")
    assert (fact.value, [each.line for each in fact.citations]) == ("AKernel, BKernel", [6, 7])


def test_a_kernel_is_told_in_place_of_its_method():
    log = start("Using CompressedTensorsWNA16MoEMethod", "Using 'MARLIN' WNA16 MoE backend.")
    assert only(log)["kernels.moe"] == "MARLIN"


@pytest.mark.parametrize(
    ("file", "message", "name", "value"),
    [
        ("default_loader.py", LOADED, "loader", "default"),
        ("loader.py", LOADED, "loader", "default"),
        ("tpu.py", LOADED, "loader", None),
        ("gpu_model_runner.py", "Starting to load model a/b...", "model_runner", "V1"),
        ("model_runner.py", "Starting to load model a/b...", "model_runner", None),
        ("mxfp4.py", "Using Marlin backend", "kernels.moe", "Marlin"),
        ("xpu.py", "Using Triton backend", "kernels.moe", None),
    ],
)
def test_a_line_that_its_file_explains(file, message, name, value):
    assert only([*start(), by(file, message)]).get(name) == value


def test_sharded_state_that_is_read_through_the_streamer():
    log = [*start(), "Loading safetensors using Runai Model Streamer:   0%", by("sharded_state_loader.py", LOADED)]
    assert only(log)["loader"] == "sharded_state"


@pytest.mark.parametrize("border", [LOADED, "Loading drafter model..."])
def test_a_draft_models_choices_are_passed_over(border):
    of_the_draft = ["Using TRITON Unquantized MoE backend", SIZE.format("0.88"), EXPERTS, "Resolved architecture: C"]
    early = ["Resolved architecture: Served", "Resolved architecture: Draft"]
    messages = ["Using MARLIN Fp8 MoE backend", border, *of_the_draft, "Using triton Mamba SSU backend."]
    found = only(start(*messages, settings=EAGLE, early=early))
    names = "architecture", "kernels.moe", "checkpoint_gib", "expert_parallel", "kernels.mamba"
    assert [found.get(name) for name in names] == ["Served", "MARLIN", None, 1, "triton"]


def test_without_speculation_a_kernel_may_be_chosen_after_loading():
    assert only(start(LOADED, "Selected AKernel for Fp8LinearMethod"))["kernels.linear"] == "AKernel"


def test_a_log_without_its_head_gives_nothing_that_may_be_the_drafts():
    log = [*map(logged, ["Resolved architecture: Draft", SIZE.format("0.88"), "Using A Fp8 MoE backend"]), *LOADING]
    assert only(log) == only(LOADING)


def test_the_config_line_has_the_effect_of_earlier_overrides():
    assert only(start(early=["So. Overriding cudagraph_mode to PIECEWISE."]))["cudagraph_mode"] == "FULL_AND_PIECEWISE"


def test_a_later_engines_config_line_undoes_no_override():
    first, second = (configured().replace("EngineCore", f"EngineCore_DP{rank}") for rank in (0, 1))
    assert only([first, logged("Disabling prefix caching: so."), second])["prefix_caching"] is False


def test_an_error_or_a_line_after_ready_chooses_nothing():
    line = "Disabling prefix caching: so."
    assert only([*start(), logged(line, level="ERROR"), *LOADING, *READY, logged(line)])["prefix_caching"] is True


@pytest.mark.parametrize(
    ("log", "tokens"),
    [
        (start(CHUNKS.format(2048), early=[CHUNKS.format(8192)]), 8192),
        (start(early=[CHUNKS.format(2048), CHUNKS.format(8192)]), None),
        (start(early=[CHUNKS.format(2048)], settings="enable_chunked_prefill=False, seed=0"), None),
        (start(early=[CHUNKS.format(1)], settings="compilation_config={'compile_ranges_endpoints': [4096]}"), 4096),
    ],
)
def test_the_token_budget(log, tokens):
    assert only(log).get("max_num_batched_tokens") == tokens


@pytest.mark.parametrize(
    ("arguments", "messages", "degree"),
    [
        ("'enable_expert_parallel': True", [RANK.format(4, 0), EXPERTS], 4),
        ("'enable_expert_parallel': True", [RANK.format(4, 0)], None),
        ("'enable_expert_parallel': True", [RANK.format(1, 0)], 1),
        ("'enable_expert_parallel': True", [RANK.format(4, "N/A")], 1),
        ("'tensor_parallel_size': 4", [RANK.format(4, 3)], 1),
        ("'tensor_parallel_size': 4, 'model': 'cut", [RANK.format(4, 3)], None),
    ],
)
def test_expert_parallelism(arguments, messages, degree):
    assert only(start(*messages, arguments=arguments)).get("expert_parallel") == degree


def test_context_parallelism_is_as_given_once_the_engine_is_configured():
    log = start(arguments="'prefill_context_parallel_size': 2")
    assert [only(log)[f"{kind}_context_parallel"] for kind in ("prefill", "decode")] == [2, 1]
    assert not [name for name in only(log[:-1]) if name.endswith("_parallel")]


@pytest.mark.parametrize(
    ("version", "commit"),
    [("0.11.2.dev12+g3f2a1b9c", "3f2a1b9c"), ("0.1.dev1+g3f2a1b9c.d20260101", "3f2a1b9c"), ("0.32.0+gfx1201", None)],
)
def test_the_commit(version, commit):
    assert only([configured(version=version)]).get("commit") == commit


ROUTES = [
    logged(message, API)
    for message in (
        "Available routes are:",
        "Route: /ping, Methods: GET",
        "Route: /ping, Methods: POST",
        "Route: /v1/responses/{response_id}, Methods: GET",
        "Route: /live, Endpoint: socket",
    )
]


def test_routes_cite_their_whole_list():
    log = [*start(), *ROUTES[:2], "Capturing CUDA graphs: 100%", logged("Meanwhile"), *ROUTES[2:], *READY]
    (fact,) = (fact for fact in read(log)[0].facts if fact.name == "engine.routes")
    assert fact.value == ["/live", "/ping", "/v1/responses/{response_id}"]
    assert [(each.line, each.last_line) for each in fact.citations] == [(6, 12)]


@pytest.mark.parametrize(
    "lines",
    [
        ROUTES,
        [*ROUTES[1:], *READY],
        [*ROUTES[:2], "[...]", *READY],
        [*ROUTES[:2], "<3 lines omitted>", *ROUTES[4:], *READY],
        [*ROUTES[:3], ROUTES[3][:-20], ROUTES[3][-20:], *READY],
        [*ROUTES[:2], f"{ROUTES[4]} [repeated 3x across cluster]", *READY],
    ],
    ids=["no end", "no head", "dots", "shortened", "wrapped", "folded"],
)
def test_routes_that_may_not_be_all(lines):
    assert "routes" not in only([*start(), *lines])


OPEN_TO_A_GAP = {"kernels.moe", "cudagraph_mode", "prefix_caching", "chunked_prefill", "eager"}
MOE = "Using TRITON Fp8 MoE backend"


@pytest.mark.parametrize(
    "gap", ["...", "[…]", "... [55 lines truncated] ...", "<snip>", "(1,200 more lines)", "--- output omitted ---"]
)
def test_a_gap_leaves_out_what_a_lost_line_could_change(gap):
    whole, cut = only([*start(MOE), *READY]), [*start(MOE), gap, *READY]
    assert whole.keys() - only(cut).keys() == OPEN_TO_A_GAP
    assert f"engine.kernels.moe is left out: lines are missing at line {len(cut) - len(READY)}" in read(cut)[0].notes
    assert only([gap, *start(MOE), *READY, gap]) == whole


@pytest.mark.parametrize("chatter", ["......", "Loading...", "  warnings.warn(", "=====", logged("Prompt truncated")])
def test_chatter_is_no_gap(chatter):
    assert only([*start(MOE), chatter, *READY]) == only([*start(MOE), *READY])


def test_an_override_after_a_gap_stands():
    log = [*start(), "...", logged("Skipping CUDA graph capture. To turn it on"), *READY]
    assert only(log)["cudagraph_mode"] == "NONE"


@pytest.mark.parametrize(
    "dropped",
    [
        "systemd-journald[4]: Suppressed 5 messages from vllm.service",
        "rsyslogd[4]: imjournal: 5 messages lost due to rate-limiting",
    ],
)
def test_lines_that_the_system_log_dropped_are_a_gap(dropped):
    head, tail = ([f"Mar 14 09:00:00 box vllm[7]: {each}" for each in part] for part in (start(MOE) + ROUTES, READY))
    cut = only([*head, f"Mar 14 09:00:00 box {dropped}", *tail])
    assert only([*head, *tail]).keys() - cut.keys() == {*OPEN_TO_A_GAP, "routes"}


def test_a_plan_may_name_every_fact():
    log = [*start(PROFILED.format("image"), "Using A Fp8 MoE backend", EXPERTS), *ROUTES, *READY]
    names = {fact.name for fact in read(log)[0].facts if fact.name.startswith("engine.")}
    assert {"engine.routes", "engine.kernels.moe", "engine.prefill_context_parallel"} < names < {*FORMATS["vllm"].facts}


def test_sglang():
    arguments = (
        "random_seed=5, load_format='auto', ep_size=2, speculative_algorithm='EAGLE3', trust_remote_code=True, "
        "sampling_backend='pytorch', disable_radix_cache=True, chunked_prefill_size=8192"
    )
    head = sglang_line(f"server_args=ServerArgs({arguments})")
    bar = "Loading {} checkpoint shards:   0% Completed"
    log = [head, bar.format("pt"), SGLANG_GOOD[1], bar.format("safetensors"), SGLANG_GOOD[1].replace("Llama", "Draft")]
    assert {name: value for name, value in only(log, "sglang").items() if "requested." not in name} == {
        "seed": 5,
        "load_format": "auto",
        "expert_parallel": 2,
        "speculative_method": "eagle3",
        "trust_remote_code": True,
        "kernels.sampler": "pytorch",
        "prefix_caching": False,
        "checkpoint_format": "pt",
        "architecture": "Llama",
        "dtype": "float16",
        "weights_gib": 6.75,
        "log.unread_arguments": [],
        "outcome": "incomplete",
    }


@pytest.mark.parametrize(("names", "architecture"), [(["llama", "llama"], "llama"), (["llama", "qwen2"], None)])
def test_llama_cpp_has_an_architecture_where_its_models_agree(names, architecture):
    log = [LLAMA_GOOD[0], *(f"print_info: arch             = {name}" for name in names), *LLAMA_GOOD[1:]]
    assert only(log, "llama.cpp").get("architecture") == architecture
