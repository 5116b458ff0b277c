"""What a sampler is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from collectors.live.servers.server import Server

NOT_READ = "[N/A]"

Say = Callable[[str], None]
"""Takes a one-line statement for the record, which names no host, path or UUID. A repeated one counts once."""


class Unmeasurable(Exception):
    """Its message is a statement of what cannot be measured, and why."""


@dataclass(frozen=True)
class Peaks:
    """The most that was sampled over a stretch of time. None is for what was not measured."""

    samples: int
    ram_gib: float | None
    vram_gib: float | None


@dataclass(frozen=True)
class Sample:
    rows: Sequence[Sequence[str]] = ()
    """The cells that follow the timestamp."""
    held_mib: Mapping[int, int | None] = field(default_factory=dict)
    """The memory in use, by device. The host is one device."""
    watts: Mapping[int, float] = field(default_factory=dict)
    """The power drawn, by device, where it was read."""


class Sampler(Protocol):
    role: str
    columns: Sequence[str]
    hole: Sample
    """What stands in the series for a sample that failed."""

    def sample(self) -> Sample: ...

    def devices(self) -> list[int]:
        """Those that count as the server's. Empty where that cannot be told."""

    def close(self) -> None: ...


class Opener(Protocol):
    """A sampler's class."""

    role: str

    def __call__(self, server: Server, say: Say) -> Sampler:
        """Raises Unmeasurable where there is nothing that it can sample."""


def is_local(server: Server) -> bool:
    """A process that we launched is on this machine even if it has already ended."""
    return server.root_pid() is not None or (server.mode == "launched" and server.container() is None)


def mib_cell(mib: int | None) -> str:
    return NOT_READ if mib is None else f"{mib} MiB"
