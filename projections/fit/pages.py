"""What one layer takes of one GPU's cache, in bytes."""

from dataclasses import dataclass

from projections.fit.intervals import UnresolvedError
from projections.fit.model.layers import Attention, Indexer, Latent, Recurrent

_INDEXER_SCALE_BYTES, _INDEXER_SCALED_KEYS = 4, 128


@dataclass(frozen=True)
class Sizing:
    """All that the allocator needs to know besides the layers: the arguments, with what the platform adds to them."""

    block_size: int
    window_block: int
    """A sliding-window layer picks its own block size, which may be a smaller one."""
    kv_bytes: int
    packed_bytes: int | None
    """Of one token in an MLA layer, where the format is one with scales of its own."""
    conv_bytes: int
    state_bytes: int
    states: int
    """How many of each recurrent layer's states one request holds."""
    in_flight: int
    """The tokens that are scheduled at once. A local layer holds them as well as its window or chunk."""
    tensor_parallel: int
    speculative: int
    keeps_whole_context: bool
    """Whether local layers that lie among full ones are given room for every token."""


def token_bytes(layer: Attention | Latent | Indexer, sizing: Sizing) -> int:
    if isinstance(layer, Attention):
        return 2 * heads_per_gpu(layer, sizing.tensor_parallel) * layer.head_dim * sizing.kv_bytes
    if isinstance(layer, Latent):
        return sizing.packed_bytes or layer.width * sizing.kv_bytes
    return layer.head_dim + layer.head_dim // _INDEXER_SCALED_KEYS * _INDEXER_SCALE_BYTES


def heads_per_gpu(layer: Attention, gpus: int) -> int:
    """With more GPUs than KV heads, each holds a copy of one."""
    if max(layer.kv_heads, gpus) % min(layer.kv_heads, gpus):
        raise UnresolvedError(f"vLLM cannot share {layer.kv_heads} KV heads among {gpus} GPUs")
    return max(1, layer.kv_heads // gpus)


def state_bytes(layer: Recurrent, sizing: Sizing) -> int:
    gpus = sizing.tensor_parallel
    groups = gpus if layer.groups == 1 else layer.groups  # a single group is copied to each GPU
    if layer.channels % gpus or layer.heads % gpus or groups % gpus:
        raise UnresolvedError(f"vLLM cannot share the heads and groups of a {layer.name} layer among {gpus} GPUs")
    convolution = (layer.kernel - 1 + sizing.speculative) * (layer.channels + groups * layer.group_channels)
    return (convolution * sizing.conv_bytes + layer.heads * layer.head_state * sizing.state_bytes) // gpus
