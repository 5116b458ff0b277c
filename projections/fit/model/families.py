"""The model types whose code in vLLM has been checked, and what that code does which their configs do not show.

A type that is not here is still read by its keys, and its figures are `assumed`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import JsonValue

from projections.fit.model.layers import CONVOLUTION, GDN, MAMBA, MAMBA2

Feature = Literal[
    "one window",  # without layer_types, every layer has the sliding window
    "listed windows",  # layer_types says which have it
    "chunks",
    "latent",
    "shared tail",  # the last layers use the cache of earlier ones
    "wide global heads",
    "other heads",  # attention_other_setting
    "searched blocks",  # block_configs
]
Order = Literal["listed", "even layers slide", "no rope", "pattern", "interval", "period", "indices", "parallel"]


@dataclass(frozen=True)
class Family:
    features: tuple[Feature, ...] = ()
    recurrent: str | None = None
    order: Order = "listed"
    """What says which layer is of which kind, where layer_types does not."""
    head_dim: Literal["stated", "stated or split", "split"] = "stated or split"
    """To split is to divide the hidden size among the heads."""
    may_omit_kv_heads: bool = False
    window_surplus: int = 0
    defaults: Mapping[str, JsonValue] = field(default_factory=dict)
    """Its config class's, for keys that published configs leave out."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Its own name for a key."""
    mtp_key: str | None = None
    """The key that counts its multi-token prediction (MTP) layers."""
    state_dtype_key: str | None = None
    class_name: str | None = None
    """How its architectures' names begin, if not as its type does."""


_NEXTN = "num_nextn_predict_layers"
_PLAIN, _STATED, _SPLIT = Family(), Family(head_dim="stated"), Family(head_dim="split")
_MULTI_HEAD = Family(may_omit_kv_heads=True)
_LLAMA = Family(("one window", "listed windows"), may_omit_kv_heads=True)
_MISTRAL = replace(_LLAMA, may_omit_kv_heads=False)
_LISTED = Family(("listed windows",))
_WINDOW_OFF = {"use_sliding_window": False}
_GPT2 = replace(
    _SPLIT,
    may_omit_kv_heads=True,
    keys={"num_hidden_layers": "n_layer", "num_attention_heads": "n_head", "hidden_size": "n_embd"},
)
_LATENT = Family(("latent",))
_SPARSE = Family(("latent",), mtp_key=_NEXTN, defaults={"index_topk": 2048})
_GEMMA: dict[str, JsonValue] = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256}
_GEMMA2 = replace(_LISTED, defaults={**_GEMMA, "sliding_window": 4096, "full_attention_interval": 2})
_GEMMA4 = Family(
    ("listed windows", "shared tail", "wide global heads"),
    defaults={**_GEMMA, "sliding_window": 512, "full_attention_interval": 6, "global_head_dim": 512},
)
_EVERY_FOURTH: dict[str, JsonValue] = {"sliding_window": 4096, "full_attention_interval": 4}
_OWN_PATTERN = {"full_attention_interval": "sliding_window_pattern"}
_QWEN3_5 = Family(
    recurrent=GDN,
    order="interval",
    head_dim="stated",
    defaults={"mtp_num_hidden_layers": 1},
    mtp_key="mtp_num_hidden_layers",
    state_dtype_key="mamba_ssm_dtype",
)
_NEMOTRON_H = Family(
    recurrent=MAMBA2,
    order="pattern",
    defaults={"head_dim": 128, "mamba_ssm_cache_dtype": "float32"},
    keys={
        "layer_types": "layers_block_type",
        "mamba_n_heads": "mamba_num_heads",
        "mamba_d_head": "mamba_head_dim",
        "mamba_n_groups": "n_groups",
        "mamba_d_state": "ssm_state_size",
        "mamba_d_conv": "conv_kernel",
    },
    mtp_key=_NEXTN,
    state_dtype_key="mamba_ssm_cache_dtype",
)

_BY_TYPES: dict[str, Family] = {
    # Full attention
    "cohere olmo olmo2 flex_olmo phi arcee jais2": _MULTI_HEAD,
    "apertus nemotron": _PLAIN,
    "gemma glm glm4 ernie4_5 seed_oss minimax_m2": _STATED,
    "granitemoe granitemoeshared olmoe stablelm": _SPLIT,
    "gpt_neox opt": replace(_SPLIT, may_omit_kv_heads=True),
    "gpt2 gptj": _GPT2,
    "exaone": Family(keys={"num_hidden_layers": "num_layers"}),
    "qwen2 qwen2_moe qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text": replace(_SPLIT, defaults=_WINDOW_OFF),
    "qwen3 qwen3_vl_text qwen3_vl_moe_text": replace(_STATED, defaults=_WINDOW_OFF),
    "qwen3_moe smollm3": Family(defaults=_WINDOW_OFF),
    "glm4_moe": replace(_STATED, mtp_key=_NEXTN),
    "ernie4_5_moe": Family(mtp_key=_NEXTN),
    "nemotron-nas": Family(("searched blocks",), class_name="DeciLM"),
    # Sliding windows and chunks
    "llama phi3": _LLAMA,
    "mistral": replace(_MISTRAL, defaults={"sliding_window": 4096}),
    "ministral3": replace(_MISTRAL, head_dim="stated"),
    "mixtral phimoe starcoder2": Family(("one window",)),
    "granite": _LISTED,
    "gemma2 vaultgemma": _GEMMA2,
    "gemma3_text": replace(
        _LISTED,
        defaults={**_GEMMA, "sliding_window": 4096, "full_attention_interval": 6, "max_position_embeddings": 131072},
        keys=_OWN_PATTERN,
    ),
    "gemma3n_text": Family(
        ("listed windows", "shared tail"),
        head_dim="stated",
        defaults={"sliding_window": 512, "full_attention_interval": 5, "num_kv_shared_layers": 15},
    ),
    "gemma4_text": _GEMMA4,
    "gemma4_unified_text": replace(_GEMMA4, defaults={**_GEMMA4.defaults, "sliding_window": 1024}, class_name="Gemma4"),
    "cohere2": replace(_LISTED, window_surplus=1, defaults=_EVERY_FOURTH, keys=_OWN_PATTERN),
    "cohere2_moe": replace(_LISTED, window_surplus=1, head_dim="stated", defaults={"sliding_window": 4096}),
    "exaone4": replace(_LISTED, defaults=_EVERY_FOURTH, keys=_OWN_PATTERN),
    "olmo3": replace(_LISTED, defaults=_EVERY_FOURTH),
    "gpt_oss": replace(_LISTED, order="even layers slide", head_dim="stated", defaults={"sliding_window": 128}),
    "step3p5": Family(
        ("listed windows", "other heads"),
        defaults={"num_key_value_heads": 8},
        keys={"num_key_value_heads": "num_attention_groups"},
    ),
    "llama4_text": Family(
        ("chunks",),
        order="no rope",
        head_dim="stated",
        defaults={"attention_chunk_size": 8192, "no_rope_layer_interval": 4},
    ),
    # MLA
    "deepseek_v2 axk1": _LATENT,
    "kimi_k2": replace(_LATENT, class_name="Deepseek"),
    "deepseek_v3 glm4_moe_lite": replace(_LATENT, mtp_key=_NEXTN),
    "deepseek_v32 glm_moe_dsa": _SPARSE,
    # Hybrids
    "qwen3_next": replace(_QWEN3_5, defaults={_NEXTN: 1}, mtp_key=_NEXTN, state_dtype_key=None),
    "qwen3_5_text qwen3_5_moe_text": _QWEN3_5,
    "nemotron_h": _NEMOTRON_H,
    "granitemoehybrid": replace(_SPLIT, recurrent=MAMBA2),
    "falcon_h1": Family(recurrent=MAMBA2, order="parallel", defaults={"mamba_d_ssm": 1024}),
    "jamba": replace(_SPLIT, recurrent=MAMBA, order="period"),
    "lfm2_moe": replace(_SPLIT, recurrent=CONVOLUTION, keys={"conv_dim": "hidden_size"}),
    "lfm2": replace(_SPLIT, recurrent=CONVOLUTION, order="indices", keys={"attn_layer_indices": "full_attn_idxs"}),
}
FAMILIES = {name: family for names, family in _BY_TYPES.items() for name in names.split()}

WRAPPERS = {
    *("qwen3_5", "qwen3_5_moe", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "mistral3", "llava"),
    *("gemma3", "gemma3n", "gemma4", "gemma4_unified", "llama4", "kimi_k25", "kimi_vl", "step3p7", "cohere2_vision"),
}
"""Multimodal types whose encoders keep nothing in the cache."""

MISLEADING = {
    "minicpm3": "expands its latent vectors before it caches them",
    "longcat_flash": "has two attention layers in each block",
}
"""Types whose keys would be read as a cache that they do not have."""
