"""Every place in a ledger's folder that holds a secret. Files are read as they lie, whether or not they count."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from collectors.privacy.packed import Sighting, look_in
from collectors.privacy.secret import Secret, blocks_of
from ledger.disk.folder import LedgerFolder
from ledger.disk.log import Stamp
from ledger.errors import DamageError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.runs import RunPiece
from ledger.events.bodies.trust import ORIGIN_PATTERN
from ledger.events.event import Event, decode
from ledger.verify.full_scan import FullScan, full_scan
from ledger.write.erasure import TICKET_ENDING
from ledger.write.incoming import is_in_use

_OBJECT = re.compile(r"objects/([0-9a-f]{2})/([0-9a-f]{62})")
_SEGMENT = re.compile(rf"logs/{ORIGIN_PATTERN}/[0-9]{{12}}\.events")
_PIECE = f'"kind":{json.dumps(RunPiece.kind)}'.encode()


class Place(NamedTuple):
    """With no object, event or obstacle, it is a leftover, which goes without a tombstone."""

    path: Path
    line: int | None = None
    object: ObjectRef | None = None
    event: Event | None = None
    obstacle: str | None = None
    """Why it cannot be erased."""
    is_packed: bool = False


@dataclass
class Findings:
    scanned: FullScan
    places: list[Place] = field(default_factory=list)
    unsearched: list[Place] = field(default_factory=list)

    @property
    def erasable(self) -> list[Place]:
        return [place for place in self.places if not place.obstacle]


class _Lines(NamedTuple):
    holding: list[tuple[int, bytes]]
    pieces: list[RunPiece]


class Search:
    """It may be made again and again. Only files that have changed are then read."""

    def __init__(self, folder: LedgerFolder, secret: Secret) -> None:
        self.secret, self._folder = secret, folder
        self._sightings: dict[tuple[Path, Stamp], Sighting] = {}
        self._lines: dict[tuple[Path, Stamp], _Lines] = {}
        self._parted: dict[tuple[ObjectRef, ...], list[ObjectRef]] = {}

    def __call__(self, own: str | None = None) -> Findings:
        """Whatever lies past the checkpoint of the log `own` is a leftover, as its next commit would set it aside."""
        found, pieces = Findings(full_scan(self._folder)), list[RunPiece]()
        recorded = {ref.blake3: ref for log in found.scanned.logs.values() for ref in log.objects}
        recorded |= {ref.blake3: ref for ref in found.scanned.state.erased_objects}
        for path in _files(self._folder.root, set(), found.unsearched):
            name = path.relative_to(self._folder.root).as_posix()
            try:
                if path.parent == self._folder.tmp and is_in_use(path):  # a note on a lock, which goes with the lock
                    continue
                sighting = self._sighting(path)
                if _SEGMENT.fullmatch(name):
                    lines = self._lines_of(path, sighting.holds)
                    pieces += lines.pieces
                    found.places += (self._in_log(found.scanned, own, path, *each) for each in lines.holding)
                    if lines.holding:
                        continue
            except FileNotFoundError:  # a writer has just taken it out of tmp/
                continue
            except OSError as error:
                sighting = Sighting(False, doubt=f"it cannot be read ({error.strerror})")
            if sighting.holds or self.secret.is_in([os.fsencode(name)]):
                found.places.append(self._in_file(path, name, recorded, sighting))
            elif sighting.doubt:
                found.unsearched.append(self._in_file(path, name, recorded, sighting)._replace(obstacle=sighting.doubt))
        parted = set(self._across(pieces)) - {place.object for place in found.places}
        found.places += (Place(self._folder.objects.path(ref.blake3), object=ref) for ref in sorted(parted, key=str))
        return found

    def _sighting(self, path: Path) -> Sighting:
        if path.suffix == TICKET_ENDING and path.stat().st_size:
            return Sighting(False, doubt="it holds a queued job's plan, encrypted, until the job has started")
        if (key := _as_it_is(path)) not in self._sightings:
            self._sightings[key] = look_in(path, self.secret)
        return self._sightings[key]

    def _lines_of(self, segment: Path, holds: bool) -> _Lines:
        if (key := _as_it_is(segment)) not in self._lines:
            lines = _Lines([], [])
            with segment.open("rb") as stream:
                for number, line in enumerate(stream, 1):
                    if holds and self.secret.is_in([line]):
                        lines.holding.append((number, line))
                    if _PIECE in line and (event := _event(line)) and isinstance(event.body, RunPiece):
                        lines.pieces.append(event.body)
            self._lines[key] = lines
        return self._lines[key]

    def _in_log(self, scanned: FullScan, own: str | None, path: Path, number: int, line: bytes) -> Place:
        """Another writer's events past a checkpoint may be signed by one that is yet to come, so their headers stay."""
        origin, event, obstacle = path.parent.name, _event(line), None
        is_unsigned = origin in scanned.logs and int(path.stem) + number > scanned.logs[origin].checkpoint.size
        if is_unsigned and (origin == own or not event):
            return Place(path, number)
        if not event:
            obstacle = "it is a damaged line of a log that is not listed; get that log again, or delete it"
        elif not event.is_erasable:
            obstacle = "without it the ledger could not be judged"
        elif self.secret.is_in([line.partition(b"\t")[0]]):
            obstacle = "it is in the header, which the log's signature covers"
        return Place(path, number, event=event, obstacle=obstacle)

    def _in_file(self, path: Path, name: str, recorded: dict[str, ObjectRef], sighting: Sighting) -> Place:
        if name.startswith("tmp/"):
            is_coming = is_in_use(path.parent)
            return Place(
                path, obstacle="a running command is taking it in; redact again after it" if is_coming else None
            )
        if (match := _OBJECT.fullmatch(name)) and (sighting.holds or sighting.doubt):
            with suppress(DamageError, OSError):
                ref = recorded.get(match[1] + match[2]) or self._folder.object_named(match[1] + match[2])
                return Place(path, object=ref, is_packed=sighting.is_packed)
        return Place(path, obstacle="it is no event or object; if the ledger does not need it, delete it yourself")

    def _across(self, pieces: Iterable[RunPiece]) -> Iterator[ObjectRef]:
        """The pieces that hold a part of it. A run that was killed has never joined them."""
        files: dict[tuple[str, str], list[ObjectRef]] = defaultdict(list)
        for piece in pieces:
            if os.access(self._folder.objects.path(piece.file.object.blake3), os.R_OK):
                files[piece.run, piece.role].append(piece.file.object)
        for refs in (tuple(each) for each in files.values() if len(each) > 1):
            if refs not in self._parted:
                ends, matches = accumulate(ref.size for ref in refs), list(self.secret.matches(self._joined(refs)))
                self._parted[refs] = [
                    ref
                    for ref, end in zip(refs, ends, strict=True)
                    if any(each.start < end and each.end > end - ref.size for each in matches)
                ]
            yield from self._parted[refs]

    def _joined(self, refs: Iterable[ObjectRef]) -> Iterator[bytes]:
        for ref in refs:
            with self._folder.objects.path(ref.blake3).open("rb") as stream:
                yield from blocks_of(stream)


def _files(folder: Path, seen: set[Path], unsearched: list[Place]) -> Iterator[Path]:
    """A part of a ledger may be a link to another disk, and a ledger may be the top of a repository."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        unsearched.append(Place(folder, obstacle=f"it cannot be read ({error.strerror})"))
        return
    for path in paths:
        if path.is_file():
            yield path
        elif path.is_dir() and path.name != ".git":
            yield from _files(path, seen, unsearched)


def _as_it_is(path: Path) -> tuple[Path, Stamp]:
    status = path.stat()
    return path, Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _event(line: bytes) -> Event | None:
    with suppress(ValueError):
        return decode(line)
    return None
