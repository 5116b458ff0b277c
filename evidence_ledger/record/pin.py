"""Pinning upstream sources, and checking them against their pins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import PlainSerializer

from collectors.pins import drift, locators, manifests, planned, recording
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output
from ledger.errors import InputError
from ledger.events.bodies.pins import PINS, SourcePinned
from ledger.model import Model
from ledger.plan.labels import is_among


class PinnedSource(Output):
    """`pin` is the body of the pin's event."""

    locator: str
    state: recording.State
    event: str | None
    object: str | None
    pin: Annotated[SourcePinned, PlainSerializer(Model.stored)] | None
    reason: str | None
    discrepancies: list[str]
    notes: list[str]


class PinOutput(Output):
    """`evidence pin --json`."""

    changed: bool
    pins: list[PinnedSource]

    @property
    def outcome(self) -> Outcome:
        if any(each.state == "drifted" or each.discrepancies for each in self.pins):
            return "failed"
        return "inconclusive" if any(each.state == "unreachable" for each in self.pins) else "holds"


def pin(ledger: Handle, texts: Sequence[str], platform: str | None, check: bool) -> PinOutput:
    """With no locator, it pins what the plans name, or checks every pin."""
    here = Path.cwd()
    platform = manifests.platform_named(platform) if platform is not None else None
    labels = _labels_among(ledger, texts)
    if check and labels:
        raise InputError(f"'{labels[0]}' names candidates, and --check takes locators; with none, it checks every pin")
    requests = [locators.request_for(text, here, platform) for text in dict.fromkeys(texts) if text not in labels]
    if check:
        with ledger.index() as index:
            history = index.history([PINS])
        results = drift.check(history, requests, here)
    else:
        results = recording.pin(ledger.writer, requests) if requests else []
        results += planned.pin_plans(ledger.writer, here, platform, labels) if labels or not requests else []
    return PinOutput(changed=any(each.state == "pinned" for each in results), pins=list(map(_described, results)))


def _labels_among(ledger: Handle, texts: Sequence[str]) -> list[str]:
    """Those that name candidates. What is a path here, or a name that a plan gives as a source, stays a locator."""
    if not texts:
        return []
    with ledger.index() as index:
        entries = index.history().entries().values()
    sources = {name for each in entries for name in (each.candidate.model, each.candidate.image, *each.candidate.pins)}
    return [
        text
        for text in texts
        if text not in sources
        and any(is_among(text, each.plan.name, each.name) for each in entries)
        and not Path(text).exists()
    ]


def _described(result: recording.PinResult) -> PinnedSource:
    event, body = result.pin or (None, None)
    return PinnedSource(
        locator=result.locator,
        state=result.state,
        event=event,
        object=str(body.file.object) if body and body.file else None,
        pin=body,
        reason=result.reason,
        discrepancies=list(result.discrepancies),
        notes=list(result.notes),
    )
