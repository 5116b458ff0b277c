"""The cache type that a quantised checkpoint asks for, which vLLM takes unless it is given another."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import JsonValue

from ledger.events.facts import Citation
from projections.fit.intervals import QUANT_CONFIG, Source

_KEYS = ("kv_cache_scheme", "kv_cache_quant_algo")
_MODELOPT_WEIGHTS = ("FP8", "FP8_PER_CHANNEL_PER_TOKEN", "FP8_PB_WO", "NVFP4")


class CheckpointCache(NamedTuple):
    dtype: str | None
    """None where it asks for one, and what vLLM makes of that is not known."""
    origin: str
    source: Source


def checkpoint_cache(
    config: Mapping[str, JsonValue], quant_config: Mapping[str, JsonValue] | None, is_latent: bool
) -> CheckpointCache | None:
    """vLLM reads hf_quant_config.json only for a config without a quantization_config."""
    own, text = config.get("quantization_config"), config.get("text_config")
    nested = text.get("quantization_config") if isinstance(text, dict) else None
    is_in_file = own is None and quant_config is not None
    key = "quantization_config" if own or nested else "compression_config"  # as compressed-tensors once named it
    settings = quant_config if is_in_file else own or nested or config.get(key)
    if not isinstance(settings, Mapping) or not (asked := _asked(settings)):
        return None
    path, value = asked
    is_nested = bool(nested) and not (is_in_file or own)
    method = str(settings.get("quant_method")).lower().replace("_", "-")
    dtype = None
    if (is_in_file or own) and _is_modelopt(settings):
        dtype = _type_of(value)
    elif method == "compressed-tensors" and not is_latent and isinstance(value, dict) and _type_of(value) == "fp8":
        dtype = "fp8"
    if is_in_file:
        return CheckpointCache(dtype, QUANT_CONFIG, (QUANT_CONFIG, Citation(pointer=path)))
    pointer = f"{'/text_config' if is_nested else ''}/{key}{path}"
    return CheckpointCache(dtype, f"the config's {key}", (None, Citation(pointer=pointer)))


def _asked(settings: Mapping[str, JsonValue]) -> tuple[str, JsonValue] | None:
    inner = settings.get("quantization")
    places = (("/quantization", inner if isinstance(inner, dict) else {}), ("", settings))
    return next(((f"{path}/{key}", each[key]) for key in _KEYS for path, each in places if each.get(key)), None)


def _is_modelopt(settings: Mapping[str, JsonValue]) -> bool:
    producer, inner = settings.get("producer"), settings.get("quantization")
    if str(settings.get("quant_method")).lower().startswith("modelopt"):
        return True
    if not isinstance(inner, dict) or str(inner.get("quant_algo")).upper() not in _MODELOPT_WEIGHTS:
        return False
    return "modelopt_quant_config" in inner or (isinstance(producer, dict) and producer.get("name") == "modelopt")


def _type_of(asked: JsonValue) -> str | None:
    if isinstance(asked, str):
        return asked.lower() if asked.lower() in ("fp8", "nvfp4") else None
    if not isinstance(asked, dict) or asked.get("type") != "float":
        return None
    if asked.get("num_bits") == 4:
        return "nvfp4"
    return "fp8" if asked.get("num_bits") == 8 and asked.get("dynamic") is False else None
