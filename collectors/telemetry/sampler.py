"""What a sampler is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Peaks:
    """The most that was sampled over a stretch of time. None is for what was not measured."""

    samples: int
    ram_gib: float | None
    vram_gib: float | None
