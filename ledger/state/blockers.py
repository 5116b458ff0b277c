"""What could bear on a verdict and cannot be taken into account. No candidate that it concerns can be qualified."""

from enum import Enum
from typing import NamedTuple

from ledger.errors import UPGRADE
from ledger.events.event import Event
from ledger.wording import short

_NO_PLACE = "a {kind} event has no place in run {run}: "


class Blocked(Enum):
    """A code for each cause. Its value is the sentence that is printed for it."""

    GAP_OR_FORK = "{detail}"
    BODY_REDACTED = "the body of a {kind} event was redacted"
    PLAN_REVIEW_REDACTED = "a review that may have been of the whole plan {detail} was redacted"
    BODY_ABSENT = "the body of a {kind} event is absent"
    NEWER_RELEASE = "a {kind} event is of a kind or version that this release does not know: " + UPGRADE
    NEWER_PLAN = "a run is under a plan that a newer release wrote: " + UPGRADE
    PLAN_ABSENT = "a run names a plan that this ledger does not have, or that lacks its candidate"
    RUN_ABSENT = "a {kind} event names a run that is not one of its candidate's"
    RIVAL_REVISIONS = "the plan {detail} has conflicting revisions: an approver must freeze it again"
    AMENDED_REVISION_ABSENT = "the plan {detail} amends a revision that this ledger does not have"
    LATE_FAILURE = (
        "run {detail} has a failure that was recorded after its writer's log was closed, and is not retracted"
    )
    JOB_UNFINISHED = "the job of run {run} has not completed it{detail}"

    NOT_THE_RUNS_OWN = _NO_PLACE + "only the run's own writer can continue it, and finish it once"
    RIVAL_FACTS = _NO_PLACE + "it conflicts with another reading of the run's {detail}"
    SUPERSEDED_FACTS_ABSENT = _NO_PLACE + "it replaces facts of the run's {detail} that the ledger lacks"
    ADDS_TO_LIVE_RUN = _NO_PLACE + "it adds to a live run from outside it"
    TAKES_BACK = _NO_PLACE + "it takes back what the run had already shown"
    OTHER_BYTES = _NO_PLACE + "it supersedes facts that were read from other bytes"
    REPARSE_NOT_APPROVED = _NO_PLACE + "only an approver may have a file read again"


class VerdictBlocker(NamedTuple):
    event: Event
    code: Blocked
    run: str | None = None
    """Retracting this run lifts it."""
    detail: str = ""

    @property
    def reason(self) -> str:
        return self.code.value.format(kind=self.event.kind, run=short(self.run or ""), detail=self.detail)
