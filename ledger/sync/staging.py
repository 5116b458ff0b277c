"""The part of tmp/ that a push or a pull works in. Only one runs in a ledger at a time; writers go on meanwhile."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ledger.errors import InputError
from ledger.sync.remote_ledger import RemoteLedger
from store import durable, locks
from store.remote import Remote

LOCK = "tmp/sync.lock"


@contextmanager
def staged(root: Path, remote: Remote) -> Iterator[RemoteLedger]:
    if remote.folder and remote.folder.is_relative_to(root.resolve()):
        raise InputError(f"{remote.url} is this ledger, or lies inside it: give another folder")
    far = RemoteLedger(remote, root / "tmp" / "sync")
    with locks.Lock(root / LOCK):
        durable.sync_folder(root / "tmp")  # the lock's file marks what a power cut leaves here as ours
        try:
            yield far
        finally:
            clear(far.scratch)


def clear(path: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(path)
