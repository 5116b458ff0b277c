"""Reading one writer's log, and checking it against its checkpoint on the way."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ledger import limits
from ledger.disk.conflicts import conflict_in, has_marker, part_of
from ledger.disk.segment import LINE_BYTES, SegmentHashes, SegmentRange, skim
from ledger.errors import DamageError
from ledger.events import event
from ledger.events.event import Event, place_of, segment_name, segment_of
from ledger.tlog.merkle import Frontier
from ledger.tlog.note import Checkpoint, VerifierKey
from store import progress
from store.cores import in_processes

_SEGMENT = re.compile(r"([0-9]{12})\.events")


class Stamp(NamedTuple):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


class Batch(NamedTuple):
    """Events that lie together in one segment."""

    first: int
    skimmed: SegmentHashes
    events: list[Event]
    """All but users' own, which are checked and bear on nothing."""

    @property
    def stop(self) -> int:
        return self.first + len(self.skimmed.kinds)

    @property
    def end(self) -> int:
        """The offset past its last line."""
        return self.skimmed.offsets[-1]


class Log:
    """Each command glances at every log, and a fleet has thousands. So a glance makes no Path, which is slow."""

    def __init__(self, folder: Path | str) -> None:
        self._folder = os.fspath(folder)
        self.origin = os.path.basename(self._folder)  # noqa: PTH119
        self._segments: dict[int, Path] = {}

    @cached_property
    def folder(self) -> Path:
        return Path(self._folder)

    @cached_property
    def checkpoint_path(self) -> Path:
        return self.folder / "checkpoint"

    def has_checkpoint(self) -> bool:
        return os.access(f"{self._folder}/checkpoint", os.F_OK)

    def glance(self, name: str, most: int) -> bytes:
        """The start of one of its files, unchecked. Empty where there is none."""
        return part_of(f"{self._folder}/{name}", most)[1]

    def segment(self, index: int) -> Path:
        """A commit asks for the same one many times, and making a path costs as much as a system call."""
        if (first := segment_of(index)) not in self._segments:
            self._segments[first] = self.folder / segment_name(first)
        return self._segments[first]

    def place(self, index: int) -> str:
        return place_of(self.origin, index)

    def stamp(self, index: int) -> Stamp:
        """Changes when anything touches the segment that holds this event."""
        try:
            status = os.stat(f"{self._folder}/{segment_name(index)}")  # noqa: PTH116
        except FileNotFoundError:
            raise self._absent(self.segment(index)) from None
        return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def name_of(self, path: Path) -> str:
        return f"logs/{self.origin}/{path.name}"

    def is_there(self) -> bool:
        return self.folder.is_dir() and any(self.folder.iterdir())

    def checkpoint(self, key: VerifierKey) -> Checkpoint:
        """Read this before the events: all that it covers is then on disk, whatever a writer is doing."""
        with self._present(self.checkpoint_path).open("rb") as stream:
            note = stream.read(limits.CHECKPOINT_BYTES)
        try:
            checkpoint = Checkpoint.open(note, key)
            if not checkpoint.size:
                raise ValueError("it covers no event")
        except ValueError as error:
            if has_marker(note):
                raise conflict_in(self.folder.parent.parent, [self.name_of(self.checkpoint_path)]) from None
            raise DamageError(f"{self.name_of(self.checkpoint_path)}: {error}") from None
        return checkpoint

    def batches(
        self, checkpoint: Checkpoint, frontier: Frontier, offset: int = 0, folded: bool = False
    ) -> Iterator[Batch]:
        """The events from where `frontier` stands, at `offset` in its segment. It is advanced past each batch.

        They are known to be the signed ones only once the iterator has ended without a DamageError.
        """
        stretches = self._stretches(frontier.size, checkpoint.size, offset)
        with closing(self._read_all(stretches, folded)) as read:
            for stretch, batch in zip(stretches, read, strict=True):
                if batch.skimmed.has_more and stretch.first + stretch.length < checkpoint.size:
                    raise DamageError(
                        f"{self.name_of(stretch.path)}: it holds more than {limits.EVENTS_PER_SEGMENT} events"
                    )
                if batch.skimmed.root:
                    frontier.append(batch.skimmed.root, stretch.length)
                else:
                    frontier.extend(batch.skimmed.leaves)
                progress.advance("events", stretch.length)
                yield batch
        if frontier.size != checkpoint.size or frontier.root() != checkpoint.root:
            last = f" to {self.segment(checkpoint.size - 1).name}" if segment_of(checkpoint.size - 1) else ""
            raise DamageError(
                f"{self.name_of(self.segment(0))}{last}: a header was changed, "
                "because the events do not hash to the root that the checkpoint signs"
            )

    def _stretches(self, first: int, size: int, offset: int) -> list[SegmentRange]:
        stretches = []
        while first < size:
            stop = min(size, segment_of(first) + limits.EVENTS_PER_SEGMENT)
            stretches.append(SegmentRange(self._present(self.segment(first)), self.origin, first, stop - first, offset))
            first, offset = stop, 0
        return stretches

    def _read_all(self, stretches: list[SegmentRange], folded: bool) -> Generator[Batch]:
        """Only `folded` events are small enough to be worth decoding in other processes."""
        if folded:
            yield from in_processes(lambda each: self._settle(each, skim(each), folded), stretches, least=3)
        else:
            with closing(in_processes(skim, stretches)) as skimmed:
                yield from map(self._settle, stretches, skimmed)

    def _settle(self, stretch: SegmentRange, skimmed: SegmentHashes, folded: bool = False) -> Batch:
        """Readers take no lock, so a redaction may have cut out a body, and moved the lines after it."""
        try:
            return self._decoded(stretch, skimmed, folded)
        except DamageError:
            if (again := skim(stretch)).offsets == skimmed.offsets:
                raise
        return self._decoded(stretch, again, folded)

    def _decoded(self, stretch: SegmentRange, skimmed: SegmentHashes, folded: bool) -> Batch:
        events = []
        with stretch.path.open("rb") as stream:
            for index in skimmed.unsettled:
                at = index - stretch.first
                stream.seek(skimmed.offsets[at])
                found = self._decode(stream.readline(LINE_BYTES), index)
                if found.id != skimmed.leaves[32 * at : 32 * at + 32].hex():
                    raise DamageError(f"{self.place(index)}: it changed while it was being read")
                events.append(found.folded() if folded else found)
        return Batch(stretch.first, skimmed, events)

    def read_at(self, index: int, offset: int) -> Event:
        """One event, which the caller must tie to a checkpoint."""
        with self._present(self.segment(index)).open("rb") as stream:
            stream.seek(offset)
            return self._decode(stream.readline(LINE_BYTES), index)

    def uncommitted(self, size: int, end: int) -> list[tuple[Path, int]]:
        """Each file with bytes past the last committed event, which stops at `end`, and where they begin."""
        last, names = segment_name(size - 1), os.listdir(self._folder)  # noqa: PTH208
        later = sorted(name for name in names if name > last and _SEGMENT.fullmatch(name))
        has_more = os.stat(f"{self._folder}/{last}").st_size > end  # noqa: PTH116
        return ([(self.segment(size - 1), end)] if has_more else []) + [(self.folder / name, 0) for name in later]

    def _decode(self, line: bytes, index: int) -> Event:
        try:
            if not line:
                raise ValueError("the file ends before this event")
            found = event.decode(line)
            if found.log != self.origin:
                raise ValueError("the event is another log's")
            if found.number != index:
                raise ValueError(f"event {found.number} stands where event {index} belongs")
        except ValueError as error:
            if has_marker(line):
                raise conflict_in(self.folder.parent.parent, [self.name_of(self.segment(index))]) from None
            raise DamageError(f"{self.place(index)}: {error}") from None
        return found

    def _present(self, path: Path) -> Path:
        if not path.is_file():
            raise self._absent(path)
        return path

    def _absent(self, path: Path) -> DamageError:
        return DamageError(f"{self.name_of(path)}: the file is absent")
