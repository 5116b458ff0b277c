"""What to do next with each candidate of a plan. The first row that fits decides, and the plan has its best one's.

| recommendation  | when the candidate               |
|-----------------|----------------------------------|
| do_not_promote  | is rejected or pruned            |
| blocked         | has a confirmed blocking finding |
| needs_more_data | is incomplete                    |
| needs_more_data | lacks the plan's objective       |
| do_not_promote  | is not the best by the objective |
| promote         | is qualified                     |
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ledger.events.bodies.reviews import Finding, ReviewRecorded
from ledger.events.event import Event, Signed
from ledger.schemas.workflow import Recommendation
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import PlannedCandidate
from ledger.wording import short
from projections.documents.ranking import described
from projections.judge import verdicts
from projections.judge.ranking import Ranking
from projections.judge.trace import Traced
from projections.judge.verdicts import Assessment, Promotion
from projections.pins import Pins, pins_for

Review = Signed[ReviewRecorded]

_BEST_FIRST: tuple[Recommendation, ...] = ("promote", "needs_more_data", "blocked", "do_not_promote")


class Blocker(NamedTuple):
    review: Review
    finding: Finding

    def __str__(self) -> str:
        return f"{self.finding.id} of review {short(self.review.id)}"


@dataclass(frozen=True)
class PacketTarget:
    assessment: Assessment
    promotions: Sequence[Promotion]
    pins: Pins
    reviews: Sequence[Review]
    """Those that bear on it, superseded or not."""
    blockers: Sequence[Blocker]
    ranking: Ranking | None = None

    @property
    def name(self) -> str:
        return self.assessment.entry.name

    @property
    def is_promoted(self) -> bool:
        return any(not promotion.stale for promotion in self.promotions)

    @property
    def recommendation(self) -> Recommendation:
        if self.assessment.verdict in ("rejected", "pruned"):
            return "do_not_promote"
        if self.blockers:
            return "blocked"
        is_unranked = self.ranking and all(each.name != self.name for each in self.ranking.eligible)
        if self.assessment.verdict != "qualified" or is_unranked:
            return "needs_more_data"
        return "do_not_promote" if self.outranked_by else "promote"

    @property
    def outranked_by(self) -> str | None:
        names = [each.name for each in self.ranking.eligible] if self.ranking else []
        return names[0] if self.name in names[1:] else None

    @property
    def events(self) -> list[Event]:
        """All that its recommendation and its promotion rest on."""
        decisions = (*self.reviews, *(promotion.promoted for promotion in self.promotions))
        best = self.ranking.best if self.ranking and self.outranked_by else None
        rival = verdicts.traced(best.assessment).events if best else ()
        return [*verdicts.traced(self.assessment).events, *rival, *(each.event for each in decisions)]


@dataclass(frozen=True)
class Campaign:
    history: History
    revision: Revision
    targets: Sequence[PacketTarget]
    reviews: Sequence[Review]
    """Under any revision of the plan."""
    ranking: Ranking | None

    @classmethod
    def of(cls, history: History, plan: str) -> "Campaign":
        latest, reviews = history.plans[plan][-1], reviews_of(history, plan)
        held = [name for name, candidate in latest.body.plan.candidates.items() if history.holds(candidate.id)]
        targets = [_target(history, PlannedCandidate(latest, name), reviews) for name in held]
        ranking = ranking_of(history, [target.assessment for target in targets]) if targets else None
        return cls(history, latest, [replace(target, ranking=ranking) for target in targets], reviews, ranking)

    @property
    def name(self) -> str:
        return self.revision.body.plan.name

    @property
    def recommendation(self) -> Recommendation:
        return min((target.recommendation for target in self.targets), key=_BEST_FIRST.index)

    @property
    def recommended(self) -> list[PacketTarget]:
        return [target for target in self.targets if target.recommendation == "promote"]

    @property
    def awaiting_approval(self) -> list[PacketTarget]:
        return [target for target in self.recommended if not target.is_promoted]

    @property
    def is_promoted(self) -> bool:
        return any(target.is_promoted for target in self.targets)

    def objective(self) -> dict[str, Traced]:
        """The key that a plan with an objective adds."""
        if not self.ranking:
            return {}
        return {"objective": self.concluded(described(self.ranking, len(self.revision.body.plan.candidates)))}

    def concluded(self, value: object) -> Traced:
        """A value that follows from how every candidate stands."""
        return Traced(value, [event for target in self.targets for event in target.events])


def ranking_of(history: History, assessments: Sequence[Assessment]) -> Ranking | None:
    """Of some candidates of one plan, if that has an objective. One that a review blocks cannot be the best."""
    plan = assessments[0].entry.plan
    if not plan.objective:
        return None
    reviews, named = reviews_of(history, plan.name), {each.entry.name: each for each in assessments}
    blocked = [name for name, each in named.items() if blockers_of(history, each.entry, reviews)]
    return Ranking.of(plan.objective, [named[name] for name in plan.candidates if name in named], blocked)


def _target(history: History, entry: PlannedCandidate, reviews: Sequence[Review]) -> PacketTarget:
    assessment = verdicts.assess(history, entry)
    about = [review for review in reviews if review.body.bears_on(entry.candidate.id)]
    blockers = blockers_of(history, entry, reviews)
    return PacketTarget(assessment, verdicts.promotions(history, assessment), pins_for(history, entry), about, blockers)


def reviews_of(history: History, plan: str) -> list[Review]:
    """Redacting a revision lifts no block: a review of it that blocks the whole plan stays until it is superseded."""
    revisions = {event for event, revision in history.revisions.items() if revision.body.plan.name == plan}
    erased, reviews = {event.id for event in history.erased_revisions(plan)}, history.of(ReviewRecorded)

    def still_blocks(review: Review) -> bool:
        blocks = review.body.whole_plan and any(finding.blocks for finding in review.body.findings)
        return blocks and not any(later.body.whole_plan for later in superseding(history, review, reviews))

    return [
        each for each in reviews if each.body.plan in revisions or (each.body.plan in erased and still_blocks(each))
    ]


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
