"""Setting the far copy's logs beside ours: which are longer, which have forked, and what the two make together."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ledger import limits
from ledger.disk.folder import rival_name
from ledger.disk.log import Log
from ledger.errors import DamageError, InputError
from ledger.events.bodies.trust import LedgerCreated
from ledger.events.event import segment_of
from ledger.sync.copies import Copy, Erased, key_of
from ledger.sync.remote_ledger import SEGMENT_BYTES, FetchedFolder, Note, RemoteLedger, lines_of, segment_name_in
from ledger.tlog.note import Checkpoint
from ledger.verify.full_scan import ScannedLog
from store import durable


@dataclass(frozen=True)
class LogComparison:
    ours: Copy | None
    """None where there is no ledger here yet."""
    joined: Copy
    """The longer copy of each log, and of a forked one the remote's."""
    notes: Mapping[str, Note]
    theirs: Mapping[str, Checkpoint]
    forked: Mapping[str, int]
    """How many events the two histories share."""
    rivals: list[Checkpoint]
    """Those kept on either side that a log's key has signed, and both heads of each fork that was just found."""

    def closed(self) -> set[str]:
        """The logs that either side has closed."""
        states = (copy.state for copy in (self.ours, self.joined) if copy)
        return {origin for state in states for origin, listing in state.trust.logs.items() if listing.closed_by}

    def erased(self) -> Erased:
        """All that either side has a tombstone for."""
        ours = self.ours.state.tombstones if self.ours else []
        return Erased([*ours, *self.joined.state.tombstones], self.joined.logs)


class _Continued(Log):
    """A fetched log whose earlier segments are our own, which need neither fetching nor copying."""

    def __init__(self, folder: Path, held: ScannedLog | None) -> None:
        super().__init__(folder)
        self._held = held

    def segment(self, index: int) -> Path:
        if self._held and index < segment_of(self._held.checkpoint.size):
            return self._held.log.segment(index)
        return super().segment(index)


class _Joined(FetchedFolder):
    def __init__(self, path: Path, logs: Mapping[str, ScannedLog]) -> None:
        super().__init__(path)
        self._logs = {origin: scanned.log for origin, scanned in logs.items()}

    def origins(self) -> list[str]:
        return sorted(self._logs)

    def log(self, origin: str) -> Log:
        return self._logs.get(origin) or super().log(origin)


def meet(far: RemoteLedger, notes: Mapping[str, Note], ledger_id: str, ours: Copy | None) -> LogComparison:
    """Call it after `far.marker()`. Only events that we lack are fetched, unless a log has forked."""
    logs, theirs, forked = dict(ours.logs) if ours else {}, {}, {}
    with far.blamed():
        for origin, note in notes.items():
            held = logs.get(origin)
            if held and (agreeing := _prefix_of(held, note)):
                theirs[origin] = agreeing
                continue
            scanned = _extension_of(far, held, note, ledger_id) if held else None
            if scanned is None:
                scanned = _fetched(far, origin, note, ledger_id, None)
                if held:
                    forked[origin] = _shared(held, scanned)
                elif ours and isinstance(scanned.events[0].body, LedgerCreated):
                    raise InputError(f"{far.remote.url} holds another ledger: it has this one's id and another founder")
            logs[origin], theirs[origin] = scanned, scanned.checkpoint
        heads = [each[origin].checkpoint for origin in forked for each in (logs, ours.logs if ours else logs)]
        rivals = {rival_name(rival): rival for rival in (*heads, *_kept_rivals(far, ours, logs))}
        for name, rival in rivals.items():
            durable.write(far.scratch / name, rival.note)
        return LogComparison(
            ours, Copy.of(_Joined(far.scratch, logs), logs), notes, theirs, forked, list(rivals.values())
        )


def _kept_rivals(far: RemoteLedger, ours: Copy | None, logs: Mapping[str, ScannedLog]) -> Iterator[Checkpoint]:
    notes = []
    for origin in logs:
        for path in ours.folder.rival_checkpoints(origin) if ours else ():
            with path.open("rb") as stream:
                notes.append((origin, stream.read(limits.CHECKPOINT_BYTES)))
    for name, origin in far.rivals().items():
        if origin in logs and (note := far.read(name, limits.CHECKPOINT_BYTES)):
            notes.append((origin, note.data))
    for origin, data in notes:
        with suppress(ValueError):  # it proves nothing
            yield Checkpoint.open(data, logs[origin].key)


def _prefix_of(held: ScannedLog, note: Note) -> Checkpoint | None:
    try:
        stated = Checkpoint.open(note.data, held.key)
    except ValueError as error:
        raise DamageError(f"logs/{held.log.origin}/checkpoint: {error}") from None
    return stated if 0 < stated.size <= held.checkpoint.size and held.root_at(stated.size) == stated.root else None


def _extension_of(far: RemoteLedger, held: ScannedLog, note: Note, ledger_id: str) -> ScannedLog | None:
    """Our events followed by theirs hash to their root only if ours are a prefix of theirs."""
    if Checkpoint.open(note.data, held.key).size <= held.checkpoint.size:
        return None
    try:
        return _fetched(far, held.log.origin, note, ledger_id, held)
    except DamageError:  # a fork or damage: their whole log tells which
        return None


def _fetched(far: RemoteLedger, origin: str, note: Note, ledger_id: str, held: ScannedLog | None) -> ScannedLog:
    log = _Continued(far.scratch / "logs" / origin, held)
    durable.write(log.checkpoint_path, note.data)
    start = held.checkpoint.size if held else 0
    _download(far, log, start)
    key = held.key if held else key_of(log, ledger_id)
    size = log.checkpoint(key).size
    for first in range(segment_of(start), size, limits.EVENTS_PER_SEGMENT):
        if first > start:
            _download(far, log, first)
        lines: Iterator[bytes] = lines_of(log.segment(first))
        if held and first < start:
            lines = chain(islice(lines_of(held.log.segment(first)), start - first), islice(lines, start - first, None))
        committed = islice(lines, min(size - first, limits.EVENTS_PER_SEGMENT))
        durable.install(durable.stage(far.scratch, committed), log.segment(first))
    return ScannedLog(log, key)


def _download(far: RemoteLedger, log: Log, index: int) -> None:
    name = segment_name_in(log.origin, index)
    if not (fetched := far.fetch(name, SEGMENT_BYTES)):
        raise DamageError(f"{name}: the file is absent")
    durable.install(fetched.path, log.segment(index))


def _shared(ours: ScannedLog, theirs: ScannedLog) -> int:
    if theirs.key != ours.key:
        raise DamageError(f"{theirs.log.place(0)}: it names another key than our copy does")
    pairs = enumerate(zip(ours.leaves(), theirs.leaves(), strict=False))
    parting = next((at for at, (our, their) in pairs if our != their), None)
    if parting is None:
        raise DamageError(f"logs/{ours.log.origin}: it changed while it was being read")
    return parting
