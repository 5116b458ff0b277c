"""Erasing an object or an event's body behind a tombstone."""

from collections.abc import Callable, Iterator, Set
from pathlib import Path

from collectors.ingest import redacting
from evidence_ledger.base.current import doubted
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.public_text import public_reason
from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.verify.old_copy import Known
from ledger.wording import count, first_few, short
from projections.documents.consequences import Consequence, consequences
from projections.documents.explanation import gates_resting_on


class VerdictChange(Output):
    """A side is null where no plan that can be read has the candidate."""

    before: str | None
    after: str | None


class RedactOutput(Output):
    """`evidence redact --json`. `event` is the tombstone, and null where that was redacted already.

    By candidate, `gates` rested on what was erased, and `stopped_passing` passed before and do not pass after.
    `copies_left` are the stored files that may hold the same text, and were not erased.
    """

    event: str | None
    erased: list[str]
    gates: dict[str, list[str]]
    stopped_passing: dict[str, list[str]]
    verdicts: dict[str, VerdictChange]
    lost: dict[str, list[str]]
    waiting: list[str]
    copies_left: list[str]


def redact(ledger: Handle, what: str, reason: str, cleaned: Path | None, confirm: Callable[[], bool]) -> RedactOutput:
    """It tells what would be erased and what would come of that, and goes ahead only if `confirm` then says so.

    No lock is held while the user thinks, so what would come of it is worked out again before the commit.
    """
    reason, writer = public_reason(reason), ledger.writer
    with redacting.request(what, reason, cleaned) as asked:
        foreseen = redacting.rehearse(writer, asked)
        target, unreadable = foreseen.target, ledger.folder.unreadable(foreseen.target.history.objects())
        changes, known = _foresee(ledger, foreseen, unreadable)
        gates = gates_resting_on(target.history, target.dependants)
        for label, change in changes.items():
            gates[label] = list(dict.fromkeys([*gates.get(label, ()), *change.gates]))
        _preview(ledger, foreseen, gates, changes)
        for warning in known.warnings:
            ledger.notify(warning)
        if known.lacks:
            ledger.notify("nobody qualifies in this copy: once those events are back, more may change than is shown")
        if not confirm():
            raise InputError("nothing was erased; --yes goes ahead without asking")

        def check(now: redacting.Rehearsal) -> None:
            same_files = (now.target.objects, now.target.copies_left) == (target.objects, target.copies_left)
            if not same_files or _foresee(ledger, now, unreadable) != (changes, known):
                raise InputError("nothing was erased, because the ledger has changed since the preview: redact again")

        done = redacting.redact(writer, asked, check)

    for waiting in done.waiting:
        ledger.notify(f"{waiting.place}: it counts as erased, and its own writer's next commit cuts it out", "note")
    verdicts = {label: [side and side.verdict for side in change] for label, change in changes.items()}
    return RedactOutput(
        event=done.tombstone,
        erased=[target.event.id] if target.event else list(map(str, target.objects)),
        gates=gates,
        stopped_passing=_stopped_passing(changes),
        verdicts={label: VerdictChange(before=was, after=now) for label, (was, now) in verdicts.items() if was != now},
        lost=foreseen.lost,
        waiting=[event.id for event in done.waiting],
        copies_left=list(map(str, target.copies_left)),
    )


def _foresee(
    ledger: Handle, rehearsal: redacting.Rehearsal, unreadable: Set[ObjectRef]
) -> tuple[dict[str, Consequence], Known]:
    """What would change, as `gates` judges, and what this copy is known to lack."""
    before, known = doubted(ledger, rehearsal.target.history)
    after = doubted(ledger, rehearsal.after)[0] if known.lacks else rehearsal.after
    return consequences(before, after, unreadable), known


def _preview(
    ledger: Handle, foreseen: redacting.Rehearsal, gates: dict[str, list[str]], changes: dict[str, Consequence]
) -> None:
    target = foreseen.target
    ledger.notify(_in_words(target), "to be erased")
    if any(gates.values()):
        ledger.notify(_listed(gates), "resting on it")
    if stopped := _stopped_passing(changes):
        ledger.notify(_listed(stopped), "will stop passing")
    told = [f"{label} {words}" for label, change in changes.items() for words in _effects(change)]
    told += [
        f"no candidate that is added to the plan {plan} can qualify; put new recipes in a plan of another name"
        for plan in foreseen.after.plans
        if foreseen.after.erased_reviews(plan) and not target.history.erased_reviews(plan)
    ]
    for line in told or ["no verdict changes"]:
        ledger.notify(line, "afterwards")
    for event, facts in foreseen.lost.items():
        ledger.notify(
            f"the cleaned copy does not repeat {', '.join(facts)}, so these pass nothing; "
            f"event {short(event)} still holds them"
        )
    for ref, what in target.copies_left.items():
        ledger.notify(copy_left_in_words(str(ref), what))
    if target.objects and target.dependants:
        ledger.notify("values that were read from it stay in their events, which `evidence log` lists", "note")
    named = target.event.body.objects() if target.event and target.event.body else ()
    if kept := [str(ref)[:19] for ref in named if ref not in target.history.state.erased_objects]:
        ledger.notify(f"the files that it names stay until they are redacted too: {first_few(kept, 5)}", "note")


def copy_left_in_words(address: str, what: str = "another file") -> str:
    return f"{what} stays, and may hold the same text: `evidence redact {address[:19]} --reason TEXT`"


def _stopped_passing(changes: dict[str, Consequence]) -> dict[str, list[str]]:
    return {
        label: names
        for label, change in changes.items()
        if (names := [name for name, (was, _) in change.gates.items() if was == "passed"])
    }


def _effects(change: Consequence) -> Iterator[str]:
    before, after = change
    if not after:
        yield "can no longer be judged"
    elif not before or before.candidate != after.candidate:
        yield f"is the candidate of an earlier revision, and {after.verdict}"
    elif before.verdict != after.verdict:
        yield f"is {after.verdict}, no longer {before.verdict}"
    if hidden := [name for name, (was, _) in change.gates.items() if was == "failed"]:
        yield f"no longer shows that it failed {', '.join(hidden)}"
    if before and before.promoted and not (after and after.promoted):
        yield "is no longer promoted"
    if before and after:
        if lifted := [each for each in before.blocked_by if each not in after.blocked_by]:
            yield f"no longer shows that it is blocked by {', '.join(lifted)}"
        if back := [each for each in after.blocked_by if each not in before.blocked_by]:
            yield f"is blocked again by {', '.join(back)}"
        if after.held_for_good and not before.held_for_good:
            yield "can never qualify, whatever is run or retracted"


def _listed(gates: dict[str, list[str]]) -> str:
    return ", ".join(f"{label} ({', '.join(names)})" for label, names in gates.items() if names)


def _in_words(target: redacting.RedactionTarget) -> str:
    if target.event:
        named = f"the body of the {target.event.kind} event {short(target.event.id)}"
    else:
        named = str(target.objects[0])
    if pieces := [str(ref)[:19] for ref in target.objects[1:]]:
        return f"{named}, and {count(len(pieces), 'other file')} with all or part of it: {first_few(pieces, 5)}"
    return named
