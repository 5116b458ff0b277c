"""vLLM's cache arithmetic for one GPU, in whole numbers. Checked against 0.29.0 and 0.32.0.

The sources are v1/core/kv_cache_utils.py, v1/kv_cache_interface.py, platforms/interface.py and mamba/mamba_utils.py.
"""

from dataclasses import dataclass
from typing import Self

from projections.fit.architecture import Architecture, Recurrent
from projections.fit.intervals import UnresolvedError

VERSIONS = ("0.29.0", "0.32.0")
GPU_BLOCK, CPU_BLOCK = 16, 128
DEFAULT_BLOCKS = (GPU_BLOCK, 32, 64, CPU_BLOCK)
"""What one attention backend or another takes when it is given no block size."""


@dataclass(frozen=True)
class CacheOptions:
    kv_bytes: int
    conv_bytes: int = 2
    state_bytes: int = 2
    tensor_parallel: int = 1
    speculative: int = 0
    draft_layers: int = 0
    prefix_caching: bool = False


@dataclass(frozen=True)
class Layout:
    """One pool of blocks serves every group of layers. A block holds one page for each layer of a group."""

    token_bytes: int
    """Of one attention layer."""
    state_bytes: int
    """Of one recurrent layer."""
    block_tokens: int
    group_layers: int
    attention_groups: int
    state_blocks: int
    """What one request's recurrent state takes, whatever its length."""

    @classmethod
    def of(cls, model: Architecture, options: CacheOptions, block_size: int) -> Self:
        token_bytes = 2 * heads_per_gpu(model, options.tensor_parallel) * model.head_dim * options.kv_bytes
        attention_layers = model.attention_layers + options.draft_layers
        if model.recurrent is None:
            return cls(token_bytes, 0, block_size, attention_layers, 1, 0)
        state_bytes = _state_bytes(model.recurrent, options)
        fewer, more = sorted((attention_layers, model.recurrent.layers))
        group = more if more < 1.5 * fewer else fewer
        states = 1 + options.prefix_caching + options.speculative
        return cls(
            token_bytes,
            state_bytes,
            block_tokens=block_size * _ceil(state_bytes, block_size * token_bytes),
            group_layers=group,
            attention_groups=_ceil(attention_layers, group),
            state_blocks=_ceil(model.recurrent.layers, group) * states,
        )

    @property
    def block_bytes(self) -> int:
        return self.group_layers * self.block_tokens * self.token_bytes

    def request_blocks(self, context: int) -> int:
        return self.attention_groups * _ceil(context, self.block_tokens) + self.state_blocks

    def demand(self, context: int) -> int:
        return self.request_blocks(context) * self.block_bytes

    def need(self, context: int) -> int:
        """To start, the pool must also hold the null block, which no request may use."""
        return self.demand(context) + self.block_bytes

    def pool_blocks(self, cache_bytes: float) -> int:
        return max(0, int(cache_bytes) // self.block_bytes)

    def tokens(self, cache_bytes: float, context: int) -> int:
        """As the engine reports it: a float division, then truncation."""
        return int(self.pool_blocks(cache_bytes) / self.request_blocks(context) * context)

    def longest_context(self, cache_bytes: float) -> int:
        spare = self.pool_blocks(cache_bytes) - 1 - self.state_blocks
        return max(0, spare) // self.attention_groups * self.block_tokens


def heads_per_gpu(model: Architecture, gpus: int) -> int:
    """With more GPUs than KV heads, each holds a copy of one."""
    if max(model.kv_heads, gpus) % min(model.kv_heads, gpus):
        raise UnresolvedError(f"vLLM cannot share {model.kv_heads} KV heads among {gpus} GPUs")
    return max(1, model.kv_heads // gpus)


def _state_bytes(layer: Recurrent, options: CacheOptions) -> int:
    gpus, channels = options.tensor_parallel, 2 * layer.key_heads * layer.key_dim + layer.value_heads * layer.value_dim
    if channels % gpus or layer.value_heads % gpus:
        raise UnresolvedError(f"vLLM cannot share the {layer.value_heads} heads of a GDN layer among {gpus} GPUs")
    convolution = (layer.kernel - 1 + options.speculative) * channels * options.conv_bytes
    return (convolution + layer.value_heads * layer.value_dim * layer.key_dim * options.state_bytes) // gpus


def _ceil(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
