"""Sending a ledger to a remote: objects, then segments, then checkpoints, and last what tombstones ask to be erased.

Every write is conditional, and no committed line is changed before its tombstone is there. So a push may stop anywhere,
and may race another: the loser reads the remote again.
"""

import errno
import random
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from ledger import limits
from ledger.disk.folder import MARKER, LedgerFolder, marker_of, rival_name
from ledger.disk.home import Home
from ledger.errors import DamageError, InputError, StorageError
from ledger.events import event
from ledger.events.bodies.base import ObjectRef
from ledger.events.event import segment_of
from ledger.sync import forks
from ledger.sync.copies import Copy, Erased
from ledger.sync.log_comparison import LogComparison, meet
from ledger.sync.order import order
from ledger.sync.outcome import SyncResult
from ledger.sync.remote_ledger import (
    SEGMENT_BYTES,
    FarDamageError,
    RemoteLedger,
    lines_of,
    object_name,
    segment_name_in,
)
from ledger.sync.staging import checkpoints_in, is_read_only, staged
from ledger.tlog.merkle import leaf_hash
from ledger.verify.full_scan import ScannedLog
from ledger.verify.old_copy import Lack, known_of
from ledger.write.erasure import clear, clear_temporary_files, without_bodies
from ledger.write.git_files import GIT_FILES
from store import durable, progress
from store.cores import in_threads
from store.remote import ConflictError, Remote

_READINGS = 5
_ROUNDS = 10
_PAUSE_S = 0.1


class _RivalEventsError(Exception):
    """Past the remote's checkpoint lie events of another history, whose push may yet commit them."""


def push(folder: LedgerFolder, remote: Remote, home: Home) -> SyncResult:
    """An old copy goes only to a remote that has what it lacks, or it would pass there for the whole ledger."""
    if folder.bundle:
        raise InputError(f"{folder.path} is a bundle, which cannot be pushed")
    outcome = SyncResult()
    for _ in range(_READINGS - 1):
        before = checkpoints_in(folder.root)
        try:
            return _push(folder, remote, home, outcome)
        except FileNotFoundError:  # a redaction erases after its commit, so no checkpoint need have changed
            continue
        except DamageError:
            # Writers go on meanwhile. One may have signed for events that we had not read, or erased what we had.
            if checkpoints_in(folder.root) == before:
                raise
    return _push(folder, remote, home, outcome)


def _push(folder: LedgerFolder, remote: Remote, home: Home, outcome: SyncResult) -> SyncResult:
    ours = Copy.read(folder)
    _check(folder, ours)
    known = known_of(folder, ours.state, home)
    with staged(folder.root, remote, only_reading=True) as far:
        pushing = _Push(folder, ours, far, known.lacks, outcome)
        if not pushing.is_claimed():  # before the lock, which would leave a file in a folder that is not ours
            pushing.refuse_if_lacking(ours)
        with remote.writing():
            for attempt in range(1, _ROUNDS + 1):
                with suppress(ConflictError):
                    if pushing.round():
                        outcome.notes += known.warnings
                        return outcome
                time.sleep(random.uniform(0, _PAUSE_S * attempt))
    raise StorageError(f"{remote.url} kept changing during {_ROUNDS} attempts: push again")


def _check(folder: LedgerFolder, ours: Copy) -> None:
    erased = Erased(ours.state.tombstones, ours.logs)
    for problem in ours.problems(dict.fromkeys(ours.logs, 0), erased):
        raise DamageError(problem)
    for problem in folder.object_problems(_held(folder, ours, erased)).values():
        raise DamageError(problem)


def _held(folder: LedgerFolder, ours: Copy, erased: Erased) -> list[ObjectRef]:
    """The objects that must be here, and the others that are."""
    objects = ours.objects(ours.logs, erased)
    return [ref for ref, needed in objects.items() if needed or folder.objects.path(ref.blake3).exists()]


class _Push:
    def __init__(
        self, folder: LedgerFolder, ours: Copy, far: RemoteLedger, lacks: Sequence[Lack], outcome: SyncResult
    ) -> None:
        self._folder, self._ours, self._far, self._remote = folder, ours, far, far.remote
        self._lacks, self._outcome = lacks, outcome

    def refuse_if_lacking(self, joined: Copy) -> None:
        for lack in self._lacks:
            if any(forks.against([lack.signed], joined.logs)) or lack.signed.origin not in joined.logs:
                raise InputError(f"cannot push to {self._remote.url}, which lacks these events too: {lack}")

    def is_claimed(self) -> bool:
        stated = self._far.marker()
        if stated and stated.id != self._folder.id:
            raise InputError(f"{self._remote.url} holds another ledger: give this one a folder or prefix of its own")
        return stated is not None

    def round(self) -> bool:
        """Whether it is done. It is not if another push came between, whose tombstones may cover what this one sent."""
        clear(self._far.scratch)
        if not self.is_claimed():
            self._create(MARKER, marker_of(self._folder.id))
            self.is_claimed()
        notes, before = self._far.checkpoints(), (dict(self._outcome.events), self._outcome.objects)
        expected = {origin: note.data for origin, note in notes.items()}
        try:
            expected |= self._send(meet(self._far, notes, self._folder.id, self._ours))
        except FarDamageError:
            if self._far.checkpoints() == notes:
                raise
            return False
        sent_nothing = before == (self._outcome.events, self._outcome.objects)
        return sent_nothing or expected == {origin: note.data for origin, note in self._far.checkpoints().items()}

    def _send(self, met: LogComparison) -> dict[str, bytes]:
        """Returns the checkpoints that it wrote."""
        self.refuse_if_lacking(met.joined)
        there = {origin: checkpoint.size for origin, checkpoint in met.theirs.items()}
        moving = {o: size for o, size in self._ours.sizes.items() if size > there.get(o, 0) and o not in met.forked}
        erased, announced = met.erased(), self._announced(met, there)
        unannounced = erased.without(announced)
        steps = order(met.joined, {**there, **met.forked}, moving, unannounced)

        if not met.theirs:
            for name, content in GIT_FILES.items():
                self._create(name, content)
        self._send_objects(_held(self._folder, self._ours, erased))
        contested = {}
        for origin in steps.logs:
            try:
                self._send_segments(self._ours.logs[origin], there.get(origin, 0), erased)
            except _RivalEventsError as place:
                contested[origin] = f"{place}: an unfinished push of another history lies there; finish that push"
                del moving[origin]
        steps = order(met.joined, {**there, **met.forked}, moving, unannounced)
        unkept = self._keep_rivals(met, [*there, *steps.logs])
        for origin in steps.logs:
            note, replacing = self._ours.logs[origin].checkpoint.note, met.notes.get(origin)
            self._remote.put(f"logs/{origin}/checkpoint", self._file([note]), replacing.version if replacing else None)
            self._outcome.events[origin] = self._outcome.events.get(origin, 0) + moving[origin] - there.get(origin, 0)
            there[origin] = moving[origin]
        self._erase(met, self._announced(met, there))

        self._outcome.forks, self._outcome.held_back, self._outcome.notes = {}, contested, unkept
        forks.tell(self._outcome, met, steps.held_back)
        if self._outcome.erased and self._remote.keeps_versions:
            self._outcome.notes.append(
                "the bucket keeps old versions, which still hold the redacted bytes: have its owner delete them"
            )
        if any(size > self._ours.sizes.get(o, 0) for o, size in there.items() if o not in met.forked):
            self._outcome.notes.append("the remote has events that this copy lacks: `evidence pull` fetches them")
        return {origin: self._ours.logs[origin].checkpoint.note for origin in steps.logs}

    def _keep_rivals(self, met: LogComparison, origins: Iterable[str]) -> list[str]:
        """On both sides. Returns a note for each that this copy cannot keep."""
        for rival in forks.against(met.rivals, {origin: met.joined.logs[origin] for origin in origins}):
            self._create(rival_name(rival), rival.note)
        unkept = []
        for rival in (met.theirs[origin] for origin in met.forked):
            try:
                durable.install(self._file([rival.note]), self._folder.root / rival_name(rival))
            except OSError as error:
                if not is_read_only(error) and error.errno != errno.EXDEV:  # which a temporary folder elsewhere gives
                    raise
                unkept.append(f"this copy is read-only, so only the remote records the fork of logs/{rival.origin}")
        return unkept

    @staticmethod
    def _announced(met: LogComparison, there: Mapping[str, int]) -> Erased:
        """What has a tombstone that counts at the remote."""
        listings = met.joined.state.trust.logs
        return Erased(
            (
                tombstone
                for tombstone in met.joined.state.tombstones
                if all(
                    e.number < there.get(e.log, 0) for e in (tombstone.event, listings[tombstone.event.log].listed_by)
                )
            ),
            met.joined.logs,
        )

    def _send_objects(self, refs: Iterable[ObjectRef]) -> None:
        wanted = {object_name(ref): ref for ref in refs}
        there = {entry.name: entry for entry in self._remote.entries("objects") if entry.name in wanted}

        def send(name: str) -> bool:
            ref, short = wanted[name], there.get(name)
            try:
                self._remote.put(name, self._folder.objects.path(ref.blake3), short.version if short else None)
            except ConflictError:  # another push has sent it
                return False
            progress.advance("bytes", ref.size)
            return True

        lacking = [name for name, ref in wanted.items() if name not in there or there[name].size != ref.size]
        self._outcome.objects += sum(in_threads(send, lacking))

    def _send_segments(self, ours: ScannedLog, committed: int, erased: Erased) -> None:
        size = ours.checkpoint.size
        for first in range(segment_of(committed), size, limits.EVENTS_PER_SEGMENT):
            name = segment_name_in(ours.log.origin, first)
            theirs = self._far.fetch(name, SEGMENT_BYTES)
            signed = _signed_lines(ours, first, erased)
            pairs = zip_longest(without_bodies(signed, erased.bodies), lines_of(theirs.path) if theirs else ())
            grown = self._file(self._grown(ours, first, committed, pairs))
            self._replace(name, theirs.path if theirs else None, grown, theirs.version if theirs else None)

    def _grown(
        self, log: ScannedLog, first: int, committed: int, pairs: Iterable[tuple[bytes | None, bytes | None]]
    ) -> Iterator[bytes]:
        """No line and no body that the remote has is dropped, for another push may be about to commit it."""
        is_abandoned = False
        for index, (our, their) in enumerate(pairs, first):
            their = their if their and not is_abandoned and (their == our or _is_event(their)) else None
            agrees = our is not None and their is not None and _header(our) == _header(their)
            if index < committed and not agrees:
                raise FarDamageError(
                    f"at {self._remote.url}, {log.log.place(index)}: it is not the event that was signed"
                )
            if our and their and not agrees and not self._remote.folder:
                raise _RivalEventsError(log.log.place(index))
            if their and (our is None or index < committed or (agrees and b"\t" in their)):
                yield their
            elif our:
                yield our
            is_abandoned = not (their and (agrees or our is None))

    def _erase(self, met: LogComparison, announced: Erased) -> None:
        before, names = self._outcome.erased, set(map(object_name, announced.objects))
        for name in [entry.name for entry in self._remote.entries("objects") if entry.name in names] if names else ():
            self._remote.delete(name)
            self._outcome.erased += 1
        for origin, log in met.joined.logs.items():
            for first in sorted({segment_of(index) for index in announced.bodies_in(log)}):
                name = segment_name_in(origin, first)
                if theirs := self._far.fetch(name, SEGMENT_BYTES):
                    cut = self._file(without_bodies(lines_of(theirs.path), announced.bodies))
                    bodies = sum(old != new for old, new in zip(lines_of(theirs.path), lines_of(cut), strict=True))
                    self._replace(name, theirs.path, cut, theirs.version)
                    self._outcome.erased += bodies
        if self._remote.folder and self._outcome.erased > before:
            clear_temporary_files(LedgerFolder(self._remote.folder))

    def _replace(self, name: str, old: Path | None, new: Path, version: str | None) -> None:
        if old is None or any(a != b for a, b in zip_longest(lines_of(old), lines_of(new))):
            self._remote.put(name, new, version)
        for path in filter(None, (old, new)):
            durable.discard(path)

    def _create(self, name: str, content: bytes) -> None:
        with suppress(ConflictError):
            self._remote.put(name, self._file([content]), None)

    def _file(self, chunks: Iterable[bytes]) -> Path:
        return durable.stage(self._far.scratch, chunks)


def _signed_lines(ours: ScannedLog, first: int, erased: Erased) -> Iterator[bytes]:
    """A body that was cut out since the log was read has a tombstone that this push would not bring."""
    lines = islice(lines_of(ours.log.segment(first)), min(ours.checkpoint.size - first, limits.EVENTS_PER_SEGMENT))
    for index, line in enumerate(lines, first):
        if b"\t" not in line and leaf_hash(_header(line)).hex() not in erased.bodies:
            raise DamageError(f"{ours.log.place(index)}: it changed while it was being read")
        yield line


def _header(line: bytes) -> bytes:
    return line.removesuffix(b"\n").partition(b"\t")[0]


def _is_event(line: bytes) -> bool:
    try:
        event.decode(line)
    except ValueError:
        return False
    return True
