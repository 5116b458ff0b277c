"""Which reviews are in force, and which of their findings block a candidate."""

from collections.abc import Sequence
from typing import NamedTuple

from ledger.events.bodies.reviews import Finding, ReviewRecorded
from ledger.events.event import Signed
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.wording import short

Review = Signed[ReviewRecorded]


class Blocker(NamedTuple):
    review: Review
    finding: Finding

    def __str__(self) -> str:
        return f"{self.finding.id} of review {short(self.review.id)}"


def reviews_of(history: History, plan: str) -> list[Review]:
    """Redacting a revision lifts no block: a review of it that blocks the whole plan stays until it is superseded."""
    erased, reviews = {event.id for event in history.erased_revisions(plan)}, history.of(ReviewRecorded)

    def still_blocks(review: Review) -> bool:
        blocks = review.body.whole_plan and any(finding.blocks for finding in review.body.findings)
        return blocks and not any(later.body.whole_plan for later in superseding(history, review, reviews))

    def is_of_the_plan(review: Review) -> bool:
        revision = history.revisions.get(review.body.plan)
        return revision is not None and revision.body.plan.name == plan

    return [each for each in reviews if is_of_the_plan(each) or (each.body.plan in erased and still_blocks(each))]


def in_force(history: History, entry: PlannedCandidate, reviews: Sequence[Review]) -> list[Review]:
    """Those that bear on a candidate, and that no review of that candidate supersedes."""
    about = [review for review in reviews if review.body.bears_on(entry.candidate.id)]
    return [review for review in about if not superseding(history, review, about)]


def blockers_of(history: History, entry: PlannedCandidate, reviews: Sequence[Review]) -> list[Blocker]:
    standing = in_force(history, entry, reviews)
    return [Blocker(review, finding) for review in standing for finding in review.body.findings if finding.blocks]


def superseding(history: History, review: Review, reviews: Sequence[Review]) -> list[Review]:
    """To supersede a review can lift a blocking finding, so it takes an approver."""
    return [
        later
        for later in reviews
        if later.body.supersedes == review.id
        and later.body.may_supersede(review.body)
        and history.state.trust.may(later.event, "approver")
    ]
