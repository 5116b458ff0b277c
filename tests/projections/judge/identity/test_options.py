import shlex

import pytest

from tests.support.identities import WATCHED, Trial, listed
from tests.support.in_memory import MODEL, READY


def command(options, start="vllm serve {model}"):
    return {"command": shlex.split(f"{start} {options}")}


@pytest.mark.parametrize(
    ("name", "declared", "logged", "other"),
    [
        ("max_model_len", "8K", 8192, 8000),
        ("max_model_len", "8k", 8000, 8192),
        ("max_model_len", "auto", -1, 8192),
        ("optimization_level", 3, "3", "1"),
        ("kv_cache_memory_bytes", "256M", 2**28, 256 * 10**6),
        ("gpu_memory_utilization", "0.80", 0.8, 0.85),
        ("dtype", "half", "float16", "bfloat16"),
        ("kv_cache_dtype", "FP8", "fp8_e4m3", "fp8_e5m2"),
        ("enforce_eager", "true", True, False),
        ("speculative_config", '{"method": "ngram"}', {"method": "ngram", "k": 2}, {"method": "mtp"}),
        ("speculative_config", {"k": 2}, {"method": "ngram", "k": 2}, {"method": "ngram"}),
        ("cudagraph_capture_sizes", [1, 2], [1, 2], [1, 2, 4]),
    ],
)
def test_a_setting_is_compared_as_vllm_takes_it(name, declared, logged, other):
    verdicts = [Trial({"settings": {name: declared}}, listed(**{name: each})).verdict for each in (logged, other)]
    assert verdicts == ["qualified", "rejected"]


@pytest.mark.parametrize(
    ("settings", "in_effect", "outcome"),
    [
        ({"enforce_eager": True}, {}, "rejected"),
        ({"enforce_eager": False, "tp": 1, "optimization_level": 2}, {}, "seen"),
        ({"gpu_memory_utilization": 0.5}, {}, "rejected"),
        ({"gpu_memory_utilization": 0.9}, {}, "not seen"),
        ({"kv_cache_memory_bytes": "1G"}, {}, "rejected"),
        ({"speculative_config.method": "mtp"}, {}, "rejected"),
        ({"max_num_seqs": 256}, {}, "not seen"),
        ({"enable_prefix_caching": False}, {}, "not seen"),
        ({"enable_prefix_caching": False}, {"engine.prefix_caching": False}, "seen"),
        ({"enable_prefix_caching": False}, {"engine.prefix_caching": True}, "rejected"),
        ({"max_num_batched_tokens": "8K"}, {"engine.max_num_batched_tokens": 8192}, "seen"),
        ({"max_num_batched_tokens": "8K"}, {"engine.max_num_batched_tokens": 2048}, "rejected"),
        ({"seed": 0}, {"engine.seed": 0}, "seen"),
        ({"enforce_eager": True}, {"engine.eager": True}, "rejected"),
        ({"max_model_len": "8K"}, {"engine.max_model_len": 8192}, "seen"),
        ({"max_model_len": "8K"}, {"engine.max_model_len": 4096}, "rejected"),
        ({"dtype": "bf16"}, {"engine.dtype": "bfloat16"}, "seen"),
        ({"dtype": "float16"}, {"engine.dtype": "bfloat16"}, "rejected"),
        ({"quantization": "awq"}, {"engine.quantization": "awq_marlin"}, "seen"),
        ({"quantization": "fp8"}, {"engine.quantization": "compressed-tensors"}, "not seen"),
    ],
)
def test_a_setting_that_was_not_given_is_compared_with_what_took_effect_or_the_default(settings, in_effect, outcome):
    trial = Trial({"settings": settings}, listed() | in_effect)
    assert (trial.verdict if trial.verdict != "qualified" else "not seen" if trial.not_seen else "seen") == outcome


@pytest.mark.parametrize(
    ("options", "logged", "verdict"),
    [
        ("--max-num-seqs 8 --port 1 --api-key k", listed(max_num_seqs=8, port=2, host="h"), "qualified"),
        ("-O3 --trust-remote", listed(optimization_level="3", trust_remote_code=True), "qualified"),
        ("--cudagraph-capture-sizes 1 2", listed(cudagraph_capture_sizes=[1, 2]), "qualified"),
        ("--chat-template ~/t.jinja", listed(chat_template="/home/t.jinja"), "qualified"),
        ("--reasoning-parser qwen3", listed(["structured_outputs_config"], reasoning_parser="qwen3"), "qualified"),
        ("-cc.mode=3", listed(["compilation_config"]), "qualified"),
        ("", listed(enable_log_requests=True, served_model_name=["x"], api_server_count=2), "qualified"),
        ("", listed(tensor_parallel_size=1, max_num_seqs=256, tokenizer=None), "qualified"),
        ("", listed(tensor_parallel_size=2, max_num_seqs=256, tokenizer=None), "rejected"),
        ("", listed(max_num_seqs=8), "rejected"),
        ("", listed(speculative_config={"method": "ngram"}), "rejected"),
        ("--max-num-seqs 8", listed(), "rejected"),
        ("--no-enable-prefix-caching", listed(), "rejected"),
        ("-O3", listed(optimization_level="1"), "rejected"),
        ("--attention-backend FLASHINFER", listed(attention_backend="FLASH_ATTN"), "rejected"),
        ("""-sc '{"method": "mtp"}'""", listed(speculative_config={"method": "ngram"}), "rejected"),
        ("""-sc '{"method": "mtp"}'""", listed(speculative_config={"method": "mtp", "k": 3}), "incomplete"),
        ("", listed(a_flag_of_next_year=1), "incomplete"),
        ("", listed(["compilation_config"]), "incomplete"),
        ("--max-num-seqs 8 $MORE", listed(max_num_seqs=4), "incomplete"),
        ("$MORE", listed(max_num_seqs=4), "qualified"),
        ("--config unfrozen.yaml", listed(max_num_seqs=4), "qualified"),
    ],
)
def test_a_log_that_is_brought_has_the_commands_options_and_no_others(options, logged, verdict):
    assert Trial(command(options), logged).verdict == verdict


def test_an_argument_beyond_the_command_is_named_and_the_plan_can_own_it():
    log = listed(max_num_seqs=8)
    trial = Trial(command(""), log)
    assert trial.reason() == "requested.max_num_seqs is 8, which the command does not give"
    assert trial.corrections == ["log_of_another_setup"]
    both = "requested.max_num_seqs is 8 and requested.seed is 1, which the command does not give"
    assert Trial(command(""), log | {"requested.seed": 1}).reason() == both
    for owned in ({"settings": {"max_num_seqs": 8}}, {"expect": {"requested.max_num_seqs": 8}}):
        assert Trial(command("") | owned, log).verdict == "qualified"


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        (command("", "./serve.sh"), "qualified"),
        ({"image": "team/own", "command": ["--seed", "0"]}, "qualified"),
        ({"image": "vllm/vllm-openai:v1", "command": ["--seed", "0"]}, "rejected"),
    ],
)
def test_a_wrapper_or_an_unknown_image_may_add_arguments(candidate, verdict):
    assert Trial(candidate, listed(max_num_seqs=8)).verdict == verdict


SGLANG = {"tp_size": 1, "context_length": None, "mem_fraction_static": 0.88, "chunked_prefill_size": 2048}


@pytest.mark.parametrize(
    ("options", "changed", "verdict"),
    [
        ("--tp 2 --chunked-prefill-size 4096", {"tp_size": 2}, "qualified"),
        ("--tp 2", {}, "rejected"),
        ("--context-length 8192", {}, "rejected"),
        ("", {"tp_size": 2}, "rejected"),
    ],
)
def test_sglang_is_held_to_the_options_that_it_does_not_adjust(options, changed, verdict):
    candidate = command(options, "sglang serve") | {"engine": "sglang"}
    assert Trial(candidate, listed(**SGLANG | changed)).verdict == verdict


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("-c 4096 -ctk f16", "qualified"),
        ("-c 4000", "qualified"),
        ("-c 0", "qualified"),
        ("--ctx-size 32768", "rejected"),
        ("--cache-type-k q8_0", "rejected"),
    ],
)
def test_llama_cpp_is_held_to_its_context_and_cache_type(options, verdict):
    log = READY | {"engine.kv_cache_tokens": 4096, "engine.kv_cache_dtype": "f16"}
    assert Trial(command(options, "llama-server") | {"engine": "llama.cpp"}, log).verdict == verdict


@pytest.mark.parametrize(
    ("own", "sibling", "log", "verdict"),
    [
        ({}, {"max_num_seqs": 8}, listed(max_num_seqs=8), "incomplete"),
        ({"max_num_seqs": 8}, {}, listed(), "incomplete"),
        ({"seed": 1}, {"seed": 1, "enforce_eager": True}, listed(seed=1, enforce_eager=True), "incomplete"),
        ({}, {"compilation_config": {"mode": 0}}, listed(["compilation_config"]), "incomplete"),
        ({}, {"max_num_seqs": 8}, listed(), "qualified"),
        ({}, {"max_num_seqs": 8}, listed(max_num_seqs=4), "qualified"),
        ({"max_num_seqs": 8}, {}, listed(max_num_seqs=8), "qualified"),
        ({"seed": 1}, {"seed": 2, "max_num_seqs": 8}, listed(seed=1, max_num_seqs=8), "qualified"),
        ({}, {"max_model_len": 512}, listed() | {"engine.max_model_len": 512}, "qualified"),
        ({"label": "with the new kernel"}, {}, listed(), "qualified"),
        ({}, {"tensor_parallel_size": 1}, listed(), "qualified"),
    ],
)
def test_a_log_that_fits_a_sibling_better_passes_nothing(own, sibling, log, verdict):
    trial = Trial({"settings": own}, log, siblings={"b": {"settings": sibling}})
    assert trial.verdict == verdict
    assert ("shows it to be a run of b" in trial.reason()) == (verdict == "incomplete")
    assert (
        Trial({"settings": own}, log, siblings={"b": {"model": "acme/x", "settings": sibling}}).verdict == "qualified"
    )


METRICS = {"prefix_caching": False, "block_size": 16, "kv_cache_memory_bytes": None, "num_gpu_blocks_override": None}


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        ({"settings": {"enable_prefix_caching": False, "block_size": 16}}, "qualified"),
        ({"settings": {"enable_prefix_caching": True}}, "rejected"),
        ({"settings": {"kv_cache_memory_bytes": "256M"}}, "rejected"),
        ({"settings": {"block_size": 32}}, "rejected"),
        (command("--num-gpu-blocks-override 9"), "rejected"),
    ],
)
def test_metrics_are_compared_with_the_settings_whether_watched_or_brought(candidate, verdict):
    server = WATCHED | {f"server.{name}": value for name, value in METRICS.items()}
    scrape = {f"score.{name}": value for name, value in METRICS.items()}
    for trial in (
        Trial(candidate, mode="attached", server=server),
        Trial(candidate, READY, format="prometheus", score=scrape),
    ):
        assert (trial.verdict, trial.not_seen) == (verdict, [])
        assert trial.corrections == (["metrics_show_settings"] if verdict == "rejected" else [])


@pytest.mark.parametrize(
    ("scraped", "verdict"),
    [
        ({"kv_cache_tokens": 900}, "qualified"),
        ({"kv_cache_tokens": 90}, "incomplete"),
        ({"gpu_memory_utilization": 0.5}, "qualified"),
        ({"gpu_memory_utilization": 0.92}, "incomplete"),
    ],
)
def test_a_scrape_that_differs_from_the_log_passes_nothing(scraped, verdict):
    scrape = {f"score.{name}": value for name, value in {"model": MODEL, "preemptions": 0, **scraped}.items()}
    log = listed(gpu_memory_utilization=0.5) | {"engine.kv_cache_tokens": 900}
    assert (
        Trial({}, log, format="prometheus", gates={"calm": "score.preemptions == 0"}, score=scrape).verdict == verdict
    )


@pytest.mark.parametrize(("told", "verdict"), [(900, "qualified"), (960, "qualified"), (930, "rejected")])
def test_a_server_may_state_the_cache_of_any_data_parallel_rank(told, verdict):
    log = listed(data_parallel_size=2) | {"engine.kv_cache_tokens": 900, "engine.kv_cache_tokens_by_rank": [900, 960]}
    trial = Trial({}, log, mode="launched", server=WATCHED | {"engine.kv_cache_tokens": told})
    assert (trial.verdict, trial.corrections) == (verdict, ["any_rank_agrees"] if told == 960 else [])


@pytest.mark.parametrize(
    ("name", "declared", "agreeing", "other"),
    [
        ("quantization", "fp8", ["fp8", "compressed-tensors", "modelopt"], "awq_marlin"),
        ("quantization", "gptq", ["gptq_marlin", "moe_wna16"], "bitsandbytes"),
        ("quantization", "Q4_K_M", ["Q4_K - Medium", "gguf"], "F16"),
        ("attention_backend", "FLASH_ATTN", ["FLASH_ATTN_MLA", "Flash Attention"], "FLASHINFER"),
    ],
)
def test_a_kernel_of_another_family_rejects(name, declared, agreeing, other):
    logs = (READY | {f"engine.{name}": each} for each in (*agreeing, other))
    verdicts = [Trial({"settings": {name: declared}}, log).verdict for log in logs]
    assert verdicts == [*["qualified"] * len(agreeing), "rejected"]


@pytest.mark.parametrize(
    ("option", "name", "renamed", "dropped"),
    [
        ("--quantization awq", "quantization", "awq_marlin", None),
        ("--kv-cache-dtype fp8_e5m2", "kv_cache_dtype", "fp8_e5m2", "auto"),
        ("--speculative-algo NEXTN", "speculative_algorithm", "EAGLE", None),
    ],
)
def test_sglang_may_rename_what_it_is_given_but_not_drop_it(option, name, renamed, dropped):
    candidate = {"engine": "sglang", **command(option, "sglang serve")}
    assert [Trial(candidate, listed(**{name: each})).verdict for each in (renamed, dropped)] == [
        "qualified",
        "rejected",
    ]


def test_a_slot_of_llama_cpp_is_no_longer_than_the_whole_context():
    candidate = {"engine": "llama.cpp", **command("-c 4096", "llama-server")}
    logs = (READY | {"engine.max_model_len": each} for each in (1024, 4096, 17152))
    assert [Trial(candidate, log).verdict for log in logs] == ["qualified", "qualified", "rejected"]
