"""vLLM's arguments as the allocator needs them, or the name of one whose effect is not modelled."""

from typing import NamedTuple

from pydantic import JsonValue

from projections.fit.allocator import CacheOptions
from projections.fit.architecture import Architecture, word
from projections.fit.arguments import Arguments, flag
from projections.fit.intervals import Interval, UnresolvedError

_FLOAT_BYTES = {"float32": 4, "float": 4, "bfloat16": 2, "float16": 2, "half": 2}
_KV_BYTES = {**_FLOAT_BYTES, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}
_AUTO_BYTES = 2  # vLLM loads even a float32 checkpoint in 16 bits unless told otherwise

_NOT_MODELLED = {
    "config": "arguments in a file",
    "hf_overrides": "a changed config",
    "hf_config_path": "another config",
    "num_gpu_blocks_override": "a forced number of blocks",
    "kv_cache_dtype_skip_layers": "layers with unlike cache types",
    "kv_sharing_fast_prefill": "KV sharing between layers",
    "pipeline_parallel_size": "pipeline parallelism",
    "decode_context_parallel_size": "context parallelism",
    "prefill_context_parallel_size": "context parallelism",
}
_NOT_MODELLED_IN_HYBRIDS = {
    "disable_hybrid_kv_cache_manager": "a cache without groups",
    "kv_transfer_config": "a cache connector",
    "kv_offloading_size": "a cache connector",
    "use_replayssm": "replayed states",
}
_WITHOUT_DRAFT_LAYERS = ("ngram", "ngram_gpu", "suffix")
_SPECULATIVE_TOKENS = "speculative_config.num_speculative_tokens"
_SHAPE_THE_CACHE = ("dtype", "kv_cache_dtype", "tensor_parallel_size", _SPECULATIVE_TOKENS)
_SHAPE_THE_STATE = ("mamba_cache_dtype", "mamba_ssm_cache_dtype", "enable_prefix_caching")


class Options(NamedTuple):
    cache: CacheOptions
    basis: Interval
    """Its status and sources are those of the config and the arguments that `cache` rests on."""


def check_modelled(arguments: Arguments, features: dict[str, str] = _NOT_MODELLED) -> None:
    for name, feature in features.items():
        if arguments.under(name) and not (name.endswith("parallel_size") and arguments.value(name) == 1):
            raise UnresolvedError(f"{flag(name)} is not modelled ({feature})")


def options_of(model: Architecture, arguments: Arguments) -> Options:
    """Raises UnresolvedError."""
    check_modelled(arguments)
    model_bytes = _width("dtype", arguments.value("dtype"), _FLOAT_BYTES, _AUTO_BYTES)
    if model.quantises_cache and arguments.value("kv_cache_dtype") in (None, "auto"):
        raise UnresolvedError("the config's quantization_config sets the cache's type, so name that type")
    kv_bytes = _width("KV cache type", arguments.value("kv_cache_dtype"), _KV_BYTES, model_bytes)
    conv_bytes = state_bytes = model_bytes
    if model.recurrent:
        check_modelled(arguments, _NOT_MODELLED_IN_HYBRIDS)
        if arguments.value("mamba_cache_mode") == "all":
            raise UnresolvedError("--mamba-cache-mode all is not modelled")
        conv_bytes = _width("state type", arguments.value("mamba_cache_dtype"), _FLOAT_BYTES, model_bytes)
        state_bytes = _width("state type", model.recurrent.state_dtype, _FLOAT_BYTES, conv_bytes)
        state_bytes = _width("state type", arguments.value("mamba_ssm_cache_dtype"), _FLOAT_BYTES, state_bytes)
    gpus = arguments.count("tensor_parallel_size", most=4096)
    cache = CacheOptions(
        kv_bytes,
        conv_bytes,
        state_bytes,
        int(gpus.low) if gpus else 1,
        *_speculation(model, arguments),
        prefix_caching=arguments.value("enable_prefix_caching") is not False,
    )
    read = map(arguments.as_known_as, _SHAPE_THE_CACHE + (_SHAPE_THE_STATE if model.recurrent else ()))
    return Options(cache, Interval.over([0], Interval.exactly(0, sources=model.sources), *read))


def _width(of: str, dtype: JsonValue, widths: dict[str, int], auto: int) -> int:
    if dtype in (None, "auto"):
        return auto
    if not isinstance(dtype, str) or dtype not in widths:
        raise UnresolvedError(f"the {of} {word(dtype)} is not modelled")
    return widths[dtype]


def _speculation(model: Architecture, arguments: Arguments) -> tuple[int, int]:
    """The speculative tokens, and the attention layers that drafting them adds."""
    if not arguments.under("speculative_config"):
        return 0, 0
    method, tokens = arguments.value("speculative_config.method"), arguments.count(_SPECULATIVE_TOKENS, most=4096)
    is_own = isinstance(method, str) and method.endswith("mtp") and not arguments.value("speculative_config.model")
    if not is_own and method not in _WITHOUT_DRAFT_LAYERS:
        raise UnresolvedError(f"the speculative method {word(method)} has a draft model, whose cache is not modelled")
    if tokens is None:
        raise UnresolvedError("the speculative config gives no num_speculative_tokens")
    if not is_own:
        return int(tokens.low), 0
    if model.draft_layers is None:
        raise UnresolvedError("the config gives no MTP layers, and a separate draft model's cache is not modelled")
    return int(tokens.low), model.draft_layers
