"""vLLM's arguments as the allocator needs them, or the name of one whose effect is not modelled."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from projections.fit.arguments import Arguments, flag
from projections.fit.intervals import QUANT_CONFIG, Interval, UnresolvedError
from projections.fit.model.architecture import Architecture
from projections.fit.model.layers import GDN, MAMBA2, Attention, Layer
from projections.fit.model.section import word

_FLOAT_BYTES = {"float32": 4, "float": 4, "bfloat16": 2, "float16": 2, "half": 2}
_KV_BYTES = {**_FLOAT_BYTES, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}
PACKED_BYTES = {"fp8_ds_mla": 656, "nvfp4_ds_mla": 352}
"""Of one token in a sparse MLA layer."""
_AUTO_BYTES = 2  # vLLM loads even a float32 checkpoint in 16 bits unless told otherwise

_NOT_MODELLED = {
    "config": "arguments in a file",
    "hf_overrides": "a changed config",
    "rope_scaling": "a changed config",
    "hf_config_path": "another config",
    "model_class_overrides": "other code for the model",
    "mm_encoder_only": "a model without its language layers",
    "num_gpu_blocks_override": "a forced number of blocks",
    "kv_cache_dtype_skip_layers": "layers with unlike cache types",
    "kv_sharing_fast_prefill": "KV sharing between layers",
    "pipeline_parallel_size": "pipeline parallelism",
    "decode_context_parallel_size": "context parallelism",
    "prefill_context_parallel_size": "context parallelism",
}
_CONNECTORS = {"kv_transfer_config": "a cache connector", "kv_offloading_size": "a cache connector"}
_NOT_MODELLED_IN_HYBRIDS = {
    **_CONNECTORS,
    "disable_hybrid_kv_cache_manager": "a cache without groups",
    "use_replayssm": "replayed states",
}
_NOT_MODELLED_IF_LOCAL = {**_CONNECTORS, "disable_sliding_window": "a context that is cut to the window"}
_NOT_MODELLED_IF_LATENT = {"VLLM_MLA_DISABLE": "MLA layers that cache whole keys and values"}
_SPARSE_SETTINGS = ("attention_config.hisparse_config", "attention_config.indexer_kv_dtype")
_CHUNKS_IN_GROUPS = "VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE"
_WITHOUT_DRAFT_LAYERS = ("ngram", "ngram_gpu", "suffix")
_SPECULATIVE_TOKENS = "speculative_config.num_speculative_tokens"
_SHAPE_THE_CACHE = ("dtype", "kv_cache_dtype", "tensor_parallel_size", _SPECULATIVE_TOKENS)
_SHAPE_THE_STATE = ("mamba_cache_dtype", "mamba_ssm_cache_dtype", "enable_prefix_caching")
_SHAPE_THE_WINDOW = ("max_num_batched_tokens", "async_scheduling", "disable_hybrid_kv_cache_manager")


@dataclass(frozen=True)
class Options:
    """What the config and the arguments settle between them, whatever the platform."""

    model: Architecture
    arguments: Arguments
    layers: Mapping[Layer, int]
    """How many of each, with those that draft."""
    kv_dtype: str
    kv_origin: str | None
    """The file that set the cache's type, where no argument did."""
    kv_bytes: int
    conv_bytes: int
    state_bytes: int
    is_state_dtype_set: bool
    tensor_parallel: int
    speculative: int
    prefix_caching: bool
    keeps_whole_context: bool
    basis: Interval
    """Its status and sources are those of the config and the arguments that all this rests on."""


def check_modelled(arguments: Arguments, features: Mapping[str, str] = _NOT_MODELLED) -> None:
    for name, feature in features.items():
        if arguments.under(name) and not (name.endswith("parallel_size") and arguments.value(name) == 1):
            raise UnresolvedError(f"{flag(name)} is not modelled ({feature})")


def tensor_parallel(arguments: Arguments) -> int:
    gpus = arguments.count("tensor_parallel_size", most=4096)
    return int(gpus.low) if gpus else 1


def options_of(model: Architecture, arguments: Arguments) -> Options:
    """Raises UnresolvedError."""
    check_modelled(arguments)
    _check_for_its_layers(model, arguments)
    model_bytes = _width("dtype", arguments.value("dtype"), _FLOAT_BYTES, _AUTO_BYTES)
    kv_dtype, kv_origin, kv_basis = _kv_dtype(model, arguments)
    kv_widths = {**_KV_BYTES, **dict.fromkeys(PACKED_BYTES, 1)} if model.is_sparse else _KV_BYTES
    conv_bytes = state_bytes = model_bytes
    state_dtypes = (model.state_dtype, arguments.value("mamba_ssm_cache_dtype"))
    if model.recurrent:
        conv_bytes = state_bytes = _width("state type", arguments.value("mamba_cache_dtype"), _FLOAT_BYTES, model_bytes)
        for dtype in state_dtypes:
            state_bytes = _width("state type", dtype, _FLOAT_BYTES, state_bytes)
    speculative, draft_layers = _speculation(model, arguments)
    has_chunks = any(isinstance(layer, Attention) and layer.chunk for layer in model.layers)
    read = [
        *_SHAPE_THE_CACHE,
        *(_SHAPE_THE_STATE if model.recurrent else ()),
        *(_SHAPE_THE_WINDOW if model.has_local_layers else ()),
    ]
    return Options(
        model,
        arguments,
        Counter([*model.layers, *draft_layers]),
        str(kv_dtype),
        kv_origin,
        _width("KV cache type", kv_dtype, kv_widths, model_bytes),
        conv_bytes,
        state_bytes,
        any(dtype not in (None, "auto") for dtype in state_dtypes),
        tensor_parallel(arguments),
        speculative,
        prefix_caching=arguments.value("enable_prefix_caching") is not False,
        keeps_whole_context=bool(arguments.value("disable_hybrid_kv_cache_manager"))
        or (has_chunks and arguments.value(_CHUNKS_IN_GROUPS) == 0),
        basis=Interval.over([0], model.basis, kv_basis, *map(arguments.as_known_as, read)),
    )


def _check_for_its_layers(model: Architecture, arguments: Arguments) -> None:
    if model.recurrent:
        check_modelled(arguments, _NOT_MODELLED_IN_HYBRIDS)
        if arguments.value("mamba_cache_mode") == "all":
            raise UnresolvedError("--mamba-cache-mode all is not modelled")
    if model.has_local_layers:
        check_modelled(arguments, _NOT_MODELLED_IF_LOCAL)
        if arguments.value("runner") == "pooling" or arguments.value("convert") not in (None, "auto", "none"):
            raise UnresolvedError("a pooling model with sliding-window or chunked layers is not modelled")
    if model.is_latent:
        check_modelled(arguments, _NOT_MODELLED_IF_LATENT)
    for name, value in arguments.under("attention_config").items():
        if name.startswith(_SPARSE_SETTINGS) and value != "auto":
            raise UnresolvedError(f"{word(name.split('.')[1])} in --attention-config is not modelled")
    if len(set(model.layers)) > 1 and str(arguments.value("VLLM_KV_CACHE_LAYOUT")).startswith("B"):
        raise UnresolvedError("a VLLM_KV_CACHE_LAYOUT that packs unlike layers into a block is not modelled")
    is_plain = not (model.recurrent or model.has_local_layers or model.is_latent)
    if not is_plain and arguments.value("model_impl") not in (None, "auto", "vllm"):
        raise UnresolvedError("--model-impl is modelled only for models whose layers all have full attention")


def _kv_dtype(model: Architecture, arguments: Arguments) -> tuple[JsonValue, str | None, Interval]:
    given, asked = arguments.value("kv_cache_dtype"), model.checkpoint_cache
    if given not in (None, "auto"):
        return given, None, Interval.exactly(0)
    if asked is None:
        if str(arguments.value("quantization")).startswith("modelopt") and not model.is_quantised:
            raise UnresolvedError(f"the checkpoint's {QUANT_CONFIG} may set the cache's type, and is not at hand")
        return "auto", None, Interval.exactly(0)
    if asked.dtype is None:
        raise UnresolvedError(
            f"{asked.origin} sets the cache's type in a way that is not modelled: "
            "name the type, with --kv-cache-dtype in a plan or with fit's --kv-dtype"
        )
    return asked.dtype, asked.origin, Interval.exactly(0, sources=(asked.source,))


def _width(of: str, dtype: JsonValue, widths: Mapping[str, int], auto: int) -> int:
    if dtype in (None, "auto"):
        return auto
    if not isinstance(dtype, str) or dtype not in widths:
        raise UnresolvedError(f"the {of} {word(dtype)} is not modelled")
    return widths[dtype]


def _speculation(model: Architecture, arguments: Arguments) -> tuple[int, list[Layer]]:
    """The speculative tokens, and the layers that drafting them adds."""
    if not arguments.under("speculative_config"):
        return 0, []
    method, tokens = arguments.value("speculative_config.method"), arguments.count(_SPECULATIVE_TOKENS, most=4096)
    is_own = isinstance(method, str) and method.endswith("mtp") and not arguments.value("speculative_config.model")
    if not is_own and method not in _WITHOUT_DRAFT_LAYERS:
        raise UnresolvedError(f"the speculative method {word(method)} has a draft model, whose cache is not modelled")
    if tokens is None:
        raise UnresolvedError("the speculative config gives no num_speculative_tokens")
    if model.recurrent and model.recurrent.name not in (GDN, MAMBA2):
        raise UnresolvedError(f"speculation with {model.recurrent.name} layers is not modelled")
    if not is_own:
        return int(tokens.low), []
    if not model.draft_layers:
        raise UnresolvedError(f"the architecture {word(model.model_type)} has no MTP layers here that are modelled")
    if arguments.value("speculative_config.kv_cache_dtype"):
        raise UnresolvedError("draft layers with a cache type of their own are not modelled")
    return int(tokens.low), list(model.draft_layers)
