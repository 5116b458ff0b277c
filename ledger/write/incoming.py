"""Objects on their way into a ledger. Reading them may take any time, so it needs no lock."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ledger.events.bodies.base import ObjectRef
from store import durable, locks
from store.objects import Digests, ObjectStore

_CLAIM = "lock"


class Incoming:
    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        self.staged: dict[ObjectRef, Path] = {}

    def store(self, chunks: Iterable[bytes]) -> ObjectRef:
        """Take in an object. It is kept only if an event of the commit refers to it."""
        return self._keep(*self._objects.stage(chunks))

    def store_file(self, path: Path) -> ObjectRef:
        return self._keep(*self._objects.stage_file(path))

    def open(self, ref: ObjectRef) -> BinaryIO:
        """Read back an object that `store` took in."""
        return self.staged[ref].open("rb")

    def _keep(self, digests: Digests, staged: Path) -> ObjectRef:
        ref = ObjectRef(**digests._asdict())
        if self.staged.setdefault(ref, staged) != staged:
            durable.discard(staged)
        return ref


@contextmanager
def own_folder(tmp: Path) -> Iterator[Path]:
    """One that no other writer clears away while this process lives. Enter it with the ledger locked."""
    folder = tmp / f"{durable.INCOMING_PREFIX}{os.urandom(8).hex()}"
    folder.mkdir()
    try:
        with locks.Claim(folder / _CLAIM):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def is_in_use(entry: Path) -> bool:
    """Whether this entry of tmp/ is a living command's: the folder of its objects, or its note on a lock."""
    try:
        if entry.name.startswith(durable.INCOMING_PREFIX):
            return locks.is_locked(entry / _CLAIM)
        return entry.suffix == locks.NOTE_ENDING and locks.is_locked(entry)
    except (FileNotFoundError, NotADirectoryError):
        return False


def discard_leftovers(tmp: Path) -> None:
    """What this commit staged and did not keep, and what dead commands staged. Call it with the ledger locked."""
    durable.discard_staged(tmp)
    for name in os.listdir(tmp):  # noqa: PTH208
        with suppress(OSError):  # it is another user's
            if name.startswith(durable.INCOMING_PREFIX) and not is_in_use(tmp / name):
                shutil.rmtree(tmp / name, ignore_errors=True)
