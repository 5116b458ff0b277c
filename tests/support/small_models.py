"""A small config for each model type that `fit` knows, complete enough for vLLM to build it."""

FULL, SLIDING, LINEAR = "full_attention", "sliding_attention", "linear_attention"


def without(config, *keys):
    return {key: value for key, value in config.items() if key not in keys}


# The heads are wider than hidden_size / num_attention_heads, which shows up a model that ignores head_dim.
_BASE = {
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_hidden_layers": 6,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 64,
    "vocab_size": 512,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "max_position_embeddings": 16384,
    "dtype": "bfloat16",
}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 64}
_LOCAL_EXPERTS = {**_EXPERTS, "num_local_experts": 4}
_QWEN_EXPERTS = {**_EXPERTS, "num_experts": 4, "shared_expert_intermediate_size": 64}
_ROUTED = {
    **_EXPERTS,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "n_group": 1,
    "topk_group": 1,
    "first_k_dense_replace": 5,
}
_MTP = {"num_nextn_predict_layers": 1}
_WINDOW = {"sliding_window": 257}
_MIXED = {**_WINDOW, "layer_types": [SLIDING, SLIDING, FULL] * 2}
_GEMMA4 = {
    **_WINDOW,
    "num_hidden_layers": 14,
    "global_head_dim": 128,
    "num_global_key_value_heads": 1,
    "attention_k_eq_v": True,
    "vocab_size_per_layer_input": 512,
}
_LATENT = {
    **_ROUTED,
    "num_attention_heads": 16,
    "num_key_value_heads": 16,
    "kv_lora_rank": 512,
    "q_lora_rank": 128,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "moe_layer_freq": 1,
}
_SPARSE = {**_LATENT, **_MTP, "index_topk": 2048, "index_head_dim": 128, "index_n_heads": 32}
_GDN = {
    "num_hidden_layers": 8,
    "full_attention_interval": 4,
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 4,
    "linear_num_value_heads": 8,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}
_MAMBA = {"head_dim": None, "mamba_d_state": 64, "mamba_d_conv": 4, "mamba_expand": 2}
_MAMBA2 = {**_MAMBA, "mamba_n_heads": 8, "mamba_d_head": 64, "mamba_n_groups": 1}
_OLD_NAMES = {"n_layer": 6, "n_head": 4, "n_embd": 256, "n_positions": 16384, "vocab_size": 512, "rotary_dim": 32}

_TYPES = {
    "apertus": ("Apertus", {"rope_parameters": {"rope_type": "default", "rope_theta": 10000.0}}),
    "arcee": ("Arcee", {}),
    "cohere": ("Cohere", {}),
    "ernie4_5": ("Ernie4_5", {}),
    "ernie4_5_moe": ("Ernie4_5_Moe", {**_EXPERTS, **_MTP, "moe_num_experts": 4, "moe_k": 2}),
    "flex_olmo": ("FlexOlmo", _QWEN_EXPERTS),
    "gemma": ("Gemma", {}),
    "glm": ("Glm", {}),
    "glm4": ("Glm4", {}),
    "glm4_moe": ("Glm4Moe", {**_ROUTED, **_MTP}),
    "gpt_neox": ("GPTNeoX", {"num_key_value_heads": None, "head_dim": None}),
    "granitemoe": ("GraniteMoe", _LOCAL_EXPERTS),
    "granitemoeshared": ("GraniteMoeShared", _LOCAL_EXPERTS),
    "jais2": ("Jais2", {}),
    "minimax_m2": ("MiniMaxM2", {**_LOCAL_EXPERTS, "rotary_dim": 32, "scoring_func": "sigmoid"}),
    "nemotron": ("Nemotron", {}),
    "olmo": ("Olmo", {}),
    "olmo2": ("Olmo2", {}),
    "olmoe": ("Olmoe", _QWEN_EXPERTS),
    "opt": ("OPT", {"num_key_value_heads": None, "head_dim": None, "ffn_dim": 256}),
    "phi": ("Phi", {}),
    "qwen2": ("Qwen2", _WINDOW),
    "qwen2_moe": ("Qwen2Moe", _QWEN_EXPERTS),
    "qwen3": ("Qwen3", _WINDOW),
    "qwen3_moe": ("Qwen3Moe", _QWEN_EXPERTS),
    "seed_oss": ("SeedOss", {}),
    "smollm3": ("SmolLM3", {}),
    "stablelm": ("StableLm", {}),
    "llama": ("Llama", {}),
    "phi3": ("Phi3", _WINDOW),
    "mistral": ("Mistral", {}),
    "ministral3": ("Ministral3", {}),
    "mixtral": ("Mixtral", {**_LOCAL_EXPERTS, **_WINDOW}),
    "phimoe": ("PhiMoE", {**_LOCAL_EXPERTS, **_WINDOW}),
    "starcoder2": ("Starcoder2", _WINDOW),
    "granite": ("Granite", _MIXED),
    "gemma2": ("Gemma2", _WINDOW),
    "vaultgemma": ("VaultGemma", _WINDOW),
    "gemma3_text": ("Gemma3", {**_WINDOW, "num_hidden_layers": 8, "sliding_window_pattern": 3}),
    "gemma3n_text": (
        "Gemma3n",
        {**_WINDOW, "num_hidden_layers": 15, "num_kv_shared_layers": 5, "vocab_size_per_layer_input": 512},
    ),
    "gemma4_text": ("Gemma4", _GEMMA4),
    "gemma4_unified_text": ("Gemma4", without(_GEMMA4, "sliding_window")),
    "cohere2": ("Cohere2", _WINDOW),
    "cohere2_moe": ("Cohere2Moe", {**_QWEN_EXPERTS, **_MIXED}),
    "exaone4": ("Exaone4", _WINDOW),
    "olmo3": ("Olmo3", _WINDOW),
    "gpt_oss": ("GptOss", _LOCAL_EXPERTS),
    "step3p5": (
        "Step3p5",
        {
            **_WINDOW,
            "layer_types": [FULL, SLIDING, SLIDING] * 3,
            "num_key_value_heads": None,
            "num_attention_groups": 4,
            "max_seq_len": 16384,
            "moe_layers_enum": "5",
            "moe_num_experts": 4,
            "moe_top_k": 2,
            "moe_intermediate_size": 64,
            "share_expert_dim": 64,
            "moe_router_activation": "sigmoid",
            "attention_other_setting": {
                "attention_type": SLIDING,
                "num_attention_heads": 16,
                "num_attention_groups": 8,
                "head_dim": 64,
            },
        },
    ),
    "llama4_text": ("Llama4", {**_LOCAL_EXPERTS, "num_experts_per_tok": 1, "attention_chunk_size": 512}),
    "deepseek_v2": ("DeepseekV2", _LATENT),
    "axk1": ("AXK1", _LATENT),
    "kimi_k2": ("DeepseekV3", _LATENT),
    "deepseek_v3": ("DeepseekV3", {**_LATENT, **_MTP}),
    "glm4_moe_lite": ("Glm4MoeLite", {**_LATENT, **_MTP}),
    "deepseek_v32": ("DeepseekV32", _SPARSE),
    "glm_moe_dsa": ("GlmMoeDsa", {**_SPARSE, "index_topk_freq": 3}),
    "qwen3_next": ("Qwen3Next", {**_GDN, **_QWEN_EXPERTS}),
    "qwen3_5_text": ("Qwen3_5", {**_GDN, "mamba_ssm_dtype": "float32"}),
    "qwen3_5_moe_text": ("Qwen3_5Moe", {**_GDN, **_QWEN_EXPERTS}),
    "nemotron_h": (
        "NemotronH",
        {
            **_MTP,
            "hybrid_override_pattern": "M-M*M-",
            "mtp_hybrid_override_pattern": "*",
            "mamba_num_heads": 8,
            "mamba_head_dim": 64,
            "n_groups": 2,
            "ssm_state_size": 64,
            "conv_kernel": 4,
        },
    ),
    "granitemoehybrid": (
        "GraniteMoeHybrid",
        {**_MAMBA2, "num_local_experts": 0, "layer_types": ["mamba", "mamba", "attention"] * 2},
    ),
    "falcon_h1": ("FalconH1", {**_MAMBA2, "mamba_d_ssm": 512, "head_dim": 64}),
    "jamba": ("Jamba", {**_MAMBA, "num_experts": 1, "attn_layer_period": 3, "attn_layer_offset": 1}),
    "lfm2_moe": ("Lfm2Moe", {**_QWEN_EXPERTS, "head_dim": None, "conv_L_cache": 3, "layer_types": ["conv", FULL] * 3}),
    "lfm2": (
        "Lfm2",
        {
            "head_dim": None,
            "full_attn_idxs": [2, 5],
            "conv_L_cache": 3,
            "conv_dim": 256,
            "block_dim": 256,
            "block_ff_dim": 256,
        },
    ),
}


def _config(model_type, name, keys):
    config = {"architectures": [f"{name}ForCausalLM"], "model_type": model_type, **_BASE, **keys}
    return {key: value for key, value in config.items() if value is not None}


SMALL = {
    **{model_type: _config(model_type, *each) for model_type, each in _TYPES.items()},
    "gpt2": {"architectures": ["GPT2LMHeadModel"], "model_type": "gpt2", **_OLD_NAMES},
    "gptj": {"architectures": ["GPTJForCausalLM"], "model_type": "gptj", **_OLD_NAMES},
}
