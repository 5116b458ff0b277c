"""Erasing what no index knows of: bodies in logs that are not listed, and whatever lies past a checkpoint."""

from collections.abc import Collection
from itertools import islice
from pathlib import Path

from ledger.disk.folder import LedgerFolder
from ledger.write.erasure import without_bodies
from store import durable


def cut(folder: LedgerFolder, segment: Path, ids: Collection[str], keep: int | None) -> None:
    """Leaves the first `keep` lines, or all, without these events' bodies. Call it with the ledger locked."""
    if keep == 0:
        durable.remove(segment)
        return
    with segment.open("rb") as lines:
        durable.install(durable.stage(folder.tmp, without_bodies(islice(lines, keep), ids)), segment)
