"""Telling whom a command waits for. Only one that has to wait loads this."""

import fcntl
import logging
import os
import pwd
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

_QUIET_S = 0.5
_NOTE_BYTES = 1024


@contextmanager
def told(lock: Path, note: Path) -> Iterator[None]:
    """While the block waits, each holder that keeps the lock for long is named once."""
    is_over = threading.Event()

    def tell() -> None:
        said, seen = None, holder_of(lock, note)
        while not is_over.wait(_QUIET_S):
            before, seen = seen, holder_of(lock, note)
            if said != seen == before:
                said = seen
                logging.getLogger("evidence_ledger").warning("note: waiting for %s, which %s", lock, said)

    teller = threading.Thread(target=tell, daemon=True)
    teller.start()
    try:
        yield
    finally:
        is_over.set()
        teller.join(_QUIET_S)  # no longer, for the lock is now ours, and standard error may be a slow pipe


def holder_of(lock: Path, note: Path) -> str:
    """The first release leaves no note, and nor does another program."""
    words = _by_its_note(note) or _by_the_kernel(lock) or "another process holds: it left no note of who it is"
    return "".join(each if each.isprintable() else "?" for each in words)


def _by_its_note(note: Path) -> str | None:
    with suppress(OSError), os.fdopen(os.open(note, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        text, status = os.read(file.fileno(), _NOTE_BYTES).decode(errors="replace"), os.fstat(file.fileno())
        try:
            if text.endswith("\n"):  # it is written under its own lock, so asking now keeps no one from taking that
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            since = datetime.fromtimestamp(status.st_mtime, UTC)
            return f"{_user(status.st_uid)}'s {text[:-1]} has held since {since:%Y-%m-%d %H:%M:%S} UTC"
    return None


def _by_the_kernel(lock: Path) -> str | None:
    """Linux lists the locks that are taken on this machine, though not since when."""
    with suppress(OSError):
        status = lock.stat()
        file = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}"
        if held := re.search(rf"^\d+: FLOCK +\w+ +\w+ +(\d+) {file} ", Path("/proc/locks").read_text(), re.MULTILINE):
            process = Path("/proc", held[1])
            name = (process / "comm").read_text(errors="replace").strip()
            return f"{_user(process.stat().st_uid)}'s `{name}` (process {held[1]} on {os.uname().nodename}) holds"
    return None


def _user(number: int) -> str:
    try:
        return pwd.getpwuid(number).pw_name
    except KeyError:
        return f"user {number}"
