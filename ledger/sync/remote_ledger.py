"""Reading the far copy of a ledger. Every read is bounded, and a name is used only if it fits the layout."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ledger import limits
from ledger.disk.conflicts import GitConflictError, has_marker
from ledger.disk.folder import MARKER, LedgerFolder
from ledger.disk.segment import LINE_BYTES
from ledger.errors import DamageError, InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.trust import ORIGIN_PATTERN
from ledger.events.event import segment_name
from store import durable, locks
from store.remote import Remote

SEGMENT_BYTES = limits.EVENTS_PER_SEGMENT * LINE_BYTES
MOST_LISTED = 500_000

_CHECKPOINT = re.compile(rf"logs/({ORIGIN_PATTERN})/checkpoint")
_RIVAL = re.compile(rf"forks/({ORIGIN_PATTERN})/[0-9]{{1,19}}-[0-9a-f]{{64}}")


class Note(NamedTuple):
    """A checkpoint's bytes, not yet checked."""

    data: bytes
    version: str


class Fetched(NamedTuple):
    path: Path
    version: str


class FarDamageError(DamageError):
    """The fault is in the remote's copy."""


def object_name(ref: ObjectRef) -> str:
    return f"objects/{ref.blake3[:2]}/{ref.blake3[2:]}"


def segment_name_in(origin: str, index: int) -> str:
    return f"logs/{origin}/{segment_name(index)}"


def lines_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from iter(partial(stream.readline, LINE_BYTES), b"")


class FetchedFolder(LedgerFolder):
    """In tmp/, which a redaction may clear at any time. That raises FileNotFoundError, and the transfer starts over."""

    def _read_marker(self) -> tuple[str, str | None]:
        try:
            return super()._read_marker()
        except (DamageError, InputError):
            (self.root / MARKER).stat()
            raise


class RemoteLedger:
    """What is fetched lies under `scratch`."""

    def __init__(self, remote: Remote, scratch: Path) -> None:
        self.remote, self.scratch = remote, scratch

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except FarDamageError:
            raise
        except GitConflictError:
            raise self._in_conflict() from None
        except DamageError as damage:
            raise FarDamageError(f"at {self.remote.url}, {damage}") from None

    def _in_conflict(self) -> FarDamageError:
        return FarDamageError(f"{self.remote.url} has a git conflict: `evidence verify` there gives the way out")

    def marker(self) -> LedgerFolder | None:
        """A folder with only the remote's ledger.json in it, or None where the remote is vacant."""
        others = (each.name for each in self.remote.entries() if not _may_precede_the_marker(each.name))
        occupant, marker = next(others, None), self.read(MARKER, limits.MIB)
        if marker is None:
            if occupant:
                raise InputError(f"{self.remote.url} holds files and is not a ledger, as it has no {MARKER}")
            return None
        durable.write(self.scratch / MARKER, marker.data)
        try:
            with self.blamed():
                stated = FetchedFolder(self.scratch)
        except InputError as error:
            raise InputError(str(error).replace(str(self.scratch.absolute()), self.remote.url)) from None
        if stated.bundle:
            raise InputError(f"{self.remote.url} is a bundle, which is neither pushed to nor pulled from")
        return stated

    def checkpoints(self) -> dict[str, Note]:
        """By origin. A log without one is a push that has not finished."""
        notes = {match[1]: self.read(match[0], limits.CHECKPOINT_BYTES) for match in self._named("logs", _CHECKPOINT)}
        return {origin: note for origin, note in notes.items() if note}

    def rivals(self) -> dict[str, str]:
        """The origin of each, by its name."""
        return {match[0]: match[1] for match in self._named("forks", _RIVAL)}

    def read(self, name: str, most: int) -> Note | None:
        found = self.remote.get(name)
        note = Note(b"".join(self._bounded(name, found.chunks, most)), found.version) if found else None
        if note and has_marker(note.data):
            raise self._in_conflict()
        return note

    def fetch(self, name: str, most: int) -> Fetched | None:
        if not (found := self.remote.get(name)):
            return None
        return Fetched(durable.stage(self.scratch, self._bounded(name, found.chunks, most)), found.version)

    def _bounded(self, name: str, chunks: Iterator[bytes], most: int) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            if (size := size + len(chunk)) > most:
                raise FarDamageError(f"at {self.remote.url}, {name}: it is longer than {most:,} bytes")
            yield chunk

    def _named(self, under: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        names = sorted(each.name for each in islice(self.remote.entries(under), MOST_LISTED + 1))
        if len(names) > MOST_LISTED:
            raise InputError(f"{self.remote.url} has more than the limit of {MOST_LISTED:,} files under {under}/")
        return [match for name in names if (match := pattern.fullmatch(name))]


def _may_precede_the_marker(name: str) -> bool:
    is_a_lock = name.removesuffix(locks.NOTE_ENDING) in ("tmp/lock", "tmp/sync.lock")
    return is_a_lock or name in ("", "tmp") or name.startswith(f"tmp/{durable.STAGED_PREFIX}")
