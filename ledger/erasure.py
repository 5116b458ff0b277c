"""Carrying out tombstones: removing redacted objects, and cutting redacted bodies out of their lines."""

import shutil
from collections.abc import Collection, Iterable, Iterator

from ledger.event import Event, segment_of
from ledger.folder import LedgerFolder
from ledger.index import Index
from ledger.merkle import leaf_hash
from store import durable


def without_bodies(lines: Iterable[bytes], ids: Collection[str]) -> Iterator[bytes]:
    for line in lines:
        header, tab, _ = line.partition(b"\t")
        yield header + b"\n" if tab and leaf_hash(header).hex() in ids else line


def sweep(folder: LedgerFolder, index: Index, own: str | None, everywhere: bool = False) -> list[Event]:
    """Call it with the ledger locked. Returns the events whose bodies must wait for their own writer.

    Only a log's writer changes its last file, so that git can merge every other change with what that writer appends.
    """
    found, erased, waiting = index.survey(), False, []
    for ref in found.erased_objects:
        if (path := folder.objects.path(ref.blake3)).exists():
            durable.remove(path)
            erased = True
    uncut = [e for target in found.erased_events for e in index.events_starting_with(target) if e.content is not None]
    for event in filter(lambda event: event.is_erasable, uncut):
        is_last = segment_of(event.number) == segment_of(found.heads[event.log].size - 1)
        if is_last and not everywhere and event.log != own and not found.trust.logs[event.log].closed_by:
            waiting.append(event)
            continue
        segment = folder.log(event.log).segment(event.number)
        with segment.open("rb") as lines:
            durable.install(durable.stage(folder.tmp, without_bodies(lines, {event.id})), segment)
        erased = True
    if erased:
        clear_temporary_files(folder)
    return waiting


def clear_temporary_files(folder: LedgerFolder) -> None:
    """What a dead writer or an unfinished pull left there may hold the same bytes."""
    for path in folder.tmp.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name not in ("lock", "sync.lock"):
            durable.remove(path)
