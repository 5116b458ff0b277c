"""What a model's config.json says about its cache."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import JsonValue

from ledger.events.facts import Citation
from ledger.plan.comparison import is_number
from projections.fit.intervals import UNKNOWN, Interval, Source, UnresolvedError

# A type is listed only if its cache is known, because a config need not show what its model's code does.
_SPLIT_HEADS = {
    *("llama", "mistral", "mixtral", "phi3", "granite", "granitemoe", "qwen2", "qwen2_moe", "qwen3_moe"),
    *("qwen2_vl", "qwen2_vl_text", "qwen2_5_vl", "qwen2_5_vl_text"),
}
"""Without `head_dim`, these divide the hidden size among the heads. The others have defaults of their own."""
_DENSE = {*_SPLIT_HEADS, "qwen3", "gemma", "glm4", "glm4_moe", "qwen3_vl_text", "qwen3_vl_moe_text"}
_GDN = {"qwen3_next", "qwen3_5_text", "qwen3_5_moe_text"}
_WRAPPERS = {"qwen3_5", "qwen3_5_moe", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "mistral3", "llava"}

_NOT_MODELLED = {
    "kv_lora_rank": "multi-head latent attention (MLA)",
    "num_kv_shared_layers": "KV sharing between layers",
    "attention_chunk_size": "chunked local attention",
    "hybrid_override_pattern": "Mamba2 layers",
    "mamba_d_state": "Mamba or Mamba2 layers",
    "ssm_state_size": "Mamba or Mamba2 layers",
    "state_size": "Mamba or Mamba2 layers",
    "is_encoder_decoder": "cross-attention",
    "cross_attention_layers": "cross-attention",
    "dual_chunk_attention_config": "dual chunk attention",
    "per_layer_config": "layers of unlike shapes",
}
_UNSCALED_ROPE = ("default", "su", "longrope", "llama3")
_LARGEST = 2**31


@dataclass(frozen=True)
class Recurrent:
    """The gated delta net (GDN) layers of a hybrid model."""

    layers: int
    kernel: int
    key_heads: int
    key_dim: int
    value_heads: int
    value_dim: int
    state_dtype: JsonValue


@dataclass(frozen=True)
class Architecture:
    model_type: str
    attention_layers: int
    kv_heads: int
    head_dim: int
    recurrent: Recurrent | None
    draft_layers: int | None
    """Of the model's own multi-token prediction (MTP)."""
    quantises_cache: bool
    context_limit: Interval
    default_context: Interval
    sources: tuple[Source, ...]


class _Section:
    """An object of the config that remembers which of its keys were read."""

    def __init__(self, values: Mapping[str, JsonValue], pointer: str) -> None:
        self.values, self._pointer, self._read = values, pointer, dict[str, None]()

    def get(self, key: str) -> JsonValue:
        if (value := self.values.get(key)) is not None:
            self._read[key] = None
        return value

    def optional(self, key: str) -> int | None:
        return self.count(key) if self.values.get(key) else None

    def count(self, key: str) -> int:
        value = self.get(key)
        if type(value) is not int or not 0 < value < _LARGEST:
            raise UnresolvedError(f"the config has no positive whole number at {self._pointer}/{key}")
        return value

    def sources(self) -> tuple[Source, ...]:
        return tuple((None, Citation(pointer=f"{self._pointer}/{key}")) for key in self._read)


def architecture_of(config: Mapping[str, JsonValue]) -> Architecture:
    """Raises UnresolvedError."""
    nested = config.get("text_config")
    text = _Section(nested, "/text_config") if isinstance(nested, dict) else _Section(config, "")
    model_type = _modelled_type(config, text)
    layers = text.count("num_hidden_layers")
    attention_layers = _attention_layers(text, model_type, layers)
    recurrent = _recurrent(text, model_type, layers - attention_layers) if attention_layers < layers else None
    has_plain_heads = model_type in ("llama", "phi3") and text.values.get("num_key_value_heads") is None
    kv_heads = text.count("num_attention_heads" if has_plain_heads else "num_key_value_heads")
    head_dim = _head_dim(text, model_type)
    draft_layers = text.optional("mtp_num_hidden_layers") or text.optional("num_nextn_predict_layers")
    limit, default = _contexts(text)
    quantises = any(_quantises_cache(section.get("quantization_config")) for section in (config, text.values))
    return Architecture(
        model_type,
        attention_layers,
        kv_heads,
        head_dim,
        recurrent,
        draft_layers,
        quantises,
        replace(limit, sources=text.sources()),
        default,
        text.sources(),
    )


def word(value: JsonValue) -> str:
    """A name from a config or a command, fit to be repeated in a published message."""
    return f"'{value}'" if isinstance(value, str) and re.fullmatch(r"[\w-]{1,60}", value) else "that is given"


def _modelled_type(config: Mapping[str, JsonValue], text: _Section) -> str:
    model_type = text.get("model_type")
    if not isinstance(model_type, str):
        raise UnresolvedError("the config names no model_type")
    for key, feature in _NOT_MODELLED.items():
        if text.values.get(key) or config.get(key):
            raise UnresolvedError(f"the architecture {word(model_type)} has {feature}, which is not modelled")
    # Qwen's configs carry a window that is off unless asked for, and Mistral's class supplies one unless told not to.
    window = text.values.get("sliding_window", model_type == "mistral")
    if window and text.values.get("use_sliding_window", not model_type.startswith("qwen")):
        raise UnresolvedError(f"the architecture {word(model_type)} has sliding windows, which are not modelled")
    if model_type not in _DENSE | _GDN:
        raise UnresolvedError(f"the architecture {word(model_type)} is not modelled")
    if (outer := config.get("model_type")) not in (model_type, *_WRAPPERS):
        raise UnresolvedError(f"the architecture {word(outer)} is not modelled")
    return model_type


def _attention_layers(text: _Section, model_type: str, layers: int) -> int:
    types = text.get("layer_types")
    if types is None:
        count = layers // text.count("full_attention_interval") if model_type in _GDN else layers
    elif not isinstance(types, list) or len(types) != layers:
        raise UnresolvedError("the config's layer_types is not one entry for each of its num_hidden_layers")
    else:
        known = ["full_attention", *["linear_attention"] * (model_type in _GDN)]
        if others := [each for each in types if each not in known]:
            raise UnresolvedError(f"the layer type {word(others[0])} is not modelled")
        count = types.count("full_attention")
    if not count:
        raise UnresolvedError("a model without attention layers is not modelled")
    return count


def _recurrent(text: _Section, model_type: str, layers: int) -> Recurrent:
    return Recurrent(
        layers,
        kernel=text.count("linear_conv_kernel_dim"),
        key_heads=text.count("linear_num_key_heads"),
        key_dim=text.count("linear_key_head_dim"),
        value_heads=text.count("linear_num_value_heads"),
        value_dim=text.count("linear_value_head_dim"),
        state_dtype=None if model_type == "qwen3_next" else text.get("mamba_ssm_dtype"),  # vLLM reads it for Qwen3.5
    )


def _head_dim(text: _Section, model_type: str) -> int:
    if model_type not in _SPLIT_HEADS or text.values.get("head_dim"):
        return text.count("head_dim")
    if head_dim := text.count("hidden_size") // text.count("num_attention_heads"):
        return head_dim
    raise UnresolvedError("the config has more attention heads than its hidden_size")


def _contexts(text: _Section) -> tuple[Interval, Interval]:
    """The longest context that vLLM accepts, and the one that it takes when given none."""
    positions = text.optional("max_position_embeddings")
    if positions is None:
        return UNKNOWN, UNKNOWN
    rope = text.get("rope_parameters") or text.get("rope_scaling")
    rope = rope if isinstance(rope, dict) else {}
    rope_type, factor, limits = rope.get("rope_type") or rope.get("type"), rope.get("factor"), [positions]
    if rope_type not in _UNSCALED_ROPE and is_number(factor) and 1 <= factor < 2**20:
        original = rope.get("original_max_position_embeddings")
        if rope_type == "yarn" and is_number(original) and 0 < original < _LARGEST:
            limits.append(int(original * factor))  # releases differ on whether YaRN's factor is already in the figure
        else:
            limits = [int(positions * factor)]
    default = Interval(min(limits), max(limits), "assumed")  # a tokenizer's config can lower it
    if rope_type in ("longrope", "su"):
        default = Interval.exactly(text.optional("original_max_position_embeddings") or positions, "assumed")
    allowed = text.optional("model_max_length") or 0
    return Interval(max(min(limits), allowed), max(*limits, allowed), "confirmed"), default


def _quantises_cache(quantization: JsonValue) -> bool:
    if not isinstance(quantization, dict):
        return False
    declares = quantization.get("kv_cache_scheme") or quantization.get("kv_cache_quant_algo")
    return bool(declares) or _quantises_cache(quantization.get("quantization"))
