"""Erasing an object or an event's body behind a signed tombstone, with a cleaned copy in its place if there is one."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from collectors.ingest import intake
from collectors.ingest.observation import observe, start_at
from collectors.ingest.same_prompts import same_prompts
from ledger import limits
from ledger.actions import other_copies
from ledger.actions.storing import name_of
from ledger.disk.folder import LedgerFolder, hex_prefix
from ledger.disk.home import Home
from ledger.disk.os_errors import storage_error
from ledger.errors import InputError, UncertainError
from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.files import ObjectStored
from ledger.events.bodies.runs import AboutRun, FactsObserved, FactsReplaced
from ledger.events.bodies.trust import Redacted
from ledger.events.event import Event, Signed
from ledger.index.index import open_index
from ledger.state.history import History
from ledger.state.run import Run
from ledger.state.trust import ListedLog
from ledger.verify.full_scan import FullScan, full_scan
from ledger.wording import short
from ledger.write.commit import Commit
from ledger.write.erasure import clear_temporary_files, settle, sweep
from ledger.write.writer import Writer


@dataclass(frozen=True)
class RedactionTarget:
    """What is to be erased, and what rests on it."""

    history: History
    event: Event | None = None
    objects: list[ObjectRef] = field(default_factory=list)
    """The one that was named, then its pieces, and the shorter and longer copies that go with it."""
    dependants: list[Event] = field(default_factory=list)
    copies_left: dict[ObjectRef, str] = field(default_factory=dict)
    """Files that may hold the same text, and stay until they are named; with what each is."""

    @property
    def is_erased(self) -> bool:
        state = self.history.state
        return self.event.id in state.erased_events if self.event else state.erased_objects.issuperset(self.objects)


class _Cleaned(NamedTuple):
    path: Path
    content: BinaryIO
    masked_lines: list[int]

    def stored(self, commit: Commit) -> File:
        self.content.seek(0)
        chunks = iter(partial(self.content.read, limits.MIB), b"")
        return intake.record(commit, name_of(self.path), chunks, self.masked_lines)


class Request(NamedTuple):
    what: str
    reason: str
    cleaned: _Cleaned | None


class Rehearsal(NamedTuple):
    target: RedactionTarget
    tombstone: str | None
    after: History
    lost: dict[str, list[str]]
    """By event, the facts that the cleaned copy does not give again. Their old values stay in that event."""


class Reading(NamedTuple):
    """What a cleaned copy gives, for one event that was read from the original."""

    original: str
    again: FactsObserved
    version: int
    lost: list[str]


class Redaction(NamedTuple):
    tombstone: str | None
    waiting: list[Event]


def _target_of(folder: LedgerFolder, home: Home, text: str, cleaned: File | None) -> RedactionTarget:
    prefix, scanned = hex_prefix(text, "an object or an event"), full_scan(folder)
    known = {*scanned.state.erased_objects, *(ref for log in scanned.logs.values() for ref in log.objects)}
    refs = [ref for ref in known if ref.blake3.startswith(prefix)]
    with open_index(folder, home) as index:
        events = [] if text.startswith("blake3:") else index.events_starting_with(prefix)
    if not refs and not events and folder.objects.starting_with(prefix):
        refs = [folder.object_named(prefix)]  # the body that named it was erased, or its event was lost
    if len(refs) + len(events) != 1:
        raise InputError(
            f"several objects or events start with {text}" if refs or events else f"no object or event is {text}"
        )
    for event in events:
        if not event.is_erasable:
            raise InputError(f"a {event.kind} event cannot be erased: without it the ledger could not be judged")
        return RedactionTarget(scanned.history, event, dependants=[event])
    objects = with_pieces(scanned.history, refs[0])
    going, left = _copies(folder, home, scanned, objects, cleaned)
    objects += going
    staying = dict.fromkeys(left, "another copy of the file") | same_prompts(scanned.history, objects)
    return RedactionTarget(scanned.history, None, objects, referring_to(scanned, objects), staying)


def referring_to(scanned: FullScan, objects: Iterable[ObjectRef]) -> list[Event]:
    wanted = set(objects)
    return [event for event in scanned.events if event.body and not wanted.isdisjoint(event.body.objects())]


def _copies(
    folder: LedgerFolder, home: Home, scanned: FullScan, objects: list[ObjectRef], cleaned: File | None
) -> tuple[list[ObjectRef], list[ObjectRef]]:
    """Those that go too, and those that stay. Only a run's file takes any along, and none that something rests on."""
    state = scanned.state
    replacements = [cleaned, *(tombstone.body.replacement for tombstone in state.tombstones)]
    cleaned_copies = {file.object for file in replacements if file}
    in_use = {ref for event in scanned.events if event.body for ref in event.body.objects()}
    unused = set(scanned.objects()) - in_use - cleaned_copies
    read = (each.body.file for run in scanned.history.runs.values() for each in run.evidence.values())
    names = {file.name for file in read if file.object in objects}

    whole = max(objects, key=lambda ref: ref.size)
    found = list(other_copies.longer_or_shorter(folder, whole))
    going = [ref for ref in found if names and ref in unused]
    with open_index(folder, home) as index:
        found += other_copies.of_the_same_name(index, names, unused if names else ())
    settled = {*objects, *going, *state.erased_objects, *([cleaned.object] if cleaned else [])}
    return going, [ref for ref in dict.fromkeys(found) if ref not in settled]


def with_pieces(history: History, ref: ObjectRef) -> list[ObjectRef]:
    return list(dict.fromkeys([ref, *(each for run in history.runs.values() for each in _kin(run, ref))]))


def _kin(run: Run, ref: ObjectRef) -> Iterator[ObjectRef]:
    """A live run holds each file several times over: in pieces, and joined at each point where it was read."""
    for pieces in run.pieces.values():
        files = [each.body.file for each in (*run.evidence.values(), *run.superseded)] + [
            each.body.file for each in pieces
        ]
        family = [file.object for file in files if file.name == pieces[0].body.file.name]
        if ref in family and not (run.finished or run.retracted or run.late):
            raise InputError(
                f"run {short(run.id)} is unfinished, and would join these bytes into a new file: "
                "wait for it to end, or retract it"
            )
        if ref in family:
            yield from family


@contextmanager
def request(what: str, reason: str, cleaned: Path | None) -> Iterator[Request]:
    """The cleaned copy is read once: it may be a pipe, and what is committed must be what was rehearsed."""
    with tempfile.TemporaryFile() as kept:
        lines: list[int] = []
        kept.writelines(intake.masked(cleaned, lines) if cleaned else ())
        yield Request(what, reason, _Cleaned(cleaned, kept, lines) if cleaned else None)


def rehearse(writer: Writer, asked: Request) -> Rehearsal:
    """Go through all of the commit, and write nothing."""
    with writer.commit() as commit:
        rehearsal = _stage(commit, writer, asked)
        commit.abandon()
    return rehearsal


def redact(writer: Writer, asked: Request, check: Callable[[Rehearsal], None]) -> Redaction:
    """The tombstone is committed before a byte goes. To redact the same thing again only finishes the erasing.

    `check` may raise, and then nothing is committed.
    """
    with writer.commit() as commit:
        staged = _stage(commit, writer, asked)
        check(staged)
    with erasing(writer):
        waiting = carry_out(writer, commit.origin, staged.target.objects)
    return Redaction(staged.tombstone, waiting)


@contextmanager
def erasing(writer: Writer) -> Iterator[None]:
    """For what follows the commit of a tombstone."""
    try:
        with writer.locked():
            yield
    except OSError as error:
        raise UncertainError(
            f"the redaction is recorded, but the erasing failed ({storage_error(error)}): run `evidence redact` again"
        ) from error


def carry_out(writer: Writer, own: str, objects: Iterable[ObjectRef]) -> list[Event]:
    """Every tombstone so far. Returns the events whose bodies must wait for their own writer."""
    with open_index(writer.folder, writer.home) as index:
        clear_temporary_files(writer.folder)
        waiting = sweep(writer.folder, index, own)
        settle(writer.folder, objects)
    return waiting


def _stage(commit: Commit, writer: Writer, asked: Request) -> Rehearsal:
    commit.require("approver", "redact")
    replacement = asked.cleaned.stored(commit) if asked.cleaned else None
    target = _target_of(writer.folder, writer.home, asked.what, replacement)
    if asked.cleaned and target.event:
        raise InputError("--replace is for an object: an event's body can only be erased")
    if target.is_erased and not asked.cleaned:
        return Rehearsal(target, None, target.history, {})
    if asked.cleaned and replacement and replacement.object in target.objects:
        raise InputError(f"{asked.cleaned.path} has the very bytes that are to be erased")
    if target.event:
        return rehearsed(commit, target, erase_body(commit, target.event, asked.reason), {})
    readings = list(read_again(commit, target.history, target.objects[0], replacement)) if replacement else []
    tombstone = erase_objects(commit, target.objects, asked.reason, replacement, readings)
    return rehearsed(commit, target, tombstone, lost_in(readings))


def erase_body(commit: Commit, event: Event, reason: str) -> str:
    run = event.body.run if isinstance(event.body, AboutRun) else None
    return commit.add(Redacted(event=event.id, run=run, reason=reason))


def erase_objects(
    commit: Commit, objects: list[ObjectRef], reason: str, cleaned: File | None, readings: Iterable[Reading]
) -> str:
    tombstone = commit.add(Redacted(erased=objects, replacement=cleaned, reason=reason))
    if cleaned:
        commit.add(ObjectStored(file=cleaned))
    for reading in readings:
        commit.add(FactsReplaced(**reading.again.stored(), tombstone=tombstone), reading.version)
    return tombstone


def rehearsed(commit: Commit, target: RedactionTarget, tombstone: str | None, lost: dict[str, list[str]]) -> Rehearsal:
    added, state = commit.events(), target.history.state
    tombstones = [*state.tombstones, *(Signed(each, each.body) for each in added if isinstance(each.body, Redacted))]
    trust = copy(state.trust)
    if added and commit.origin not in trust.logs:  # a job's first commit opens its log. Only its role matters here
        trust.logs = trust.logs | {commit.origin: ListedLog(trust.owner, commit.role, added[0])}
    after = target.history.with_events(added, replace(state, trust=trust, tombstones=tombstones))
    return Rehearsal(target, tombstone, after, lost)


def read_again(commit: Commit, history: History, original: ObjectRef, cleaned: File) -> Iterator[Reading]:
    """For each run whose facts rest on the original."""
    for run in history.runs.values():
        for role, evidence in run.evidence.items():
            files = [each.body.file.object for each in (evidence, run.replacements.get(role)) if each]
            body = evidence.body
            if original in files and (entry := history.entry_in(body.plan, body.candidate)):
                with commit.open(cleaned.object) as stream:
                    starts = observe(entry, run.mode, role, cleaned, body.scope, stream, cleaned.name)
                again = start_at(starts, body.first_line)
                yield Reading(evidence.id, again.body(run.id), entry.version, again.departures_from(body))


def lost_in(readings: Iterable[Reading]) -> dict[str, list[str]]:
    return {each.original: each.lost for each in readings if each.lost}
