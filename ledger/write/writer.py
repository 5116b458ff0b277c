"""Appending to a log: the locks, and the order of a commit's writes."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.disk.last_signed import LastSigned, note_ledger
from ledger.disk.log import Log
from ledger.errors import InputError, UncertainError
from ledger.events.bodies.base import Role
from ledger.events.bodies.trust import OwnerAccepted
from ledger.index.index import open_index
from ledger.state.ledger_state import LedgerState
from ledger.state.trust import ONE_RUN_ONLY
from ledger.tlog.note import Checkpoint, VerifierKey
from ledger.write.commit import Commit
from ledger.write.creation import NewLog
from ledger.write.erasure import sweep
from ledger.write.git_files import update_git_files
from ledger.write.incoming import Incoming, discard_leftovers, own_folder
from ledger.write.seats import Seat, Seats
from ledger.write.verified_tail import VerifiedTail, verified_tail
from ledger.write.vouching import listed_heads, vouch_for_jobs
from store import durable, locks
from store.objects import ObjectStore, chunks_of


class Writer:
    def __init__(self, folder: LedgerFolder, home: Home, *, recovering: bool = False) -> None:
        if folder.bundle:
            raise InputError(f"{folder.path} is a bundle, which cannot be written to")
        self.folder = folder
        self.home = home
        self._seats = Seats(folder, home, recovering)
        self._tail: VerifiedTail | None = None
        self._lock = folder.tmp / "lock"
        self._seats.choose(self._state())

    def require(self, role: Role, action: str) -> None:
        """Refuse early what a commit would refuse later."""
        with self.commit() as commit:
            commit.require(role, action)

    @contextmanager
    def signing(self) -> Iterator[tuple[VerifierKey, Ed25519PrivateKey]]:
        """The key, for a statement about the ledger. An old copy is refused, as for a commit."""
        with self.commit():
            seat = self._seats.choose(self._state())
            if seat.is_for_one_run:
                raise InputError(f"cannot sign with this key: {ONE_RUN_ONLY}")
            yield seat.listed_key, seat.private

    def locked(self) -> AbstractContextManager[None]:
        return locks.Lock(self._lock)

    @contextmanager
    def incoming(self) -> Iterator[Incoming]:
        """For a user's files, which may be slow pipes. Other writers go on until they are given to `commit`."""
        with ExitStack() as stack:
            with self.locked():
                discard_leftovers(self.folder.tmp)
                place = stack.enter_context(own_folder(self.folder.tmp))
            yield Incoming(ObjectStore(self.folder.root / "objects", place))

    @contextmanager
    def commit(self, incoming: Incoming | None = None) -> Iterator[Commit]:
        """What the block adds is durable and signed when it ends. If it raises, the ledger stays as it was.

        No other writer acts during the block, so what it reads from the ledger still holds when it commits.
        """
        with self.locked():
            found = self._state()
            seat = self._seats.choose(found)
            with locks.Lock(seat.lock):
                own = self._tail if self._tail and self._tail.still_holds(seat.log) else None
                start = own or seat.unopened or verified_tail(seat.log, seat.key, self.home)
                commit = Commit(seat.log.origin, seat.role, start.frontier, start.boundary, self.folder.objects)
                if incoming:
                    commit.staged |= incoming.staged
                if found and seat.role == "owner" and found.trust.logs[seat.log.origin].must_accept:
                    commit.add(OwnerAccepted(logs=listed_heads(found)))
                    vouch_for_jobs(commit, found)
                try:
                    yield commit
                    self._refuse_redacted(commit, found)
                    if found and seat.is_for_one_run:
                        commit.require_suited(found.trust)
                    if commit.lines:
                        self._tail = None
                        tail = self._open(seat, start) if isinstance(start, NewLog) else start
                        # Past our own last commit, only a segment that is yet to begin can hold anything.
                        if not own or max(commit.lines) >= tail.frontier.size:
                            self._set_aside(seat.log, tail.frontier.size, tail.end)
                        if seat.key != self.folder.founder and seat.key == seat.listed_key:
                            note_ledger(self.home, seat.key, self.folder.id)
                        self._tail = self._write(seat, tail, commit)
                        if not own:
                            update_git_files(self.folder.root)
                finally:
                    if commit.staged or not own or not self._tail:
                        discard_leftovers(self.folder.tmp)
            if commit.lines and found and found.tombstones:
                with suppress(OSError), open_index(self.folder, self.home) as index:  # else it is left for the next one
                    sweep(self.folder, index, seat.log.origin)

    def _state(self) -> LedgerState | None:
        """A lone writer needs no index to append."""
        return None if self._seats.is_lone() else self._read_state()

    def _read_state(self) -> LedgerState:
        with open_index(self.folder, self.home) as index:
            return index.state()

    def _open(self, seat: Seat, new: NewLog) -> VerifiedTail:
        """Only once there is something to write, so that a job that only asks leaves no log behind."""
        self._seats.remember(seat)
        new.install(self.folder, self.home)
        return verified_tail(seat.log, seat.key, self.home)

    def _refuse_redacted(self, commit: Commit, found: LedgerState | None) -> None:
        """Only an object that is not there can be one that was erased."""
        if new := [ref for ref in commit.referenced if not self.folder.objects.path(ref.blake3).exists()]:
            for ref in (found or self._read_state()).erased_objects.intersection(new):
                raise InputError(f"{ref} was redacted from this ledger, and cannot be stored in it again")

    def _write(self, seat: Seat, tail: VerifiedTail, commit: Commit) -> VerifiedTail:
        log = seat.log
        recorded = tail.recorded or LastSigned.create(self.home, tail.checkpoint, tail.boundary)
        made: list[Path] = []
        staged = None
        try:
            self._install_objects(commit, made)
            for segment, lines in commit.lines.items():
                durable.append(log.segment(segment), b"".join(lines))
            checkpoint = Checkpoint.sign(seat.key, commit.frontier.size, commit.frontier.root(), seat.private)
            stamp = log.stamp(checkpoint.size - 1)
            staged = durable.stage(self.folder.tmp, [checkpoint.note])
            durable.install(staged, log.checkpoint_path)
            recorded = recorded.advance(checkpoint, commit.boundary)
        except BaseException as error:
            if staged is None or staged.exists():
                _take_back(log, tail, made)
            elif isinstance(error, OSError):
                failure = f"the disk failed at the end of a commit ({error.strerror})"
                raise UncertainError(f"{failure}: `evidence log` shows whether it was kept") from error
            raise
        return VerifiedTail(checkpoint, commit.frontier, commit.boundary, stamp.size, recorded, stamp)

    def _install_objects(self, commit: Commit, made: list[Path]) -> None:
        """Adds to `made` each folder and file that is new, before it is made."""
        for ref, staged in commit.referenced.items():
            target = self.folder.objects.path(ref.blake3)
            made += [new for new in (target.parent.parent, target.parent, target) if not new.exists()]
            durable.install(staged, target)
        if commit.referenced:  # a dead writer may have made their folders, and not synced them
            durable.sync_folder(self.folder.root / "objects")

    def _set_aside(self, log: Log, size: int, end: int) -> None:
        """Move what a dead writer left past the checkpoint into tmp/. It is never signed."""
        leftovers = log.uncommitted(size, end)
        for path, start in leftovers:
            with path.open("rb") as stream:
                stream.seek(start)
                staged = durable.stage(self.folder.tmp, chunks_of(stream))
            aside = self.folder.tmp / f"uncommitted-{secrets.token_hex(4)}-{path.name}"
            durable.install(staged, aside)
            logging.getLogger("evidence_ledger").warning(
                "note: bytes that lay past the checkpoint are now in %s", aside
            )
        _cut(leftovers)


def _take_back(log: Log, tail: VerifiedTail, made: list[Path]) -> None:
    """As far as the disk allows."""
    with suppress(OSError):  # readers ignore these bytes, and the next writer sets them aside
        _cut(log.uncommitted(tail.frontier.size, tail.end))
    for path in reversed(made):
        with suppress(OSError):  # an object that no event refers to does no harm
            durable.remove(path)


def _cut(leftovers: list[tuple[Path, int]]) -> None:
    for path, start in leftovers:
        if start:
            durable.truncate(path, start)
        else:
            durable.remove(path)
