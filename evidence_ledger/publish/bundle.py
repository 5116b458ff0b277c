"""Packing candidates' evidence for an auditor."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from collectors.privacy.identifiers import identifiers
from evidence_ledger.base.current import current_scan
from evidence_ledger.base.destinations import check_files
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.siblings import Sibling
from ledger.actions import bundling
from ledger.disk.conflicts import path_in_repository, repository_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.event import Event
from ledger.state.baselines import with_baselines
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.state.siblings import in_words, siblings
from ledger.wording import first_few, short
from projections.documents.catalog import events_without_subjects
from projections.judge.reviews import reviews_of, superseding

_SHOWN = 20
_HOW_TO_HIDE = (
    "whoever gets the bundle can read those. To hide one, run `evidence redact --containing - --mask --reason TEXT`, "
    "type it when asked, and make the bundle again"
)


class Identifiers(Output):
    """What the bundle's files tell of the machines that they came from."""

    host_names: list[str]
    addresses: list[str]
    home_paths: list[str]
    device_uuids: list[str]


class BundleOutput(Output):
    """`evidence bundle --json`. `event` and `signer`, a writer's name, are null for a dry run. `objects` is a count."""

    event: str | None
    candidates: list[str]
    objects: int
    identifiers: Identifiers
    siblings: list[Sibling]
    signer: str | None


@dataclass(frozen=True)
class Bundled:
    output: BundleOutput
    names: Sequence[str]
    """Of its candidates, for people."""


def bundle(ledger: Handle, candidates: Sequence[str], out: Path | None, dry_run: bool) -> Bundled:
    """It tells what the files would give away before it writes."""
    folder = ledger.folder
    writer = None if dry_run else ledger.writer
    scanned = current_scan(ledger, "make a bundle", signs=not dry_run)
    if out:
        check_files(ledger, scanned.history, [out])
    if writer and out and not os.access(out.parent, os.W_OK):  # the event is committed before the file is written
        raise InputError(f"--out {out}: give a file in a folder that exists and that you may write to")
    held = bundling.contents(scanned, candidates, _further)
    found = identifiers(_opened(folder, held.objects))
    for kind, values in found.items():
        if values:
            ledger.notify(first_few(values, _SHOWN), f"{kind} in it")
    if any(found.values()):
        ledger.notify(_HOW_TO_HIDE, "note")
    chosen = (entry.candidate.id for entry in held.entries.values())
    if left_out := siblings(scanned.history, with_baselines(scanned.history, chosen)):
        ledger.notify(f"the bundle shows that it leaves out {in_words(left_out)}", "note")
    made = bundling.bundle(writer, candidates, _further, out) if writer and out else None
    if made:
        ledger.notify(_what_it_added(folder, made.id), "note")
    output = BundleOutput(
        event=made.id if made else None,
        signer=made.signer if made else None,
        siblings=Sibling.listed(left_out),
        candidates=list(held.entries),
        objects=len(held.objects),
        identifiers=Identifiers(**{kind.lower().replace(" ", "_"): values for kind, values in found.items()}),
    )
    return Bundled(output, scanned.history.names_of(held.entries.values()))


def _what_it_added(folder: LedgerFolder, event: str) -> str:
    share = "Push the ledger to any other copy that an auditor may check"
    if repository_of(folder.root):
        share = f"Commit and push {path_in_repository(folder.root)}/"
    return (
        f"making the bundle added event {short(event)} to the ledger. {share}: "
        "to someone who has verified this bundle, a copy without that event looks rolled back"
    )


def _further(history: History, entry: PlannedCandidate) -> list[Event]:
    """A review of the whole plan bears on a candidate that came later, which its header does not name."""
    reviews = reviews_of(history, entry.plan.name)
    whole = [review for review in reviews if review.body.whole_plan]
    later = [each for review in whole for each in superseding(history, review, reviews)]
    return [*events_without_subjects(history, entry), *(review.event for review in (*whole, *later))]


def _opened(folder: LedgerFolder, objects: Iterable[ObjectRef]) -> Iterator[BinaryIO]:
    for ref in objects:
        with folder.objects.path(ref.blake3).open("rb") as stream:
            yield stream
