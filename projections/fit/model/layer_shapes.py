"""What each of a model's layers keeps in the cache."""

from dataclasses import replace

from projections.fit.intervals import UnresolvedError
from projections.fit.model.layer_order import MOST_LAYERS, Kind, has_window, layer_kinds, pattern_kinds
from projections.fit.model.layers import CONVOLUTION, GDN, MAMBA, Attention, Indexer, Latent, Layer, Recurrent
from projections.fit.model.section import Section, word


def layers_of(text: Section) -> list[Layer]:
    kinds, features = layer_kinds(text), text.family.features
    if "wide global heads" in features:
        kinds[-1] = "full"
    if "shared tail" in features:
        kinds = kinds[: max(0, len(kinds) - (text.optional("num_kv_shared_layers") or 0))]
    if has_window(text) and (text.family.recurrent or "latent" in features or "chunks" in features):
        raise UnresolvedError("a sliding window beside recurrent, MLA or chunked layers is not modelled")
    layers = [layer for number, kind in enumerate(kinds) for layer in _of_one(text, kind, number)]
    if all(isinstance(layer, Recurrent) for layer in layers):
        raise UnresolvedError("a model without attention layers is not modelled")
    return layers


def draft_layers_of(text: Section) -> list[Layer] | None:
    """What the model's own multi-token prediction (MTP) adds. None where that is not known."""
    if text.family.mtp_key is None:
        return None
    modules = text.count(text.family.mtp_key, most=MOST_LAYERS) if text.get(text.family.mtp_key) else 0
    kinds: list[Kind] = ["full"]
    if modules and (text.get("mtp_layers_block_type") or text.get("mtp_hybrid_override_pattern")):
        kinds = pattern_kinds(text, "mtp_layers_block_type", "mtp_hybrid_override_pattern")
    if len(kinds) * modules >= MOST_LAYERS:
        return None
    return [layer for kind in kinds * modules for layer in _of_one(text, kind, None)]


def _of_one(text: Section, kind: Kind, number: int | None) -> list[Layer]:
    """A draft layer has no number."""
    if kind == "no cache":
        return []
    if kind == "recurrent":
        return [_recurrent(text)]
    if kind == "parallel":
        return [_attention(text, "full", number), _recurrent(text)]
    if "latent" in text.family.features and kind == "full":
        return _latent(text, number)
    if "searched blocks" in text.family.features:
        return _searched(text, number or 0)
    return [_attention(text, kind, number)]


def _attention(text: Section, kind: Kind, number: int | None) -> Attention:
    features = text.family.features
    omits = text.family.may_omit_kv_heads and text.get("num_key_value_heads") is None
    layer = Attention(text.count("num_attention_heads" if omits else "num_key_value_heads"), _head_dim(text))
    if "wide global heads" in features:
        layer = _as_in_gemma4(text, layer, kind, number)
    if "other heads" in features and (setting := text.get("attention_other_setting")):
        other = text.within(setting, "attention_other_setting")
        if other.get("attention_type") == f"{kind}_attention":
            layer = Attention(other.count("num_attention_groups"), other.count("head_dim"))
    if kind == "full":
        return layer
    if kind == "chunked" and "chunks" in features:
        return replace(layer, chunk=text.count("attention_chunk_size"))
    is_all_sliding = "one window" in features and text.get("layer_types") is None
    if kind == "sliding" and ("listed windows" in features or is_all_sliding) and has_window(text):
        return replace(layer, window=text.count("sliding_window") + text.family.window_surplus)
    raise UnresolvedError(f"{kind} attention in the architecture {word(text.get('model_type'))} is not modelled")


def _head_dim(text: Section) -> int:
    if text.family.head_dim == "stated" or (text.family.head_dim != "split" and text.get("head_dim")):
        return text.count("head_dim")
    if not (head_dim := text.count("hidden_size") // text.count("num_attention_heads")):
        raise UnresolvedError("the config has more attention heads than its hidden_size")
    if text.family.recurrent and (text.get("head_dim") or head_dim) != head_dim:
        raise UnresolvedError("vLLM sizes this hybrid's blocks by its head_dim, which its attention layers ignore")
    return head_dim


def _as_in_gemma4(text: Section, layer: Attention, kind: Kind, number: int | None) -> Attention:
    """Its full-attention layers have heads of their own. Later releases of transformers save those layer by layer."""
    if "per_layer_config" in text.values:
        listed = text.within(text.get("per_layer_config") or {}, "per_layer_config")
        key = next((key for key in listed.values if key.lstrip("0") == str(number).lstrip("0")), None)
        own = listed.within(listed.values[key], str(number)) if key else listed.within({}, "")
        layer = Attention(
            own.optional("num_key_value_heads") or layer.kv_heads, own.optional("head_dim") or layer.head_dim
        )
        if others := own.unread():
            raise UnresolvedError(f"{word(others[0])} in per_layer_config is not modelled")
        return layer
    if kind != "full":
        return layer
    kv_heads = text.optional("num_global_key_value_heads") if text.get("attention_k_eq_v") else None
    return Attention(kv_heads or layer.kv_heads, text.count("global_head_dim"))


def _searched(text: Section, number: int) -> list[Layer]:
    """An architecture search gave each block its own number of KV heads, or no attention at all."""
    blocks = text.items("block_configs")
    block = text.within(blocks[number] if number < len(blocks) else None, f"block_configs/{number}")
    attention = block.within(block.get("attention"), "attention")
    if attention.get("no_op"):
        return []
    heads = text.count("num_attention_heads")
    kv_heads = heads // attention.count("n_heads_in_group", most=heads + 1)
    if others := attention.unread():
        raise UnresolvedError(f"{word(others[0])} in block_configs is not modelled")
    return [Attention(kv_heads, _head_dim(text))]


def _latent(text: Section, number: int | None) -> list[Layer]:
    layer = Latent(text.count("kv_lora_rank") + text.count("qk_rope_head_dim"))
    if text.get("index_topk") is None or (number is not None and _reuses_an_index(text, number)):
        return [layer]
    return [layer, Indexer(text.count("index_head_dim"))]


def _reuses_an_index(text: Section, number: int) -> bool:
    if isinstance(pattern := text.get("index_topk_pattern"), str | list):
        return number < len(pattern) and pattern[number] == "S"
    offset = 2 if text.get("index_skip_topk_offset") is None else text.count("index_skip_topk_offset", least=0)
    return max(number - offset + 1, 0) % (text.optional("index_topk_freq") or 1) != 0


def _recurrent(text: Section) -> Recurrent:
    name = text.family.recurrent
    if name is None:
        raise UnresolvedError(
            f"the recurrent layers of the architecture {word(text.get('model_type'))} are not modelled"
        )
    if name == GDN:
        key_dim, value_dim = text.count("linear_key_head_dim"), text.count("linear_value_head_dim")
        heads = text.count("linear_num_value_heads")
        channels = 2 * text.count("linear_num_key_heads") * key_dim + heads * value_dim
        return Recurrent(name, text.count("linear_conv_kernel_dim"), channels, heads, value_dim * key_dim)
    if name == CONVOLUTION:
        return Recurrent(name, text.count("conv_L_cache"), text.count("conv_dim"))
    kernel, state = text.count("mamba_d_conv"), text.count("mamba_d_state")
    if name == MAMBA:
        channels = text.count("mamba_expand") * text.count("hidden_size")
        return Recurrent(name, kernel, channels, channels, state)
    heads = text.count("mamba_n_heads")
    if text.get("mamba_d_head") in (None, "auto"):
        channels = text.optional("mamba_d_ssm") or text.count("mamba_expand") * text.count("hidden_size")
    else:
        channels = heads * text.count("mamba_d_head")
    return Recurrent(name, kernel, channels, heads, channels // heads * state, text.count("mamba_n_groups"), 2 * state)
