"""Storing files as they are, with no facts read from them, and getting them back."""

import os
from collections.abc import Sequence
from pathlib import Path

from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.files import ObjectStored
from ledger.index.index import open_index
from ledger.write.writer import Writer
from store.cores import in_threads


def name_of(path: Path) -> str:
    """What an event keeps of a path: its last part alone, which tells nothing of the machine."""
    return os.fsencode(path.name).decode(errors="replace")


def stored_path(folder: LedgerFolder, home: Home, text: str) -> Path:
    """Of an object that hashes to its name. A merge can bring back one that was redacted, which is not given out."""
    ref = folder.object_named(text)
    with open_index(folder, home) as index:
        if ref in index.state().erased_objects:
            raise InputError(f"{ref} was redacted; `evidence redact` erases it again")
    return folder.objects.path(ref.blake3)


def put(writer: Writer, paths: Sequence[Path]) -> list[ObjectRef]:
    with writer.incoming() as incoming:
        refs = in_threads(incoming.store_file, paths)
        with writer.commit(incoming) as commit:
            for path, ref in zip(paths, refs, strict=True):
                commit.add(ObjectStored(file=File(name=name_of(path), object=ref)))
    return refs
