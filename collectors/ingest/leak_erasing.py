"""Redacting all that holds a secret in one commit, with masked copies in place of files if they are wanted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from collectors.ingest import intake, redacting
from collectors.ingest.leak_search import Findings, Place, Search
from collectors.ingest.same_prompts import same_prompts
from collectors.privacy.secret import Secret, blocks_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import DamageError, InputError
from ledger.events.bodies.base import File, ObjectRef
from ledger.state.history import History
from ledger.write import leftovers
from ledger.write.commit import Commit
from ledger.write.erasure import settle
from ledger.write.writer import Writer


class Request(NamedTuple):
    search: Search
    reason: str
    mask: bool
    names: Mapping[ObjectRef, str]
    """For the masked copies."""


class Staged(NamedTuple):
    found: Findings
    rehearsal: redacting.Rehearsal
    tombstones: list[str]
    copies: dict[ObjectRef, ObjectRef]
    """By the original."""


def rehearse(writer: Writer, asked: Request) -> Staged:
    with writer.commit() as commit:
        staged = _stage(commit, writer.folder, asked)
        commit.abandon()
    return staged


def redact(writer: Writer, asked: Request, check: Callable[[Staged], None]) -> tuple[Staged, Findings]:
    """Also gives what a search finds afterwards. As for one object, to do it again only finishes the erasing."""
    with writer.commit() as commit:
        staged = _stage(commit, writer.folder, asked)
        check(staged)
    with redacting.erasing(writer):
        found = asked.search(commit.origin)
        settle(writer.folder)  # the tombstones must outlast a power cut before a byte goes
        _cut(writer.folder, found)
        redacting.carry_out(writer, commit.origin, found.scanned.state.erased_objects)
        return staged, asked.search(commit.origin)


def _cut(folder: LedgerFolder, found: Findings) -> None:
    """No body waits for its writer here: a job's never comes back, and a conflict in git is the lesser harm."""
    by_segment: dict[Path, list[Place]] = defaultdict(list)
    for place in found.erasable:
        if place.line and (not place.event or place.event.id in found.scanned.state.erased_events):
            by_segment[place.path].append(place)
    for segment, places in by_segment.items():
        keep = min((place.line - 1 for place in places if place.line and not place.event), default=None)
        leftovers.cut(folder, segment, {place.event.id for place in places if place.event}, keep)


def _stage(commit: Commit, folder: LedgerFolder, asked: Request) -> Staged:
    commit.require("approver", "redact")
    found, secret = asked.search(commit.origin), asked.search.secret
    history, state = found.scanned.history, found.scanned.state
    events = {p.event.id: p.event for p in found.erasable if p.event and p.event.id not in state.erased_events}
    holders = {p.object: p for p in found.erasable if p.object and p.object not in state.erased_objects}
    tombstones, objects, copies, lost = [], [], {}, dict[str, list[str]]()
    for family in _families(history, list(holders)):
        original, copy, readings = family[0], None, []
        if asked.mask and not holders[original].is_packed:
            copy = _masked_copy(commit, folder, secret, original, asked.names.get(original, "masked"))
        if copy and copy.object not in state.erased_objects:
            with suppress(InputError):  # the mask has made it unreadable, as in place of a number in JSON
                readings = list(redacting.read_again(commit, history, original, copy))
            readings = [each for each in readings if each.original not in events]
            copies[original] = copy.object
        else:
            copy = None
        tombstones.append(redacting.erase_objects(commit, family, asked.reason, copy, readings))
        objects += family
        lost |= redacting.lost_in(readings)
    tombstones += (redacting.erase_body(commit, event, asked.reason) for event in events.values())
    if secret.is_in(line for lines in commit.lines.values() for line in lines):
        raise InputError(
            "nothing was erased, because the record of the redaction would hold the text too: it is a word of the "
            "ledger's own, such as an id, or a parser reads it from the masked copy"
        )
    dependants = [*events.values(), *redacting.referring_to(found.scanned, objects)]
    target = redacting.RedactionTarget(history, None, objects, dependants, same_prompts(history, objects))
    return Staged(found, redacting.rehearsed(commit, target, next(iter(tombstones), None), lost), tombstones, copies)


def _families(history: History, holders: list[ObjectRef]) -> Iterator[list[ObjectRef]]:
    """Each takes one tombstone: a file, and a live run's pieces of it. One that facts rest on goes only if it must."""
    read = {
        each.body.file.object
        for run in history.runs.values()
        for each in (*run.evidence.values(), *run.replacements.values())
    }
    taken = set(history.state.erased_objects)
    for ref in sorted(holders, key=lambda ref: (ref not in read, -ref.size, ref.blake3)):
        if ref not in taken:
            family = [ref, *(each for each in redacting.with_pieces(history, ref)[1:] if each not in read)]
            yield [each for each in family if each not in taken]
            taken.update(family)


def _masked_copy(commit: Commit, folder: LedgerFolder, secret: Secret, ref: ObjectRef, name: str) -> File | None:
    """None for a damaged file, for a piece that holds only a part of the secret, and where a mask leaves it in."""
    lines: list[int] = []
    with suppress(DamageError), folder.open_object(ref) as original:
        copy = intake.record(commit, secret.masked_in(name), secret.masked(original, lines), lines)
        with commit.open(copy.object) as stream:
            return copy if lines and not secret.is_in(blocks_of(stream)) else None
    return None
