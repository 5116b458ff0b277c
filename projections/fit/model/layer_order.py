"""Which of a model's layers are of which kind. Each family of configs has its own way to say so."""

from typing import Literal

from pydantic import JsonValue

from projections.fit.intervals import UnresolvedError
from projections.fit.model.section import Section, word

Kind = Literal["full", "sliding", "chunked", "recurrent", "parallel", "no cache"]
"""A parallel layer has both full attention and a recurrent state."""

MOST_LAYERS = 10_000
_NAMES: dict[str, Kind] = {
    **dict.fromkeys(("full_attention", "attention", "indexed_attention", "deepseek_sparse_attention", "*"), "full"),
    "sliding_attention": "sliding",
    "chunked_attention": "chunked",
    **dict.fromkeys(("linear_attention", "mamba", "conv", "M"), "recurrent"),
    **dict.fromkeys(("mlp", "moe", "-", "E"), "no cache"),
}


def layer_kinds(text: Section) -> list[Kind]:
    order = text.family.order
    if order == "pattern":
        return pattern_kinds(text, "layer_types", "hybrid_override_pattern")
    numbers = range(text.count("num_hidden_layers", most=MOST_LAYERS))
    if order == "parallel":
        return ["parallel" for _ in numbers]
    if order == "even layers slide":
        return ["full" if number % 2 else "sliding" for number in numbers]
    if order == "no rope":
        return _by_rope(text, numbers)
    if order == "period":
        period, offset = text.count("attn_layer_period"), text.count("attn_layer_offset", least=0)
        return ["full" if number % period == offset else "recurrent" for number in numbers]
    if text.get("layer_types") is not None:
        return _listed(text, len(numbers))
    if order == "indices":
        attending = text.items("attn_layer_indices")
        return ["full" if number in attending else "recurrent" for number in numbers]
    if order == "interval":
        return _every(text.count("full_attention_interval"), "recurrent", numbers)
    if text.family.recurrent:
        raise text.lacks("layer_types", "list")
    return _by_window(text, numbers)


def pattern_kinds(text: Section, list_key: str, pattern_key: str) -> list[Kind]:
    """Nemotron-H lists its layers, or spells each as one character."""
    pattern = text.get(list_key) or text.get(pattern_key)
    if not isinstance(pattern, str | list) or len(pattern) >= MOST_LAYERS:
        raise text.lacks(pattern_key, "pattern of layers")
    return [_kind(each) for each in pattern]


def has_window(text: Section) -> bool:
    """Only a config class that has the switch heeds it."""
    is_on = "use_sliding_window" not in text.family.defaults or text.get("use_sliding_window")
    return bool(text.get("sliding_window") and is_on)


def _listed(text: Section, layers: int) -> list[Kind]:
    types = text.items("layer_types")
    if "other heads" in text.family.features:
        types = types[:layers]  # Step lists its MTP layers too
    if len(types) != layers:
        raise UnresolvedError("the config's layer_types is not one entry for each of its num_hidden_layers")
    return [_kind(each) for each in types]


def _kind(name: JsonValue) -> Kind:
    if not isinstance(name, str) or name not in _NAMES:
        raise UnresolvedError(f"the layer type {word(name)} is not modelled")
    return _NAMES[name]


def _by_window(text: Section, numbers: range) -> list[Kind]:
    if not has_window(text):
        return ["full" for _ in numbers]
    if "full_attention_interval" in text.family.defaults:
        return _every(text.count("full_attention_interval"), "sliding", numbers)
    if "one window" not in text.family.features:
        raise UnresolvedError("the config has a sliding_window, and no layer_types that says which layers use it")
    return ["sliding" for _ in numbers]


def _by_rope(text: Section, numbers: range) -> list[Kind]:
    """Llama 4 attends in chunks wherever it has rotary embeddings."""
    if not text.get("attention_chunk_size"):
        return ["full" for _ in numbers]
    if not text.get("no_rope_layers"):
        return _every(text.count("no_rope_layer_interval"), "chunked", numbers)
    if len(has_rope := text.items("no_rope_layers")) < len(numbers):
        raise text.lacks("no_rope_layers", "entry for each layer")
    return ["chunked" if has_rope[number] else "full" for number in numbers]


def _every(interval: int, others: Kind, numbers: range) -> list[Kind]:
    return [others if (number + 1) % interval else "full" for number in numbers]
