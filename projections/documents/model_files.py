"""What a model's pin says of the files that an engine reads: their format, their size and their quantization."""

import re

from ledger.events.bodies.pins import ModelFile, SourcePinned
from ledger.plan.engines import engine_named
from ledger.plan.plan import Candidate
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


class Checkpoint:
    """A repository often holds its weights in several formats, and other copies in folders. A server reads one."""

    def __init__(self, pin: SourcePinned, candidate: Candidate) -> None:
        self._pin, self._top = pin, [file for file in pin.files if "/" not in file.path]
        reads_gguf = candidate.engine == "llama.cpp" or candidate.model.endswith(".gguf")
        kinds = [(name, pattern) for name, pattern in _WEIGHTS if name == "gguf" or not reads_gguf]
        found = ((name, [file for file in self._top if re.fullmatch(pattern, file.path)]) for name, pattern in kinds)
        first = next((each for each in found if each[1]), None)
        self.format: str | None = first[0] if first else None
        self._weights: list[ModelFile] = first[1] if first else []

    @property
    def weights_bytes(self) -> int | None:
        """None for a repository of several GGUF models."""
        models = {_SHARD.sub("", file.path) for file in self._pin.files if re.fullmatch(_GGUF, file.path)}
        is_one = self.format != "gguf" or len(models) == 1
        return sum(file.size for file in self._weights) if self._weights and is_one else None

    @property
    def download_bytes(self) -> int | None:
        """Those weights, and the config, tokenizer and other small files beside them."""
        others = (file.size for file in self._top if not _ANY_WEIGHTS.fullmatch(file.path))
        return None if self.weights_bytes is None else self.weights_bytes + sum(others)

    @property
    def dtype(self) -> str | None:
        """A config.json beside a GGUF file is that of the model which it was made from."""
        return None if self.format == "gguf" else self._pin.claims.dtype

    @property
    def quantization(self) -> str | None:
        """A config.json may leave its quantization to another file, so `none` also takes weights of the full size."""
        full_size = (self._pin.claims.parameters or 0) * _BYTES.get(self.dtype or "", 0)
        claimed = None if self.format == "gguf" else self._pin.claims.quantization
        return claimed or ("none" if 0 < full_size <= (self.weights_bytes or 0) else None)


def sign_of_no_quantization(view: RunView) -> Observed | None:
    """vLLM's log has the quantization just before the cache's type, and `None` there gives no fact and no note."""
    if not engine_named(view.entry.candidate.engine).has_vllm_internals or view.fact("engine.quantization"):
        return None
    sign = view.run.observed("log", "engine.kv_cache_dtype")
    is_lost = sign and any(note.startswith("engine.quantization is left out") for note in sign.evidence.body.notes)
    return None if is_lost else sign
