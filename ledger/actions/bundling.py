"""Making a bundle: every header of every log, and the bodies and objects of the chosen candidates only."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ledger import limits
from ledger.disk import archive
from ledger.disk.folder import MARKER, LedgerFolder, marker_of
from ledger.errors import UPGRADE, UpgradeError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.trust import BundleMade
from ledger.events.event import Event
from ledger.state.bundle_scope import BundleScope
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.tlog.merkle import leaf_hash
from ledger.verify.full_scan import FullScan, ScannedLog
from ledger.verify.verification import verified_scan
from ledger.write.vouching import heads_to_sign
from ledger.write.writer import Writer
from store.objects import chunks_of

Extras = Callable[[History, PlannedCandidate], Iterable[Event]]
"""The events that a candidate's documents rest on although their headers do not name it, such as its pins."""


@dataclass(frozen=True)
class Contents:
    entries: dict[str, PlannedCandidate]
    bodies: frozenset[str]
    objects: Sequence[ObjectRef]


class Made(NamedTuple):
    id: str
    """Of the event that signs the logs."""
    signer: str


def contents(scanned: FullScan, labels: Collection[str], extras: Extras) -> Contents:
    history, entries = scanned.history, scanned.history.select(labels)
    scope = BundleScope.of(history, {entry.candidate.id for entry in entries.values()})
    further = {event.id for entry in entries.values() for event in extras(history, entry)}
    events = [scanned.state.honoured(event) for event in scanned.events if scope.needs(event) or event.id in further]
    for event in (event for event in events if event.is_newer):  # only its own release knows which files it needs
        raise UpgradeError(f"the bundle needs a {event.kind} event that a newer release wrote: {UPGRADE}")
    present = set(scanned.objects())
    objects = {ref: None for event in events if event.body for ref in event.body.objects() if ref in present}
    return Contents(entries, frozenset(event.id for event in events if event.content is not None), list(objects))


def bundle(writer: Writer, labels: Collection[str], extras: Extras, out: Path) -> Made:
    """Sign every log's size and root, then write the archive."""
    folder = writer.folder
    with writer.commit() as commit:
        before = verified_scan(folder)
        chosen = sorted({entry.candidate.id for entry in before.history.select(labels).values()})
        made = commit.add(BundleMade(candidates=chosen, logs=heads_to_sign(commit, before.state)))
    scanned = verified_scan(folder)
    archive.pack(out, _members(folder, scanned, contents(scanned, labels, extras), made))
    signed = next(event for event in scanned.events if event.id == made)
    return Made(made, scanned.state.trust.label(signed.log))


def _members(
    folder: LedgerFolder, scanned: FullScan, held: Contents, made: str
) -> Iterator[tuple[str, Iterable[bytes]]]:
    yield MARKER, [marker_of(folder.id, made)]
    for origin, each in scanned.logs.items():
        yield each.log.name_of(each.log.checkpoint_path), [each.checkpoint.note]
        for first in range(0, each.checkpoint.size, limits.EVENTS_PER_SEGMENT):
            yield each.log.name_of(each.log.segment(first)), _lines(each, first, held.bodies)
        for rival in folder.rival_checkpoints(origin):
            yield f"forks/{origin}/{rival.name}", [rival.read_bytes()]
    for ref in held.objects:
        with folder.objects.path(ref.blake3).open("rb") as stream:
            yield f"objects/{ref.blake3[:2]}/{ref.blake3[2:]}", chunks_of(stream)


def _lines(scanned: ScannedLog, first: int, bodies: Collection[str]) -> Iterator[bytes]:
    with scanned.log.segment(first).open("rb") as stream:
        for line in islice(stream, scanned.checkpoint.size - first):
            header = line.removesuffix(b"\n").partition(b"\t")[0]
            yield line if leaf_hash(header).hex() in bodies else header + b"\n"
