"""Erasing an object or an event's body behind a tombstone."""

from collections.abc import Callable
from pathlib import Path

from collectors.ingest import redacting
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.public_text import public_reason
from ledger.errors import InputError
from ledger.wording import count, short
from projections.documents.explanation import gates_resting_on


class RedactOutput(Output):
    """`evidence redact --json`. `event` is the tombstone, and null where that was redacted already."""

    event: str | None
    erased: list[str]
    gates: dict[str, list[str]]
    lost: dict[str, list[str]]
    waiting: list[str]


def redact(ledger: Handle, what: str, reason: str, cleaned: Path | None, confirm: Callable[[], bool]) -> RedactOutput:
    """It tells what would be erased and what rests on that, and goes ahead only if `confirm` then says so."""
    reason = public_reason(reason)
    writer, target = ledger.writer, redacting.target_of(ledger.folder, ledger.home, what)
    writer.require("approver", "redact")
    gates = gates_resting_on(target.history, target.dependants)
    resting = ", ".join(f"{label} ({', '.join(names) or 'no gate'})" for label, names in gates.items())
    ledger.notify(_in_words(target), "to be erased")
    ledger.notify(resting or "no gate", "resting on it")
    if not confirm():
        raise InputError("nothing was erased; --yes goes ahead without asking")

    done = redacting.redact(writer, target, reason, cleaned)
    for event, facts in done.lost.items():
        ledger.notify(
            f"the cleaned copy does not repeat {', '.join(facts)}, so these pass nothing; "
            f"event {short(event)} still holds them"
        )
    if target.objects and target.dependants:
        ledger.notify("values that were read from it stay in their events, which `evidence log` lists", "note")
    for waiting in done.waiting:
        ledger.notify(f"{waiting.place}: it counts as erased, and its own writer's next commit cuts it out", "note")
    return RedactOutput(
        event=done.tombstone,
        erased=[target.event.id] if target.event else list(map(str, target.objects)),
        gates=gates,
        lost=done.lost,
        waiting=[event.id for event in done.waiting],
    )


def _in_words(target: redacting.RedactionTarget) -> str:
    if target.event:
        named = f"the body of the {target.event.kind} event {short(target.event.id)}"
    else:
        named = str(target.objects[0])
    if pieces := target.objects[1:]:
        return f"{named}, with {count(len(pieces), 'piece')} of it that a live run kept"
    return named
