"""Each kind of layer, against sums that follow vLLM's rules, and which configs are taken at their word."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from projections.fit.model.families import FAMILIES
from tests.support.fitting import DENSE, on_a_gpu
from tests.support.small_models import FULL, SLIDING, SMALL, without

LENGTH = "--max-model-len 4000"
BATCH = f"{LENGTH} --max-num-batched-tokens 256"
MTP = '--speculative-config {"method":"mtp","num_speculative_tokens":2}'
PAGE = 16 * 2 * 4 * 64 * 2
"""Of a layer in most small models."""
NOVEL = {**DENSE, "model_type": "novel", "architectures": ["NovelForCausalLM"]}


def demand(config, flags, **keys):
    return on_a_gpu(config, flags, **keys).value("demand_bytes")


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        # A window of 257 and two batches of 256 take 48 blocks and one more, and the context 250.
        ("gemma2", BATCH, (49 + 250) * 3 * PAGE),
        ("gemma2", f"{BATCH} --no-async-scheduling", (33 + 250) * 3 * PAGE),
        ("gemma2", f"{BATCH} --spec-method ngram --spec-tokens 2", (33 + 250) * 3 * PAGE),
        ("gemma2", f"{BATCH} --disable-hybrid-kv-cache-manager", 250 * 6 * PAGE),
        ("gemma2", f"{LENGTH} --no-enable-chunked-prefill", (251 + 250) * 3 * PAGE),
        ("phi3", BATCH, 49 * 6 * PAGE),
        # Five sliding layers and one full one make groups of one. Cohere's window is a token wider than it says.
        ("cohere2", BATCH, (5 * 50 + 250) * PAGE),
        # Of 15 layers, 5 use others' caches, which leaves 8 sliding and 2 full.
        ("gemma3n_text", BATCH, (4 * 49 + 250) * 2 * PAGE),
        # The 3 full layers' pages are half as large, so they hold 32 tokens. The 11 sliding layers make 4 groups.
        ("gemma4_text", BATCH, (4 * 49 + 125) * 3 * PAGE),
        ("llama4_text", BATCH, (5 * (512 + 512) // 16 + 250) * PAGE),
        ("deepseek_v3", f"{LENGTH} -tp 8", 4000 * 6 * 576 * 2),
        ("deepseek_v3", f"{LENGTH} --kv-cache-dtype fp8 {MTP}", 4000 * 7 * 576),
        ("deepseek_v32", f"{LENGTH} --kv-cache-dtype fp8_ds_mla", 63 * 64 * 6 * (656 + 132)),
        # Only its first, second and fifth layers have an indexer.
        ("glm_moe_dsa", f"{LENGTH} --kv-cache-dtype bfloat16", 63 * 64 * (6 * 1152 + 3 * 132)),
        # A state of 3 x 768 x 2 + 8 x 64 x 64 x 4 bytes is as much as 133 tokens, so a block has 144.
        ("nemotron_h", f"{LENGTH} --no-enable-prefix-caching", (28 + 3) * 9 * PAGE),
        ("nemotron_h", LENGTH, (28 + 3 * 3) * 9 * PAGE),
        # Qwen3-Next has an MTP layer that its config does not mention: 3 attention layers, and 6 GDN.
        ("qwen3_next", f"{LENGTH} --no-enable-prefix-caching {MTP}", (14 + 2 * 3) * 3 * 18 * PAGE),
    ],
)
def test_one_requests_demand(name, flags, expected):
    assert demand(SMALL[name], flags) == expected


def test_an_open_batch_size_gives_bounds_and_decides_only_beyond_them():
    config, flags = SMALL["gemma2"], "--max-model-len 16384"
    least, most = ((blocks + 1024) * 3 * PAGE for blocks in ((256 + 2 * 2048) // 16 + 1, 1025))
    assert demand(config, flags) == [least, most]
    assert demand(config, f"{flags} --performance-mode throughput")[0] == least + 4096 // 16 * 3 * PAGE
    answers = [on_a_gpu(config, flags, cache).value("fits") for cache in (least, most, most + 3 * PAGE)]
    assert answers == [False, None, True]
    assert "--max-num-batched-tokens" in on_a_gpu(config, flags).notes[0]


@pytest.mark.parametrize(
    ("name", "flags", "rows"),
    [
        ("deepseek_v32", "", (656, 1152)),
        ("deepseek_v32", "--kv-cache-dtype fp8", (576, 656)),
        ("deepseek_v32", "--kv-cache-dtype fp8 -ac.backend FLASHINFER_MLA_SPARSE", (576, 576)),
        ("deepseek_v32", "--attention-backend FLASHMLA_SPARSE", (1152, 1152)),
        ("glm_moe_dsa", "", (576, 1152)),
    ],
)
def test_a_sparse_caches_format_is_the_backends(name, flags, rows):
    step = next(step for step in on_a_gpu(SMALL[name], f"{LENGTH} {flags}").working if step.name == "token, MLA")
    assert (step.low, step.high) == rows


def test_the_environment_can_take_chunked_layers_out_of_their_groups():
    env = {"VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE": "0"}
    assert demand(SMALL["llama4_text"], BATCH, env=env) == 250 * 6 * PAGE


def test_gemma4s_heads_may_be_saved_layer_by_layer():
    config = without(SMALL["gemma4_text"], "global_head_dim", "num_global_key_value_heads")
    listed = {number: {"head_dim": 128, "num_key_value_heads": 1} for number in ("05", "11", "13")}
    assert demand(config | {"per_layer_config": listed}, BATCH) == demand(SMALL["gemma4_text"], BATCH)


def test_gemma3_leaves_out_its_heads_and_does_not_scale_its_length():
    text = {"model_type": "gemma3_text", "num_hidden_layers": 6, "sliding_window": 257}
    config = {"model_type": "gemma3", "text_config": text | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}}
    assert demand(config, BATCH) == (5 * 49 + 250) * 4 * PAGE
    assert [on_a_gpu(config, f"--max-model-len {n}").value("fits") for n in (131072, 131073)] == [True, False]


def test_blocks_without_attention_have_no_cache():
    blocks = [{"attention": {"no_op": no_op, "n_heads_in_group": None if no_op else 2}} for no_op in (False, True)]
    config = SMALL["llama"] | {"model_type": "nemotron-nas", "architectures": ["DeciLMForCausalLM"]}
    assert demand(config | {"block_configs": blocks * 3, "num_key_value_heads": None}, LENGTH) == 250 * 3 * PAGE


def test_a_model_of_windows_alone_holds_any_context_that_it_accepts():
    assert on_a_gpu(SMALL["phi3"], BATCH, 50 * 6 * PAGE).value("longest_context") == [16384, 16384]


def test_heads_that_do_not_divide_among_the_gpus_do_not_fit():
    forecast = on_a_gpu(SMALL["qwen2"] | {"num_attention_heads": 28, "hidden_size": 3584}, f"{LENGTH} -tp 8")
    assert (forecast.feasibility, forecast.value("tokens")) == ("proven-infeasible", None)
    assert "28 attention heads" in forecast.conditions[0].says


def test_every_family_that_transformers_builds_alone_has_a_small_model():
    with_other_code = {"exaone", "nemotron-nas"}
    assert {name for name in FAMILIES.keys() - SMALL.keys() if "_vl" not in name} == with_other_code


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("llama", {}),
        ("granite", {}),
        ("deepseek_v2", {}),
        ("deepseek_v32", {}),
        ("qwen3_next", {}),
        ("granitemoehybrid", {}),
        ("granitemoehybrid", {"layer_types": None, "attn_layer_indices": [2, 5], "use_mamba_kernels": True}),
        ("nemotron_h", {"mamba_ssm_cache_dtype": "float32", "mtp_hybrid_override_pattern": None}),
    ],
)
def test_a_new_model_of_known_kinds_gets_a_figure_that_proves_nothing(name, keys):
    flags = f"{BATCH} --block-size 64 --async-scheduling"
    renamed = SMALL[name] | keys | {"model_type": "novel", "architectures": ["NovelForCausalLM"]}
    known, novel = (on_a_gpu(config, flags, cache=1) for config in (SMALL[name], renamed))
    assert novel.value("demand_bytes") == known.value("demand_bytes")
    assert (known.feasibility, novel.feasibility) == ("proven-infeasible", "modeled-infeasible")
    assert "'novel' has not been checked" in novel.notes[0]


def test_a_known_type_under_another_architecture_is_only_assumed():
    forecast = on_a_gpu(DENSE | {"architectures": ["NovelForCausalLM"]}, f"{LENGTH} --block-size 16", cache=1)
    assert forecast.feasibility == "modeled-infeasible"


@pytest.mark.parametrize(
    ("config", "flags", "named"),
    [
        (NOVEL | {"architectures": ["NovelModel"]}, "", "not named as one that generates"),
        (without(NOVEL, "num_key_value_heads"), "", "/num_key_value_heads"),
        (NOVEL | {"sliding_window": 512}, "", "which layers"),
        (NOVEL | {"layer_types": ["linear_attention", FULL] * 15}, "", "recurrent layers"),
        (NOVEL | {"layer_types": ["hybrid"] * 30}, "", "'hybrid'"),
        (NOVEL | {"total_ut_steps": 4}, "", "several times"),
        (NOVEL | {"use_cla": True}, "", "layers share"),
        (NOVEL | {"v_head_dim": 32}, "", "other shapes"),
        (NOVEL | {"attn_type_list": [0, 1]}, "", "other attention"),
        (NOVEL | {"linear_attn_config": {"heads": 1}}, "", "recurrent layers"),
        (NOVEL | {"index_topk": 512}, "", "sparse or compressed"),
        (NOVEL | {"block_configs": [{}]}, "", "unlike shapes"),
        (NOVEL | {"cross_attention_layers": [3]}, "", "cross-attention"),
        (NOVEL | {"text_config": DENSE, "audio_config": {"a": 1}}, "", "other than text and vision"),
        (DENSE | {"kv_lora_rank": 512}, "", "MLA"),
        (DENSE | {"is_causal": False}, "", "bidirectional"),
        (SMALL["gemma3_text"] | {"use_bidirectional_attention": True}, "", "bidirectional"),
        (SMALL["deepseek_v3"] | {"model_type": "minicpm3"}, "", "expands its latent"),
        (SMALL["deepseek_v32"] | {"compress_ratios": [4]}, "", "compressed attention"),
        (SMALL["qwen2"] | {"use_sliding_window": True}, "", "which layers"),
        (SMALL["mixtral"] | {"layer_types": [SLIDING, FULL] * 3}, "", "sliding attention in"),
        (SMALL["nemotron_h"] | {"hybrid_override_pattern": "M-M"}, "", "without attention"),
        (SMALL["jamba"] | {"head_dim": 64}, "", "head_dim"),
        (SMALL["nemotron_h"], "-tp 4", "among 4 GPUs"),
        (SMALL["gemma2"], "--disable-sliding-window", "--disable-sliding-window"),
        (SMALL["gemma2"], "--kv-offloading-size 4", "connector"),
        (SMALL["gemma2"], "--runner pooling", "pooling"),
        (SMALL["deepseek_v3"], "--model-impl transformers", "--model-impl"),
        (SMALL["deepseek_v3"], "--kv-cache-dtype fp8_ds_mla", "'fp8_ds_mla'"),
        (SMALL["deepseek_v32"], "-ac.indexer_kv_dtype mxfp4", "indexer_kv_dtype"),
        (SMALL["step3p5"] | {"num_nextn_predict_layers": 3}, MTP, "no MTP layers"),
        (DENSE, "-q modelopt", "hf_quant_config.json"),
    ],
)
def test_what_would_be_a_guess_gets_no_figure(config, flags, named):
    forecast = on_a_gpu(config, f"{LENGTH} {flags}", cache=1)
    assert (forecast.feasibility, forecast.value("demand_bytes")) == ("unresolved", None)
    assert named in forecast.unresolved[0]


def test_a_variable_that_turns_mla_off_is_named():
    assert (
        "VLLM_MLA_DISABLE is not" in on_a_gpu(SMALL["deepseek_v3"], LENGTH, env={"VLLM_MLA_DISABLE": "1"}).unresolved[0]
    )


ODD = st.sampled_from([None, True, 0, -1, 1, 3, 2**31 - 1, 2**70, 0.5, "", "auto", "M", [], [1], [[]], {"1": {"a": 1}}])
KEYS = [
    *("layer_types", "per_layer_config", "no_rope_layers", "index_topk_pattern", "index_skip_topk_offset"),
    *("num_kv_shared_layers", "rope_parameters", "quantization_config", "mtp_layers_block_type", "sliding_window"),
]


@given(st.data())
def test_any_config_gives_a_figure_or_a_reason(data):
    for config in data.draw(st.lists(st.sampled_from(list(SMALL.values())), min_size=5, max_size=5)):
        changes = data.draw(st.dictionaries(st.sampled_from([*config, *KEYS]), ODD, min_size=1, max_size=3))
        forecast = on_a_gpu(config | changes, f"{LENGTH} {data.draw(st.sampled_from(['', MTP]))}")
        assert bool(forecast.unresolved) == (forecast.value("tokens") is None)


def test_compressed_tensors_older_key_sets_the_caches_type():
    scheme = {"num_bits": 8, "type": "float", "dynamic": False}
    config = DENSE | {"compression_config": {"quant_method": "compressed-tensors", "kv_cache_scheme": scheme}}
    assert 2 * demand(config, LENGTH) == demand(DENSE, LENGTH)


@pytest.mark.parametrize(
    "config", [NOVEL | {"sliding_window": 128}, without(NOVEL, "num_hidden_layers"), NOVEL | {"text_config": {}}]
)
def test_an_unlisted_model_is_refused_by_name(config):
    assert on_a_gpu(config, LENGTH).unresolved[0].startswith("the architecture 'novel' is not modelled: ")


def test_a_limit_that_releases_differ_on_is_shown_as_a_range():
    yarn = {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 8192}
    found = on_a_gpu(DENSE | {"rope_scaling": yarn}, "--max-model-len 9000")
    assert (found.conditions[0].holds, found.value("longest_context")) == (None, [8192, 32768])
    assert "8,192 to 32,768 tokens" in found.conditions[0].says
    assert "YaRN" in found.notes[0]
