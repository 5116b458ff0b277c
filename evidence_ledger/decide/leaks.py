"""Finding a secret that leaked, and redacting all that holds it. Whatever leaves this module has the secret masked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import IO

from collectors.ingest import leak_erasing
from collectors.ingest.leak_search import Findings, Place, Search
from collectors.ingest.redacting import referring_to
from collectors.privacy.secret import Secret
from evidence_ledger.base.errors import as_ledger_error
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.public_text import public_reason
from evidence_ledger.decide.redact import STALE, Holder, Preview, RedactOutput, listed, stopped_passing
from ledger.errors import InputError
from ledger.events.bodies.base import File, ObjectRef
from ledger.model import Model
from ledger.wording import short

_PLACES_TOLD = 50
_OUR_KEYS = {*RedactOutput.model_fields, *Holder.model_fields}


def read_secret(source: Path | IO[bytes]) -> Secret:
    """No message names the file, since a user may have typed the secret in its place."""
    if not isinstance(source, Path):
        return Secret.read(source)
    try:
        with source.open("rb") as stream:
            return Secret.read(stream)
    except OSError as error:
        raise InputError(
            f"cannot read the file given to --containing ({error.strerror}). It takes a file that holds the text, or - "
            "to type it in. If you gave the text itself, take it out of your shell's history"
        ) from None


def find(ledger: Handle, secret: Secret) -> RedactOutput:
    """It writes nothing, and needs no key."""
    with _discreetly(ledger, secret) as ledger:
        found = Search(ledger.folder, secret)()
        holders, unsearched = _holders(ledger, found, found.places), _holders(ledger, found, found.unsearched)
        nothing = RedactOutput(
            event=None, erased=[], gates={}, stopped_passing={}, verdicts={}, lost={}, waiting=[], copies_left=[]
        )
        return _masked(secret, nothing, found=holders, remaining=holders, unsearched=unsearched)


def redact(ledger: Handle, secret: Secret, reason: str, mask: bool, confirm: Callable[[], bool]) -> RedactOutput:
    """As for one object, it goes ahead only if `confirm` says so after the preview. Then it searches again."""
    with _discreetly(ledger, secret) as ledger:
        reason, writer, search = public_reason(secret.masked_in(reason)), ledger.writer, Search(ledger.folder, secret)
        writer.require("approver", "redact")
        first = search()  # the long one, for which no writer has to wait
        asked = leak_erasing.Request(search, reason, mask, _names(ledger, first, first.places))
        foreseen = leak_erasing.rehearse(writer, asked)
        preview, holders = Preview(ledger, foreseen.rehearsal), _holders(ledger, foreseen.found, foreseen.found.places)
        for label, change in preview.changes.items():
            was, now = (side and side.verdict for side in change)
            if now == "qualified" and was != now:
                raise InputError(f"nothing was erased, because that would qualify {label}: redact one thing at a time")
        if foreseen.found.erasable:
            _tell(ledger, holders, foreseen)
            preview.tell()
            if not mask and stopped_passing(preview.changes):
                _offer_masking(ledger, preview, asked)
            preview.ask(confirm)

        def check(now: leak_erasing.Staged) -> None:
            preview.check(now.rehearsal)
            if _erased(now) != _erased(foreseen):
                raise InputError(STALE)

        done, left = leak_erasing.redact(writer, asked, check)
        return _masked(
            secret,
            preview.output(done.rehearsal.tombstone, _erased(done), []),
            tombstones=done.tombstones,
            masked={str(original): str(masked) for original, masked in done.copies.items()},
            found=holders,
            remaining=_holders(ledger, left, left.places),
            unsearched=_holders(ledger, left, left.unsearched),
        )


def in_words(holder: Holder) -> str:
    return f"{holder.what}: {holder.obstacle}" if holder.obstacle else holder.what


@contextmanager
def _discreetly(ledger: Handle, secret: Secret) -> Iterator[Handle]:
    """A candidate, a gate or a file may be named after the secret."""
    discreet = copy(ledger)
    discreet.notify = lambda text, label="warning": ledger.notify(secret.masked_in(text), label)
    for remark in secret.remarks:
        discreet.notify(remark)
    try:
        yield discreet
    except Exception as error:
        told = as_ledger_error(error) or error
        if (masked := secret.masked_in(str(told))) == str(told):
            raise
        raise (type(told) if as_ledger_error(error) else RuntimeError)(masked) from None


def _masked(secret: Secret, output: RedactOutput, **more: object) -> RedactOutput:
    def masked(value: object) -> object:
        if isinstance(value, dict):
            return {key if key in _OUR_KEYS else masked(key): masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(masked, value))
        return secret.masked_in(value) if isinstance(value, str) else value

    return RedactOutput.model_validate(masked(output.model_copy(update=more).as_json()))


def _erased(staged: leak_erasing.Staged) -> list[str]:
    events = (place.event.id for place in staged.found.erasable if place.event)
    return [*map(str, staged.rehearsal.target.objects), *dict.fromkeys(events)]


def _tell(ledger: Handle, holders: Sequence[Holder], foreseen: leak_erasing.Staged) -> None:
    copied = set(map(str, foreseen.copies))
    going = [
        f"{each.what}, of which a masked copy is kept" if each.object in copied else each.what
        for each in holders
        if not each.obstacle
    ]
    named = {place.object for place in foreseen.found.places}
    if pieces := [ref for ref in foreseen.rehearsal.target.objects if ref not in named]:
        going.insert(0, f"the other pieces in which a live run committed these files: {len(pieces):,}")
    if going[_PLACES_TOLD:]:
        going[_PLACES_TOLD:] = [f"and {len(going) - _PLACES_TOLD:,} more, which --list names"]
    for each in going:
        ledger.notify(each, "to be erased")
    for holder in (each for each in holders if each.obstacle):
        ledger.notify(in_words(holder), "cannot be erased")


def _offer_masking(ledger: Handle, preview: Preview, asked: leak_erasing.Request) -> None:
    try:
        masked = leak_erasing.rehearse(ledger.writer, asked._replace(mask=True))
    except InputError:  # then it is no choice
        return
    stopped, still = stopped_passing(preview.changes), stopped_passing(preview.foresee(masked.rehearsal)[0])
    for kept in listed({name: [g for g in gates if g not in still.get(name, ())] for name, gates in stopped.items()}):
        ledger.notify(
            f"--mask stores each file again with the text masked, and these then keep passing: {kept}", "note"
        )


def _names(ledger: Handle, found: Findings, places: Iterable[Place]) -> dict[ObjectRef, str]:
    """Those under which the objects came in."""
    refs = {place.object for place in places if place.object}
    with ledger.index() as index:
        events = [*index.about(ref.blake3 for ref in refs), *referring_to(found.scanned, refs)]
    files = (file for event in events if event.body for file in _files_in(event.body))
    return {file.object: file.name for file in files if file.object in refs}


def _files_in(value: object) -> Iterator[File]:
    if isinstance(value, File):
        yield value
    elif isinstance(value, Model | dict | list):
        for each in value if isinstance(value, list) else dict(value).values():
            yield from _files_in(each)


def _holders(ledger: Handle, found: Findings, places: Sequence[Place]) -> list[Holder]:
    names, holders = _names(ledger, found, places), []
    for path, line, ref, event, obstacle, _ in places:
        place = path.relative_to(ledger.folder.root).as_posix() + (f" line {line}" if line else "")
        if ref:
            what = f"{str(ref)[:19]} ({names.get(ref, 'no event that counts names it')})"
        elif event:
            unlisted = "" if event.log in found.scanned.logs else ", in a log that is not listed"
            what = f"the {event.kind} event {short(event.id)}{unlisted}"
        else:
            what = place if obstacle else f"{place}, which was never committed"
        address = str(ref) if ref else None
        holders.append(Holder(place=place, what=what, object=address, event=event and event.id, obstacle=obstacle))
    return holders
