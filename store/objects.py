"""Files named by the BLAKE3 of their bytes."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import partial
from io import FileIO
from pathlib import Path
from typing import IO, NamedTuple

from blake3 import blake3

from store import durable, progress

_CHUNK_BYTES = 2**20
_VIEW_BYTES = 2**18
_AHEAD_BYTES = 2**28


class Digests(NamedTuple):
    blake3: str
    sha256: str
    size: int


class _Meter:
    def __init__(self) -> None:
        self._blake3, self._sha256, self.size = blake3(), hashlib.sha256(), 0

    def take(self, chunk: bytes | memoryview) -> bytes | memoryview:
        self._blake3.update(chunk)
        self._sha256.update(chunk)
        self.size += len(chunk)
        progress.advance("bytes", len(chunk))
        return chunk

    def take_rest(self, stream: FileIO) -> None:
        for view in _views(stream):
            self.take(view)

    def digests(self) -> Digests:
        return Digests(self._blake3.hexdigest(), self._sha256.hexdigest(), self.size)


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK_BYTES), b"")


def views_of(path: Path) -> Iterator[memoryview]:
    """A file through one buffer that stays in the processor's cache. Each view holds only until the next."""
    with path.open("rb", buffering=0) as stream:
        yield from _views(stream)


def _views(stream: FileIO) -> Iterator[memoryview]:
    buffer = memoryview(bytearray(_VIEW_BYTES))
    while size := stream.readinto(buffer):
        yield buffer[:size]


class ObjectStore:
    def __init__(self, folder: Path, staging: Path) -> None:
        self._folder = folder
        self._staging = staging

    def path(self, name: str) -> Path:
        return self._folder / name[:2] / name[2:]

    def stage(self, chunks: Iterable[bytes]) -> tuple[Digests, Path]:
        """Copy bytes in, out of sight. The digests are of the copy, so a source that changes meanwhile does no harm."""
        meter = _Meter()
        staged = durable.stage(self._staging, map(meter.take, chunks))
        return meter.digests(), staged

    def stage_file(self, path: Path) -> tuple[Digests, Path]:
        """As `stage`. The copying runs far ahead, so that each stretch is hashed while the disk writes it."""
        meter = _Meter()
        with durable.Draft(self._staging) as draft, draft.path.open("rb", buffering=0) as copy:
            for view in views_of(path):
                draft.write(view)
                if draft.size - meter.size >= _AHEAD_BYTES:
                    with draft.syncing():
                        meter.take_rest(copy)
            with draft.syncing():
                meter.take_rest(copy)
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
