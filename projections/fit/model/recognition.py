"""Whether a config's keys can be taken at their word.

A config need not show what its model's code does. So a type that has not been checked is read only if it generates
text and none of its other keys hints at another kind of cache.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from pydantic import JsonValue

from projections.fit.intervals import UnresolvedError
from projections.fit.model.families import FAMILIES, MISLEADING, WRAPPERS, Family
from projections.fit.model.layers import GDN, MAMBA2
from projections.fit.model.section import Section, word

_GENERATES = re.compile(r"\w{1,100}(?:ForCausalLM|ForConditionalGeneration|LMHeadModel)")
_RULE_OUT_ANY_TYPE = {
    "compress_ratios": "compressed attention",
    "compress_rates": "compressed attention",
    "is_encoder_decoder": "cross-attention",
    "cross_attention_layers": "cross-attention",
    "dual_chunk_attention_config": "dual chunk attention",
    "rswa_window": "a window that keeps the prompt",
}
_RULE_OUT_UNLESS_READ = {
    "kv_lora_rank": "multi-head latent attention (MLA)",
    "num_kv_shared_layers": "KV sharing between layers",
    "attention_chunk_size": "chunked attention",
    "per_layer_config": "layers of unlike shapes",
}
# In a type that has not been checked. The first that is found in a key which nothing read names the doubt.
_HINTS = {
    r"mamba|ssm|conv(?!er)|^linear_|lightning|recurr|rwkv|lru|state_size|kda|gdn|delta|hybrid|cca_": "recurrent layers",
    r"compress|index_(?!token)|indexer|sparse_att|[dn]sa_|moba": "sparse or compressed attention",
    r"cross_att|encoder|decoder_layers|codebook": "an encoder or a second decoder",
    r"(?:^|_)(?:kv|cla|mem)(?:_|$)|shar.*(?:layer|att)|(?:layer|att).*shar": "a cache that layers share",
    r"window|swa|local_att|chunk|sink_(?:len|num|size)": "local attention",
    r"loop|cycle|ut_steps|repeat|stack": "layers that run several times",
    r"head|multi_query|query_groups|attention_groups": "heads of other shapes",
    r"per_layer|block_(?:config|type)|layers?_(?:type|pattern|block)|_config$": "layers of unlike shapes",
    r"att(?:n|ention).*(?:layer|type|pattern|interval|period|idx|every|list|impl|setting|mode)": "other attention",
    r"bidirectional|diffusion|mask_token|block_length": "attention that is not causal",
}
_HARMLESS = re.compile(
    r"_.*|quantization_config|mlp_layer_types|max_window_layers|.*token_(?:id|index)|.*lm_head.*|use_head_wise_attn_gate"
    r"|num_(?:attention|key_value)_heads|num_attention_heads_per_layer|.*sliding_window_pattern|.*expert.*"
    r"|global_attn_every_n_layers"
)
_EXPLAINED_BY = {"latent": re.compile(r"(?:qk_|qk_nope_|v_|)head_dim|index_n_heads"), MAMBA2: re.compile(".*mamba_.*")}


def recognise(config: Mapping[str, JsonValue]) -> tuple[Section, str | None]:
    """The language model's part of the config, and the name that has not been checked, if there is one."""
    nested = config.get("text_config")
    values, pointer = (nested, "/text_config") if isinstance(nested, dict) else (config, "")
    model_type, outer = values.get("model_type"), config.get("model_type")
    if not isinstance(outer, str):
        raise UnresolvedError("the config names no model_type")
    if not isinstance(model_type, str):
        raise UnresolvedError(f"the architecture {word(outer)} is not modelled: its text_config names no model_type")
    _check_modelled(config, values, model_type)
    family, names = FAMILIES.get(model_type), config.get("architectures")
    name = names[0] if isinstance(names, list) and names else None
    is_wrapper_known = outer == model_type or outer in WRAPPERS
    if family and is_wrapper_known and (name is None or _is_named_after(name, outer, family)):
        return Section(values, pointer, family), None
    unchecked = word(name if family and is_wrapper_known else outer if family else model_type)
    generates = isinstance(name, str) and _GENERATES.fullmatch(name)
    if not (generates or (family and is_wrapper_known)):
        raise UnresolvedError(f"the architecture {unchecked} is not modelled, and is not named as one that generates")
    if not is_wrapper_known and _parts_of(config) != {"text_config", "vision_config"}:
        raise UnresolvedError(f"the architecture {word(outer)} has parts other than text and vision, not modelled")
    return Section(values, pointer, family or _guessed_family(values)), unchecked


def check_unread(text: Section, unchecked: str | None) -> None:
    """Raises UnresolvedError for a key that says more about the cache than was read."""
    explained = [keys for part, keys in _EXPLAINED_BY.items() if part in (*text.family.features, text.family.recurrent)]
    for key in text.unread():
        if feature := _RULE_OUT_UNLESS_READ.get(key):
            raise UnresolvedError(f"{feature} in the architecture {word(text.get('model_type'))} is not modelled")
        if unchecked is None or any(keys.fullmatch(key[:100]) for keys in (_HARMLESS, *explained)):
            continue
        if hint := next((hint for pattern, hint in _HINTS.items() if re.search(pattern, key[:100].lower())), None):
            raise UnresolvedError(f"the architecture {unchecked} is not modelled: its key {word(key)} suggests {hint}")


def _check_modelled(config: Mapping[str, JsonValue], values: Mapping[str, JsonValue], model_type: str) -> None:
    the_model = f"the architecture {word(model_type)}"
    if model_type in MISLEADING:
        raise UnresolvedError(f"{the_model} {MISLEADING[model_type]}, which is not modelled")
    for key, feature in _RULE_OUT_ANY_TYPE.items():
        if values.get(key) or config.get(key):
            raise UnresolvedError(f"{the_model} has {feature}, which is not modelled")
    looks_ahead = values.get("use_bidirectional_attention") not in (None, False, "vision")
    if looks_ahead or values.get("is_causal") is False or "Bidirectional" in str(config.get("architectures")):
        raise UnresolvedError(f"{the_model} has bidirectional attention here, which is not modelled")


def _is_named_after(name: JsonValue, model_type: str, family: Family) -> bool:
    """vLLM picks a model's code by its architecture, and a new model may keep the type of the one that it began as."""
    if not isinstance(name, str) or not _GENERATES.fullmatch(name):
        return False
    stem = re.split(r"For[A-Z]|LMHead", name)[0].lower().replace("_", "")
    own = re.sub(r"_text$|[_-]", "", model_type)
    return stem.removesuffix("moe") == own.removesuffix("moe") or name.startswith(family.class_name or " ")


def _parts_of(config: Mapping[str, JsonValue]) -> set[str]:
    return {key for key, value in config.items() if key.endswith("_config") and value} - {"quantization_config"}


def _guessed_family(values: Mapping[str, JsonValue]) -> Family:
    family = Family(("listed windows",))
    if "use_sliding_window" in values:
        family = replace(family, defaults={"use_sliding_window": False})
    if values.get("kv_lora_rank"):
        return replace(family, features=("latent",))
    if values.get("hybrid_override_pattern"):
        return replace(FAMILIES["nemotron_h"], defaults={}, mtp_key=None)
    if values.get("linear_num_value_heads"):
        return replace(family, recurrent=GDN, order="interval", state_dtype_key="mamba_ssm_dtype")
    if values.get("mamba_n_heads"):
        return replace(family, recurrent=MAMBA2, order="indices" if "attn_layer_indices" in values else "listed")
    if values.get("attention_chunk_size") and values.get("layer_types"):
        return replace(family, features=("chunks",))
    return family
