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
from functools import cached_property

from ledger.events.event import Event
from ledger.schemas.workflow import Recommendation
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import PlannedCandidate
from projections.documents.ranking import described
from projections.judge import verdicts
from projections.judge.ranking import Ranking, ranking_of
from projections.judge.reviews import Blocker, Review, blockers_of, reviews_of
from projections.judge.trace import Traced
from projections.judge.verdicts import Assessment, Promotion
from projections.pins import Pins, pins_for

_BEST_FIRST: tuple[Recommendation, ...] = ("promote", "needs_more_data", "blocked", "do_not_promote")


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
        is_unranked = self.ranking and not self.ranking.is_eligible(self.name)
        if self.assessment.verdict != "qualified" or is_unranked:
            return "needs_more_data"
        return "do_not_promote" if self.outranked_by else "promote"

    @property
    def outranked_by(self) -> str | None:
        return self.ranking.eligible[0].name if self.ranking and self.name in self.ranking.outranked else None

    @cached_property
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

    @cached_property
    def by_label(self) -> dict[str, PacketTarget]:
        return {target.assessment.entry.label: target for target in self.targets}

    @cached_property
    def waiting_for(self) -> dict[str, list[PacketTarget]]:
        """By a baseline's label, the incomplete candidates that are compared with it."""
        found: dict[str, list[PacketTarget]] = {}
        for target in self.targets:
            if target.assessment.verdict == "incomplete" and (baseline := target.assessment.baseline):
                found.setdefault(baseline.entry.label, []).append(target)
        return found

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


def _target(history: History, entry: PlannedCandidate, reviews: Sequence[Review]) -> PacketTarget:
    assessment = verdicts.assess(history, entry)
    about = [review for review in reviews if review.body.bears_on(entry.candidate.id)]
    blockers = blockers_of(history, entry, reviews)
    return PacketTarget(assessment, verdicts.promotions(history, assessment), pins_for(history, entry), about, blockers)
