"""What further events would do to each candidate, found by judging it without them and with them."""

from collections.abc import Set
from typing import NamedTuple

from ledger.events.bodies.base import ObjectRef
from ledger.state.blockers import Blocked
from ledger.state.history import History
from projections.judge import verdicts
from projections.judge.reviews import blockers_of, reviews_of

_REDACTED = (Blocked.BODY_REDACTED, Blocked.PLAN_REVIEW_REDACTED)


class Standing(NamedTuple):
    candidate: str
    verdict: str
    gates: dict[str, str]
    promoted: bool
    blocked_by: list[str]
    """The findings that stand against its promotion."""
    held_for_good: bool
    """By an erased body that no retraction can make up for."""


class Consequence(NamedTuple):
    """A side is None where no plan that can be read has a candidate of that name."""

    before: Standing | None
    after: Standing | None

    @property
    def gates(self) -> dict[str, tuple[str, str]]:
        """Those whose state changes. One that is gone is as good as missing."""
        was = self.before.gates if self.before else {}
        now = self.after.gates if self.after else {}
        return {name: (state, then) for name, state in was.items() if (then := now.get(name, "missing")) != state}


def consequences(before: History, after: History, unreadable: Set[ObjectRef]) -> dict[str, Consequence]:
    """For the candidates that change, by the label that each has beforehand."""
    labels = {entry.label: label for history in (after, before) for label, entry in history.entries().items()}
    was, now = _standings(before, unreadable), _standings(after, unreadable)
    return {
        labels[each]: Consequence(was.get(each), now.get(each)) for each in was | now if was.get(each) != now.get(each)
    }


def _standings(history: History, unreadable: Set[ObjectRef]) -> dict[str, Standing]:
    assessments = (verdicts.assess(history, entry, unreadable) for entry in history.entries().values())
    reviews = {plan: reviews_of(history, plan) for plan in history.plans}
    return {
        each.entry.label: Standing(
            each.entry.candidate.id,
            each.verdict,
            {name: gate.state for name, gate in each.gates.items()},
            verdicts.is_promoted(history, each),
            [*map(str, blockers_of(history, each.entry, reviews[each.entry.plan.name]))],
            any(doubt.code in _REDACTED and not doubt.run for doubt in each.doubts),
        )
        for each in assessments
    }
