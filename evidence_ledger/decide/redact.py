"""Erasing an object or an event's body behind a tombstone."""

from collections.abc import Callable, Iterator
from pathlib import Path

from collectors.ingest import redacting
from evidence_ledger.base.current import doubted
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output
from evidence_ledger.base.public_text import public_reason
from ledger.errors import InputError
from ledger.plan.differences import packed
from ledger.verify.old_copy import Known
from ledger.wording import count, first_few, short
from projections.documents.consequences import Consequence, consequences
from projections.documents.explanation import gates_resting_on

STALE = "nothing was erased, because the ledger has changed since the preview: redact again"


class VerdictChange(Output):
    """A side is null where no plan that can be read has the candidate."""

    before: str | None
    after: str | None


class Holder(Output):
    """A place that `--containing` names. `place` is within the ledger's folder, and `what` is for people to read."""

    place: str
    what: str
    object: str | None
    event: str | None
    obstacle: str | None


class RedactOutput(Output):
    """`evidence redact --json`. `event` is the tombstone, and null where that was redacted already.

    By candidate, `gates` rested on what was erased, and `stopped_passing` passed before and do not pass after.
    `copies_left` are the stored files that may hold the same text, and were not erased.

    With `--containing`, `event` is the first of `tombstones`. `found` held the text before and `remaining` holds it
    now, where `obstacle` says why it cannot be erased. `unsearched` could not be read in full, and `masked` gives each
    erased object's masked copy. `--list` gives only those places.
    """

    event: str | None
    erased: list[str]
    gates: dict[str, list[str]]
    stopped_passing: dict[str, list[str]]
    verdicts: dict[str, VerdictChange]
    lost: dict[str, list[str]]
    waiting: list[str]
    copies_left: list[str]
    tombstones: list[str] = []
    masked: dict[str, str] = {}
    found: list[Holder] = []
    remaining: list[Holder] = []
    unsearched: list[Holder] = []

    @property
    def outcome(self) -> Outcome:
        """Of `--containing`."""
        return "failed" if self.remaining else "inconclusive" if self.unsearched or self.copies_left else "holds"


def redact(ledger: Handle, what: str, reason: str, cleaned: Path | None, confirm: Callable[[], bool]) -> RedactOutput:
    """It tells what would be erased and what would come of that, and goes ahead only if `confirm` then says so."""
    reason, writer = public_reason(reason), ledger.writer
    with redacting.request(what, reason, cleaned) as asked:
        preview = Preview(ledger, redacting.rehearse(writer, asked))
        target = preview.foreseen.target
        ledger.notify(_in_words(target), "to be erased")
        preview.tell()
        if target.objects and target.dependants:
            ledger.notify("values that were read from it stay in their events, which `evidence log` lists", "note")
        named = target.event.body.objects() if target.event and target.event.body else ()
        if kept := [str(ref)[:19] for ref in named if ref not in target.history.state.erased_objects]:
            ledger.notify(f"the files that it names stay until they are redacted too: {first_few(kept, 5)}", "note")
        preview.ask(confirm)
        done = redacting.redact(writer, asked, preview.check)

    for waiting in done.waiting:
        ledger.notify(f"{waiting.place}: it counts as erased, and its own writer's next commit cuts it out", "note")
    erased = [target.event.id] if target.event else list(map(str, target.objects))
    return preview.output(done.tombstone, erased, [event.id for event in done.waiting])


class Preview:
    """What a redaction would do. No lock is held while the user thinks, so it is checked again before the commit."""

    def __init__(self, ledger: Handle, foreseen: redacting.Rehearsal) -> None:
        self._ledger, self.foreseen = ledger, foreseen
        self._unreadable = ledger.folder.unreadable(foreseen.target.history.objects())
        self.changes, self._known = self.foresee(foreseen)
        self._gates = gates_resting_on(foreseen.target.history, foreseen.target.dependants)
        for label, change in self.changes.items():
            self._gates[label] = list(dict.fromkeys([*self._gates.get(label, ()), *change.gates]))

    def foresee(self, rehearsal: redacting.Rehearsal) -> tuple[dict[str, Consequence], Known]:
        """What would change, as `gates` judges, and what this copy is known to lack."""
        before, known = doubted(self._ledger, rehearsal.target.history)
        after = doubted(self._ledger, rehearsal.after)[0] if known.lacks else rehearsal.after
        return consequences(before, after, self._unreadable), known

    def tell(self) -> None:
        foreseen, notify = self.foreseen, self._ledger.notify
        for line in listed(self._gates):
            notify(line, "resting on it")
        for line in listed(stopped_passing(self.changes)):
            notify(line, "will stop passing")
        told = [f"{label} {words}" for label, change in self.changes.items() for words in _effects(change)]
        told += [
            f"no candidate that is added to the plan {plan} can qualify; put new recipes in a plan of another name"
            for plan in foreseen.after.plans
            if foreseen.after.erased_reviews(plan) and not foreseen.target.history.erased_reviews(plan)
        ]
        for line in told or ["no verdict changes"]:
            notify(line, "afterwards")
        for event, facts in foreseen.lost.items():
            notify(
                f"the cleaned copy does not repeat {', '.join(facts)}, so these cannot pass a gate; "
                f"event {short(event)} still holds them"
            )
        for ref, what in foreseen.target.copies_left.items():
            notify(copy_left_in_words(str(ref), what))

    def ask(self, confirm: Callable[[], bool]) -> None:
        for warning in self._known.warnings:
            self._ledger.notify(warning)
        if self._known.lacks:
            self._ledger.notify(
                "nobody qualifies in this copy: once those events are back, more may change than is shown"
            )
        if not confirm():
            raise InputError("nothing was erased; --yes goes ahead without asking")

    def check(self, now: redacting.Rehearsal) -> None:
        target = self.foreseen.target
        same_files = (now.target.objects, now.target.copies_left) == (target.objects, target.copies_left)
        if not same_files or self.foresee(now) != (self.changes, self._known):
            raise InputError(STALE)

    def output(self, tombstone: str | None, erased: list[str], waiting: list[str]) -> RedactOutput:
        verdicts = {label: [side and side.verdict for side in change] for label, change in self.changes.items()}
        return RedactOutput(
            event=tombstone,
            erased=erased,
            gates=self._gates,
            stopped_passing=stopped_passing(self.changes),
            verdicts={
                label: VerdictChange(before=was, after=now) for label, (was, now) in verdicts.items() if was != now
            },
            lost=self.foreseen.lost,
            waiting=waiting,
            copies_left=list(map(str, self.foreseen.target.copies_left)),
        )


def copy_left_in_words(address: str, what: str = "another file") -> str:
    return f"{what} stays, and may hold the same text: `evidence redact {address[:19]} --reason TEXT`"


def stopped_passing(changes: dict[str, Consequence]) -> dict[str, list[str]]:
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


def listed(gates: dict[str, list[str]]) -> list[str]:
    """In lines of a length that can be read."""
    return packed((f"{label} ({', '.join(names)})" for label, names in gates.items() if names), ", ", 240)


def _in_words(target: redacting.RedactionTarget) -> str:
    if target.event:
        named = f"the body of the {target.event.kind} event {short(target.event.id)}"
    else:
        named = str(target.objects[0])
    if pieces := [str(ref)[:19] for ref in target.objects[1:]]:
        return f"{named}, and {count(len(pieces), 'other file')} with all or part of it: {first_few(pieces, 5)}"
    return named
