"""The part of tmp/ that a push or a pull works in. Only one runs in a ledger at a time; writers go on meanwhile."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ledger.errors import InputError
from ledger.sync.remote_ledger import RemoteLedger
from ledger.write.erasure import clear
from store import durable, locks
from store.remote import Remote

LOCK = "tmp/sync.lock"


@contextmanager
def staged(root: Path, remote: Remote, only_reading: bool = False) -> Iterator[RemoteLedger]:
    """Someone who is `only_reading`, and may not write there, gets a private temporary folder, which needs no lock."""
    if remote.folder and remote.folder.is_relative_to(root.resolve()):
        raise InputError(f"{remote.url} is this ledger, or lies inside it: give another folder")
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.Lock(root / LOCK))
        except OSError as error:
            if not (only_reading and is_read_only(error)):
                raise
            place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evidence-")))
        else:
            place = root / "tmp"
            durable.sync_folder(place)  # the lock's file marks what a power cut leaves here as ours
        stack.callback(clear, place / "sync")
        yield RemoteLedger(remote, place / "sync")


def is_read_only(error: OSError) -> bool:
    return isinstance(error, PermissionError) or error.errno == errno.EROFS


def checkpoints_in(root: Path) -> dict[Path, bytes]:
    """They differ after any commit."""
    return {checkpoint: checkpoint.read_bytes() for checkpoint in root.glob("logs/*/checkpoint")}
