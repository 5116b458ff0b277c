"""The kinds of layer that keep something in the cache. Sizes are of the whole layer, before GPUs share it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Attention:
    """Keys and values for each KV head: of the whole context, of a sliding window, or of the current chunk."""

    kv_heads: int
    head_dim: int
    window: int | None = None
    chunk: int | None = None

    @property
    def is_local(self) -> bool:
        return bool(self.window or self.chunk)

    @property
    def name(self) -> str:
        return "sliding-window" if self.window else "chunked" if self.chunk else "full-attention"


@dataclass(frozen=True)
class Latent:
    """Multi-head latent attention: one vector for each token, of which every GPU has a copy."""

    width: int
    name = "MLA"


@dataclass(frozen=True)
class Indexer:
    """The keys by which a sparse MLA layer picks the tokens to attend to."""

    head_dim: int
    name = "indexer"


@dataclass(frozen=True)
class Recurrent:
    """A state of one size whatever the context: a convolution's last inputs, and some numbers for each head."""

    name: str
    kernel: int
    channels: int
    heads: int = 0
    head_state: int = 0
    groups: int = 0
    group_channels: int = 0
    """Mamba2 convolves these too, for each group."""


Layer = Attention | Latent | Indexer | Recurrent

GDN, MAMBA2, MAMBA, CONVOLUTION = "GDN", "Mamba2", "Mamba", "convolution"
