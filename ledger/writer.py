"""Appending to a log: the locks, the guard against signing an old copy, and the order of a commit's writes."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ledger.commit import Commit
from ledger.errors import InputError, StorageError
from ledger.event import segment_of
from ledger.folder import LedgerFolder
from ledger.home import PRIVATE_FILE, Home, LastSigned
from ledger.merkle import Frontier
from ledger.note import Checkpoint
from store import durable
from store.objects import chunks_of


@dataclass(frozen=True)
class _Tip:
    """The end of the log, checked against its checkpoint. `end` is the offset in the last segment."""

    signed: LastSigned
    frontier: Frontier
    end: int
    stamp: tuple[int, ...]


class Writer:
    def __init__(self, folder: LedgerFolder, home: Home) -> None:
        key = home.key()
        if key is None or not home.holds(folder.owner):
            raise InputError(
                f"cannot write to {folder.path}: its owner's key is not in {home.path}; "
                "set EVIDENCE_HOME to the folder that holds it"
            )
        self.folder = folder
        self.home = home
        self._key = key
        self._log = folder.log
        self._tip: _Tip | None = None

    @contextmanager
    def commit(self) -> Iterator[Commit]:
        """What the block adds is durable and signed when it ends. If it raises, the ledger stays as it was.

        No other writer acts during the block, so what it reads from the ledger still holds when it commits.
        """
        # The second lock is for copies of one ledger, which share the key's record and nothing else.
        with durable.locked(self.folder.tmp / "lock"), durable.locked(self.home.lock_path(self._log.origin)):
            tip = self._checked_tip()
            commit = Commit(self._log.origin, tip.frontier, tip.signed.boundary, self.folder.objects)
            try:
                yield commit
                if commit.lines:
                    self._tip = None
                    self._tip = self._write(tip, commit)
            finally:
                for staged in self.folder.tmp.glob(f"{durable.STAGED_PREFIX}*"):
                    durable.discard(staged)

    def _checked_tip(self) -> _Tip:
        checkpoint = self._log.checkpoint(self.folder.owner)
        last = self.home.last_signed(self.folder.owner)
        stamp = self._log.stamp(checkpoint.size - 1)
        if (tip := self._tip) and (checkpoint, last, stamp) == (tip.signed.checkpoint, tip.signed, tip.stamp):
            return tip
        if last and checkpoint.size < last.checkpoint.size:
            raise self._old_copy(f"it has {checkpoint.size} events, and this key has signed {last.checkpoint.size}")
        differs = "it differs from what this key last signed"
        if last and checkpoint.size == last.checkpoint.size and checkpoint.root != last.checkpoint.root:
            raise self._old_copy(differs)

        # Only a log that is exactly the one last signed can be picked up at its last segment.
        frontier = last.boundary.copy() if last and checkpoint == last.checkpoint else Frontier()
        boundary, end = frontier.copy(), 0
        for located in self._log.read(checkpoint, frontier):
            end = located.end
            if frontier.size == segment_of(checkpoint.size - 1):
                boundary = frontier.copy()
            if (
                last
                and frontier.size == last.checkpoint.size < checkpoint.size
                and frontier.root() != last.checkpoint.root
            ):
                raise self._old_copy(differs)
        return _Tip(LastSigned(checkpoint, boundary), frontier, end, stamp)

    def _old_copy(self, why: str) -> InputError:
        return InputError(
            f"refusing to sign {self.folder.path}, an old copy: {why}. Bring in the newer copy (git pull, or copy it "
            f"back). Only if that is lost for good, remove {self.home.last_signed_path(self._log.origin)}; "
            "whoever has seen the lost events will then see a fork"
        )

    def _write(self, tip: _Tip, commit: Commit) -> _Tip:
        log, size = self._log, tip.frontier.size
        self._set_aside(size, tip.end)
        with ExitStack() as undo:
            for ref, staged in commit.referenced.items():
                target = self.folder.objects.path(ref.blake3)
                for new in (target.parent.parent, target.parent, target):
                    if not new.exists():
                        undo.callback(_remove_quietly, new)
                durable.install(staged, target)
            undo.callback(self._cut_back, size, tip.end)
            for segment, lines in commit.lines.items():
                durable.append(log.segment(segment), b"".join(lines))

            checkpoint = Checkpoint.sign(log.origin, commit.frontier.size, commit.frontier.root(), self._key)
            signed = LastSigned(checkpoint, commit.boundary)
            # Both are written before either is moved, so that a full disk stops the commit while it can be undone.
            record = self.home.last_signed_path(log.origin)
            staged_record = durable.stage(record.parent, [signed.encode()], PRIVATE_FILE)
            undo.callback(durable.discard, staged_record)
            staged_checkpoint = durable.stage(self.folder.tmp, [checkpoint.note])
            end, stamp = log.segment(checkpoint.size - 1).stat().st_size, log.stamp(checkpoint.size - 1)
            rollback = undo.pop_all()
        try:
            durable.install(staged_checkpoint, log.checkpoint_path)
            durable.install(staged_record, record)
        except OSError as error:
            if staged_checkpoint.exists():
                rollback.close()
                raise
            durable.discard(staged_record)
            raise StorageError(
                f"the disk failed at the end of a commit ({error.strerror}): `evidence log` shows whether it was kept"
            ) from error
        return _Tip(signed, commit.frontier, end, stamp)

    def _set_aside(self, size: int, end: int) -> None:
        """Move what a dead writer left past the checkpoint into tmp/. It is never signed."""
        leftovers = self._log.uncommitted(size, end)
        for path, start in leftovers:
            with path.open("rb") as stream:
                stream.seek(start)
                staged = durable.stage(self.folder.tmp, chunks_of(stream))
            durable.install(staged, self.folder.tmp / f"uncommitted-{secrets.token_hex(4)}-{path.name}")
        _cut(leftovers)

    def _cut_back(self, size: int, end: int) -> None:
        with suppress(OSError):  # readers ignore these bytes, and the next writer sets them aside
            _cut(self._log.uncommitted(size, end))


def _cut(leftovers: list[tuple[Path, int]]) -> None:
    for path, start in leftovers:
        if start:
            durable.truncate(path, start)
        else:
            durable.remove(path)


def _remove_quietly(path: Path) -> None:
    with suppress(OSError):  # an object that no event refers to does no harm
        durable.remove(path)
