"""What a model's pin says of the files that an engine reads: their format, their size and their quantization."""

import re

from ledger.events.bodies.pins import ModelFile, SourcePinned
from ledger.plan.engines import engine_named
from ledger.state.run import Observed
from projections.judge.run_view import RunView

_GGUF = r"(?!mmproj).*\.gguf"
# In the order in which vLLM looks for them. Mistral's repositories hold the same weights once more, consolidated.
_WEIGHTS = (
    ("safetensors", r"(?!consolidated|adapter_model).*\.safetensors"),
    ("safetensors", r"consolidated.*\.safetensors"),
    ("pt", r"(?:pytorch_model|model).*\.bin"),
    ("pt", r"(?:consolidated|model).*\.pth?"),
    ("gguf", _GGUF),
)
_ANY_WEIGHTS = re.compile(r".*\.(?:safetensors|bin|pth?|gguf|h5|msgpack|onnx|onnx_data|ot|tflite|nemo)")
_SHARD = re.compile(r"-\d+-of-\d+(?=\.gguf$)")
_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}


def _weights(pin: SourcePinned) -> tuple[str | None, list[ModelFile]]:
    """A repository often holds its weights in several formats, and other copies in folders."""
    for name, pattern in _WEIGHTS:
        if files := [file for file in pin.files if "/" not in file.path and re.fullmatch(pattern, file.path)]:
            return name, files
    return None, []


def weights_format(pin: SourcePinned) -> str | None:
    return _weights(pin)[0]


def weights_bytes(pin: SourcePinned) -> int | None:
    """None for a repository of several GGUF files, of which a server reads one."""
    name, files = _weights(pin)
    is_one_model = (
        name != "gguf" or len({_SHARD.sub("", file.path) for file in pin.files if re.fullmatch(_GGUF, file.path)}) == 1
    )
    return sum(file.size for file in files) if files and is_one_model else None


def download_bytes(pin: SourcePinned) -> int | None:
    """Those weights, and the config, tokenizer and other small files beside them."""
    others = (file.size for file in pin.files if "/" not in file.path and not _ANY_WEIGHTS.fullmatch(file.path))
    return None if (weights := weights_bytes(pin)) is None else weights + sum(others)


def quantization(pin: SourcePinned) -> str | None:
    """A config.json may leave its quantization to another file, so `none` also takes weights of the full size."""
    claims, size = pin.claims, weights_bytes(pin) or 0
    full_size = (claims.parameters or 0) * _BYTES.get(claims.dtype or "", 0)
    return claims.quantization or ("none" if 0 < full_size <= size else None)


def sign_of_no_quantization(view: RunView) -> Observed | None:
    """vLLM's log has the quantization just before the cache's type, and `None` there gives no fact."""
    if not engine_named(view.entry.candidate.engine).has_vllm_internals or view.fact("engine.quantization"):
        return None
    return view.run.observed("log", "engine.kv_cache_dtype")
