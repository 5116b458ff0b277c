"""Naming the servers and programs that outlived the `evidence` which started them.

A live run holds a lock on its record. The system lets go of a lock however its holder dies, and, unlike a process id,
never hands it to a stranger. The record is written before the launch and is enough to find the server by.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.disk.locks import Claim, is_locked
from ledger.disk.os_errors import storage_error

if TYPE_CHECKING:
    from collectors.live.servers.server import Server

RUNNING = "running"
RECORD = "launch.json"
LOG = "server.log"
PRIVATE_FOLDER = 0o700


@contextmanager
def watching(home_path: Path, run: str, server: "Server") -> Iterator[Path]:
    """Yields the path of the server's raw log, which is private because its credentials are not masked yet.

    Start and stop the server inside. The folder goes on exit, unless something of the server is still there.
    """
    folder = home_path / RUNNING / run
    trace = {**server.trace(), "machine": os.uname().nodename}
    with ExitStack() as held:
        try:
            home_path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            folder.mkdir(PRIVATE_FOLDER, parents=True)
            (folder / LOG).touch()
            held.enter_context(Claim(folder / RECORD))
            (folder / RECORD).write_text(json.dumps(trace))
        except OSError as error:
            raise storage_error(error) from None
        try:
            yield folder / LOG
        finally:
            _clear_if_gone(folder, trace)


def orphans(home_path: Path) -> list[str]:
    """One line for each server or program that a dead `evidence` left on this machine. Nothing is stopped."""
    lines = []
    for folder in sorted(home_path.glob(f"{RUNNING}/*")):
        if trace := _abandoned(folder):
            lines += [f"run {folder.name} {left}" for left in _clear_if_gone(folder, trace)]
    return lines


def live_runs(home_path: Path) -> set[str]:
    """The ids of the runs whose `evidence` is alive."""
    alive = set()
    for record in home_path.glob(f"{RUNNING}/*/{RECORD}"):
        with suppress(OSError):
            if is_locked(record):
                alive.add(record.parent.name)
    return alive


def _abandoned(folder: Path) -> dict[str, str] | None:
    """None for a run that is live, is only now writing its record, or is on another machine that shares this home."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        trace: dict[str, str] = json.loads((folder / RECORD).read_text())  # first, for it is written under the lock
        if not is_locked(folder / RECORD) and trace["machine"] == os.uname().nodename:
            return trace
    return None


def _clear_if_gone(folder: Path, trace: dict[str, str]) -> list[str]:
    """Returns what is left, if anything is."""
    from collectors.live.servers.orphan_lookup import remains

    left = remains(trace, folder / LOG)
    if not left:
        shutil.rmtree(folder, ignore_errors=True)
    return left
