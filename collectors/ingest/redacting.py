"""Erasing an object or an event's body behind a signed tombstone, with a cleaned copy in its place if there is one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from collectors.ingest import intake
from collectors.ingest.observation import observe, start_at
from ledger.disk.folder import LedgerFolder, hex_prefix
from ledger.disk.home import Home
from ledger.disk.os_errors import storage_error
from ledger.errors import InputError, UncertainError
from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.files import ObjectStored
from ledger.events.bodies.runs import AboutRun, FactsReplaced
from ledger.events.bodies.trust import Redacted
from ledger.events.event import Event
from ledger.index.index import open_index
from ledger.plan.comparison import same
from ledger.state.history import History
from ledger.state.run import FactsEvent, PlannedCandidate, Run
from ledger.verify.full_scan import full_scan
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
    """The one that was named, then the pieces and earlier states of it that a live run kept."""
    dependants: list[Event] = field(default_factory=list)

    @property
    def is_erased(self) -> bool:
        state = self.history.state
        return self.event.id in state.erased_events if self.event else state.erased_objects.issuperset(self.objects)


@dataclass(frozen=True)
class Redaction:
    tombstone: str | None
    lost: dict[str, list[str]]
    """By event, the facts that the cleaned copy does not give again. Their old values stay in that event."""
    waiting: list[Event]


def target_of(folder: LedgerFolder, home: Home, text: str) -> RedactionTarget:
    prefix, scanned = hex_prefix(text, "an object or an event"), full_scan(folder)
    refs = list({ref: None for log in scanned.logs.values() for ref in log.objects if ref.blake3.startswith(prefix)})
    with open_index(folder, home) as index:
        events = [] if text.startswith("blake3:") else index.events_starting_with(prefix)
    if len(refs) + len(events) != 1:
        raise InputError(
            f"several objects or events start with {text}" if refs or events else f"no object or event is {text}"
        )
    for event in events:
        if not event.is_erasable:
            raise InputError(f"a {event.kind} event cannot be erased: without it the ledger could not be judged")
        return RedactionTarget(scanned.history, event, dependants=[event])
    objects = list(
        dict.fromkeys([*refs, *(ref for run in scanned.history.runs.values() for ref in _kin(run, refs[0]))])
    )
    dependants = [event for event in scanned.events if event.body and not set(objects).isdisjoint(event.body.objects())]
    return RedactionTarget(scanned.history, None, objects, dependants)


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


def redact(writer: Writer, target: RedactionTarget, reason: str, cleaned: Path | None) -> Redaction:
    """The tombstone is committed before a byte goes. To redact the same thing again only finishes the erasing."""
    if cleaned and target.event:
        raise InputError("--replace is for an object: an event's body can only be erased")
    tombstone, lost = None, {}
    with writer.commit() as commit:
        commit.require("approver", "redact")
        if cleaned or not target.is_erased:
            replacement = intake.take_in(commit, cleaned) if cleaned else None
            if replacement and replacement.object in target.objects:
                raise InputError(f"{cleaned} has the very bytes that are to be erased")
            event, body = (target.event.id, target.event.body) if target.event else (None, None)
            run = body.run if isinstance(body, AboutRun) else None
            tombstone = commit.add(
                Redacted(erased=target.objects, event=event, run=run, replacement=replacement, reason=reason)
            )
            if replacement:
                commit.add(ObjectStored(file=replacement))
                lost = dict(_read_again(commit, target, replacement, tombstone))
    try:
        with writer.locked(), open_index(writer.folder, writer.home) as index:
            clear_temporary_files(writer.folder)
            waiting = sweep(writer.folder, index, commit.origin)
            settle(writer.folder, target.objects)
    except OSError as error:
        raise UncertainError(
            f"the tombstone is committed, but the erasing failed ({storage_error(error)}): run `evidence redact` again"
        ) from error
    return Redaction(tombstone, lost, waiting)


def _read_again(
    commit: Commit, target: RedactionTarget, cleaned: File, tombstone: str
) -> Iterator[tuple[str, list[str]]]:
    history = target.history
    for run in history.runs.values():
        for role, evidence in run.evidence.items():
            files = [each.body.file.object for each in (evidence, run.replacements.get(role)) if each]
            entry = history.entry_in(evidence.body.plan, evidence.body.candidate)
            if entry and target.objects[0] in files:
                again = _same_start(commit, entry, run, evidence, cleaned)
                commit.add(FactsReplaced(**again, tombstone=tombstone), entry.version)
                values = {fact["name"]: fact["value"] for fact in again["facts"]}
                if lost := [
                    f.name for f in evidence.body.facts if f.name not in values or not same(f.value, values[f.name])
                ]:
                    yield evidence.id, lost


def _same_start(
    commit: Commit, entry: PlannedCandidate, run: Run, evidence: FactsEvent, cleaned: File
) -> dict[str, Any]:
    body = evidence.body
    with commit.open(cleaned.object) as stream:
        starts = observe(entry, run.mode, body.role, cleaned, body.scope, stream, cleaned.name)
    return start_at(starts, body.first_line).body(run.id).stored()
