"""Files named by the BLAKE3 of their bytes."""

import hashlib
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from io import BufferedReader
from itertools import chain, cycle
from pathlib import Path
from typing import IO, NamedTuple

from blake3 import blake3

from store import durable, progress

_CHUNK_BYTES = 2**20
_VIEW_BYTES = 2**18
_BLOCK_BYTES = 2**22
_BLOCKS = 4
_LARGE_BYTES = _BLOCKS * _BLOCK_BYTES
_LARGE_AT_ONCE = threading.Semaphore(8)
"""More would outrun any disk, and each has its blocks in memory."""


class Digests(NamedTuple):
    blake3: str
    sha256: str
    size: int


class _Meter:
    def __init__(self) -> None:
        self._blake3, self._sha256, self.size = blake3(), hashlib.sha256(), 0

    def take(self, chunk: bytes | memoryview) -> bytes | memoryview:
        self.take_blake3(chunk)
        self.take_sha256(chunk)
        return chunk

    def take_blake3(self, chunk: bytes | memoryview) -> None:
        self._blake3.update(chunk)
        self.size += len(chunk)
        progress.advance("bytes", len(chunk))

    def take_sha256(self, chunk: bytes | memoryview) -> None:
        self._sha256.update(chunk)

    def digests(self) -> Digests:
        return Digests(self._blake3.hexdigest(), self._sha256.hexdigest(), self.size)


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK_BYTES), b"")


def views_of(path: Path) -> Iterator[memoryview]:
    """A file through one buffer that stays in the processor's cache. Each view holds only until the next."""
    buffer = memoryview(bytearray(_VIEW_BYTES))
    with path.open("rb", buffering=0) as stream:
        while size := stream.readinto(buffer):
            yield buffer[:size]


def _fan_out(stream: BufferedReader, takers: Sequence[Callable[[memoryview], None]]) -> None:
    """Each taker has a thread, and is given the same blocks in order. None is read over until all are done with it."""
    import mmap
    from concurrent.futures import Future, ThreadPoolExecutor

    memory = mmap.mmap(-1, _BLOCKS * _BLOCK_BYTES, mmap.MAP_PRIVATE)
    if sys.platform == "linux":
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)  # the disk is then handed a block in one piece
    pending = deque[list[Future[None]]]()
    with ExitStack() as stack:
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in takers]
        for start in cycle(range(0, len(memory), _BLOCK_BYTES)):
            for taking in pending.popleft() if len(pending) == _BLOCKS else ():
                taking.result()
            block = memoryview(memory)[start : start + _BLOCK_BYTES]
            if not (size := stream.readinto(block)):
                break
            pending.append([thread.submit(take, block[:size]) for thread, take in zip(threads, takers, strict=True)])
    for taking in chain(*pending):
        taking.result()


class ObjectStore:
    def __init__(self, folder: Path, staging: Path) -> None:
        self._folder = folder
        self._staging = staging

    def path(self, name: str) -> Path:
        return self._folder / name[:2] / name[2:]

    def stage(self, chunks: Iterable[bytes | memoryview]) -> tuple[Digests, Path]:
        """Copy bytes in, out of sight. What is hashed is what is written, so a source may change meanwhile."""
        meter = _Meter()
        staged = durable.stage(self._staging, map(meter.take, chunks))
        return meter.digests(), staged

    def stage_file(self, path: Path) -> tuple[Digests, Path]:
        """As `stage`, and quicker for a large file."""
        if path.stat().st_size < _LARGE_BYTES:
            return self.stage(views_of(path))
        meter = _Meter()
        with _LARGE_AT_ONCE, path.open("rb") as stream, durable.Draft(self._staging) as draft:
            _fan_out(stream, [meter.take_sha256, meter.take_blake3, draft.write_past_cache])
        return meter.digests(), draft.path

    def measure(self, name: str) -> Digests | None:
        """What the stored bytes hash to now, or None if there are none."""
        if not self.path(name).is_file():
            return None
        meter = _Meter()
        for view in views_of(self.path(name)):
            meter.take(view)
        return meter.digests()

    def starting_with(self, prefix: str) -> list[str]:
        """The names of the stored objects that begin with these hex digits."""
        return sorted(path.parent.name + path.name for path in self._folder.glob(f"{prefix[:2]}*/{prefix[2:]}*"))
