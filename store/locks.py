"""Locks on files. The system gives one up however its holder dies, so none is ever stale.

Whoever takes a `Lock` leaves a note beside it, and locks the note too. A note that nobody holds is a dead command's,
and is never believed. Every commit runs this, so its path goes through neither pathlib nor contextlib.
"""

import errno
import os
import sys
from io import FileIO
from pathlib import Path

from store import durable

if sys.platform != "win32":
    import fcntl

NOTE_ENDING = ".holder"

command = "python" if sys.argv[0] in ("", "-", "-c") else Path(sys.argv[0]).name
"""What this process is called in its notes. Never with its arguments, which may hold a credential."""


class Claim:
    """Its block holds an exclusive lock that others only ask about, with `is_locked`."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        if sys.platform == "win32":
            raise OSError(errno.ENOTSUP, "writing needs Linux, WSL or macOS", str(self._path))
        self._descriptor = durable.create(self._path, os.O_RDWR, 0o600)
        try:
            self._take()
        except BaseException:
            os.close(self._descriptor)
            raise

    def __exit__(self, *ending: object) -> None:
        os.close(self._descriptor)

    def _take(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)


class Lock(Claim):
    """Its block waits for an exclusive lock, and says for whom if that takes long."""

    _note: FileIO | None = None

    def __exit__(self, *ending: object) -> None:
        try:
            if self._note is not None:
                with self._note:
                    os.unlink(self._note.name)  # noqa: PTH108
        except OSError:  # the next holder replaces it
            pass
        finally:
            super().__exit__()

    def _take(self) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            from store.lock_holders import told

            with told(self._path, Path(f"{self._path}{NOTE_ENDING}")):
                super()._take()
        try:
            self._note = _new_file(f"{self._path}{NOTE_ENDING}")
            fcntl.flock(self._note, fcntl.LOCK_EX)
            self._note.write(os.fsencode(f"`{command}` (process {os.getpid()} on {os.uname().nodename})\n"))
        except OSError:  # a full disk must not keep out the command that would make room
            pass


def is_locked(path: Path) -> bool:
    """Whether a lock on this file is held. It neither waits nor makes the file."""
    with path.open("rb") as file:
        try:
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _new_file(name: str) -> FileIO:
    """Never the one that was there, which may be a link, or a dead command's note that someone is reading."""
    try:
        return FileIO(name, "x")
    except FileExistsError:
        os.unlink(name)  # noqa: PTH108
        return FileIO(name, "x")
