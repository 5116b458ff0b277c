"""Carrying out tombstones: removing redacted objects, and cutting redacted bodies out of their lines."""

import errno
import shutil
from collections.abc import Collection, Iterable, Iterator
from itertools import filterfalse
from pathlib import Path

from ledger.disk import job_logs
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.base import ObjectRef
from ledger.events.event import Event, segment_of
from ledger.index.index import Index
from ledger.tlog.merkle import leaf_hash
from ledger.write.incoming import is_in_use
from store import durable

OUTPUT_ENDING = ".out"
"""Of a job's output. If that were removed, the scheduler would make it again, for all to read."""
TICKET_ENDING = ".ticket"
"""Of a file in tmp/ that a queued job needs. It is encrypted, and holds no evidence."""


def without_bodies(lines: Iterable[bytes], ids: Collection[str]) -> Iterator[bytes]:
    for line in lines:
        header, tab, _ = line.partition(b"\t")
        yield header + b"\n" if tab and leaf_hash(header).hex() in ids else line


def sweep(folder: LedgerFolder, index: Index, own: str | None, everywhere: bool = False) -> list[Event]:
    """Call it with the ledger locked. Returns the events whose bodies must wait for their own writer.

    Only a log's writer changes its last file, so that git can merge every other change with what that writer appends.
    """
    found, waiting, cutting = index.state(), list[Event](), list[Event]()
    objects = [path for ref in found.erased_objects if (path := folder.objects.path(ref.blake3)).exists()]
    uncut = [e for target in found.erased_events for e in index.events_starting_with(target) if e.content is not None]
    for event in filter(lambda event: event.is_erasable, uncut):
        is_last = segment_of(event.number) == segment_of(found.scans[event.log].checkpoint.size - 1)
        listing = found.trust.logs[event.log]  # a job's log may never get another commit
        waits = is_last and not (everywhere or event.log == own or listing.closed_by or listing.parent)
        (waiting if waits else cutting).append(event)
    if objects or cutting:
        settle(folder)  # or a power cut could take a dead writer's tombstone, after the bytes have gone
        for path in objects:
            durable.remove(path)
        for event in cutting:
            segment = folder.log(event.log).segment(event.number)
            with segment.open("rb") as lines:
                durable.install(durable.stage(folder.tmp, without_bodies(lines, {event.id})), segment)
        clear_temporary_files(folder)
    return waiting


def settle(folder: LedgerFolder, objects: Iterable[ObjectRef] = ()) -> None:
    """Make last what a writer that died before its sync did to the logs' files, and to these objects."""
    places = {log.folder for log in folder.logs()} | {folder.objects.path(ref.blake3).parent for ref in objects}
    for place in sorted(filter(Path.exists, places)):
        durable.sync_folder(place)


def clear_temporary_files(folder: LedgerFolder) -> None:
    """What a dead writer or an unfinished pull left there may hold the same bytes.

    What a living command is taking in stays. Its commit comes later, and is refused if it brings an erased object.
    """
    for path in filterfalse(is_in_use, folder.tmp.iterdir()):
        if path.is_dir():
            clear(path)
        elif path.suffix == OUTPUT_ENDING and not path.is_symlink():
            durable.truncate(path, 0)
        elif path.name not in ("lock", "sync.lock", job_logs.NOTE) and path.suffix != TICKET_ENDING:
            path.unlink(missing_ok=True)
    durable.sync_folder(folder.tmp)  # even if it was empty: a commit discards files there with no sync


def clear(path: Path) -> None:
    """Remove a folder, if it is there. A transfer may be filling it, and another command may be removing it too."""
    while path.exists():
        try:
            shutil.rmtree(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                raise
