"""Putting what was found into the ledger, unless it is there already."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from collectors.ingest import intake
from collectors.pins import locators, model_files
from collectors.pins.errors import Unreachable
from collectors.pins.found import Found
from collectors.pins.locators import Request
from collectors.privacy.credentials import mask_stream
from ledger.errors import InputError, LimitError
from ledger.events.bodies.base import File
from ledger.events.bodies.pins import PINS, SourcePinned
from ledger.events.event import Signed
from ledger.events.locator import spelling
from ledger.index.index import open_index
from ledger.write.commit import Commit
from ledger.write.writer import Writer

State = Literal["pinned", "unchanged", "holds", "drifted", "unreachable"]


class Pin(NamedTuple):
    event: str
    body: SourcePinned


@dataclass(frozen=True)
class PinResult:
    locator: str
    state: State
    pin: Pin | None = None
    reason: str | None = None
    discrepancies: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass
class _Masked:
    data: bytes
    lines: list[int] = field(default_factory=list)


def oldest_first(pins: Iterable[Signed[SourcePinned]]) -> list[Pin]:
    return sorted((Pin(each.id, each.body) for each in pins), key=lambda p: p.body.retrieved_at)


def thing(body: SourcePinned) -> tuple[object, ...]:
    """What it is a pin of, whatever the revision."""
    return body.source, body.name.casefold(), body.path, body.lines, body.platform


def pin(writer: Writer, requests: Sequence[Request]) -> list[PinResult]:
    """One bad locator refuses them all. One that cannot be reached leaves the others to be recorded."""
    found, missed = [], []
    for request in requests:
        try:
            found.append((request, locators.read(request)))
        except Unreachable as error:
            missed.append(PinResult(request.shown, "unreachable", reason=str(error)))
        except InputError as error:
            raise InputError(f"cannot pin {request.shown}: {error}") from None
    return [*record(writer, found), *missed]


def record(writer: Writer, found: Sequence[tuple[Request, Found]], restamp: bool = False) -> list[PinResult]:
    """With `restamp`, a folder that was only touched is recorded again, so that the next run need not hash it."""
    contents = (data for _, each in found for data in (each.data, each.index, each.config, each.quant_config))
    masked = {data: _masked(data) for data in contents if data}
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        history = index.history([PINS])
        own = history.state.trust.logs.get(commit.origin)
        pins, outcomes = oldest_first(history.pins(own.only_for if own else None)), {}
        # A hub's pin goes first, for a folder to be compared with.
        for number, (request, each) in sorted(enumerate(found), key=lambda item: item[1][1].body.source != "hub"):
            body, notes = _compared(each.body, each.downloaded_at, pins), list(each.notes)
            earlier = _latest(request, body, pins)
            if earlier and _says_as_much(earlier.body, body, restamp):
                outcomes[number] = PinResult(request.shown, "unchanged", earlier, None, body.discrepancies, notes)
                continue
            if earlier and not _is_alike(earlier.body, body):
                notes.append(f"it has changed since it was pinned at {earlier.body.retrieved_at}")
            body = _with_files(commit, body, each, masked, notes)
            pins.append(new := Pin(commit.add(body), body))
            wrong = [*body.discrepancies, *_compare_snapshots(commit, new, pins)]
            outcomes[number] = PinResult(request.shown, "pinned", new, None, wrong, notes)
    return [outcomes[number] for number in sorted(outcomes)]


def _latest(request: Request, body: SourcePinned, pins: Sequence[Pin]) -> Pin | None:
    """Asked for by its commit, a source is known under whichever branch it was first pinned."""
    path = spelling(request.locator.name) if request.locator.source == "local" else None
    same = [
        pin
        for pin in pins
        if thing(pin.body) == thing(body)
        and (pin.body.asked == body.asked if body.asked else pin.body.revision == body.revision)
        and (path is None or path in pin.body.spellings)
    ]
    return same[-1] if same else None


def _is_alike(one: SourcePinned, other: SourcePinned) -> bool:
    """A Docker engine tells less of an image than its registry does, and may give it another id."""
    if one.source == "image" and not (one.sha256 and other.sha256):
        return one.revision == other.revision
    return one.substance == other.substance


def _says_as_much(earlier: SourcePinned, body: SourcePinned, restamp: bool) -> bool:
    return (
        _is_alike(earlier, body)
        and earlier.discrepancies == body.discrepancies
        and bool(earlier.sha256) >= bool(body.sha256)
        and earlier.in_run >= body.in_run
        and bool(earlier.compared_with) >= bool(body.compared_with)
        and (not restamp or earlier.stamp == body.stamp)
    )


def hub_pin_at(commit: str | None, body: SourcePinned, pins: Sequence[Pin]) -> Pin | None:
    """A snapshot says which model it is of. A plain download tells only its commit."""
    at_commit = [pin for pin in pins if pin.body.source == "hub" and pin.body.revision == commit]
    named = [pin for pin in at_commit if not body.revision or pin.body.name.casefold() == body.name.casefold()]
    return named[-1] if named and body.source == "folder" else None


def _compared(body: SourcePinned, commit: str | None, pins: Sequence[Pin]) -> SourcePinned:
    if not (hub := hub_pin_at(commit, body, pins)):
        return body
    wrong = model_files.discrepancies(body.files, hub.body.files)
    return body.model_copy(update={"compared_with": hub.event, "discrepancies": wrong})


def _compare_snapshots(commit: Commit, hub: Pin, pins: list[Pin]) -> list[str]:
    """A snapshot that was pinned before its hub is recorded again, with what the comparison shows."""
    snapshots = [pin for pin in pins if hub_pin_at(pin.body.revision, pin.body, [hub])]
    if not snapshots or snapshots[-1].body.compared_with:
        return []
    body = _compared(snapshots[-1].body, hub.body.revision, [hub])
    pins.append(Pin(commit.add(body), body))
    return [f"in the pinned snapshot, {line}" for line in body.discrepancies]


def _masked(data: bytes) -> _Masked | None:
    lines: list[int] = []
    try:
        return _Masked(b"".join(mask_stream(io.BytesIO(data), lines)), lines)
    except LimitError:
        return None


def _with_files(
    commit: Commit, body: SourcePinned, found: Found, masked: dict[bytes, _Masked | None], notes: list[str]
) -> SourcePinned:
    def kept(name: str, data: bytes | None) -> File | None:
        if data is None:
            return None
        if not (clean := masked.get(data, _Masked(b""))):
            notes.append(f"{name} was hashed and not kept, having a line too long to search for credentials")
            return None
        if clean.lines:
            notes.append(f"credentials were masked in the kept copy of {name}, first on line {clean.lines[0]}")
        return intake.record(commit, name, [clean.data], clean.lines)

    last_part = (body.path or body.name.partition("?")[0]).rstrip("/").rpartition("/")[2]
    name = "SHA256SUMS" if body.files else "manifest.json" if body.source == "image" else last_part
    config = kept(model_files.CONFIG, found.config)
    configs = {model_files.CONFIG: config, model_files.QUANT_CONFIG: kept(model_files.QUANT_CONFIG, found.quant_config)}
    files = [each.model_copy(update={"file": configs.get(each.path, each.file)}) for each in body.files]
    update = {"file": kept(name, found.data), "index": kept("index.json", found.index), "files": config and files}
    return body.model_copy(update={key: value for key, value in update.items() if value})
