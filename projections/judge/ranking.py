"""A plan's candidates in the order of its objective, and which of them cannot be told from the best."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from statistics import median
from typing import Literal

from ledger import statistics
from ledger.plan.comparison import is_number
from ledger.plan.plan import Objective, Plan
from ledger.state.history import History
from projections.judge.measurements import Sample, why_incomparable
from projections.judge.reason_codes import Code, Reason
from projections.judge.reviews import blockers_of, reviews_of
from projections.judge.verdicts import Assessment

Gap = Literal["worse", "within_noise", "noise_unknown"]


@dataclass(frozen=True)
class Ranked:
    assessment: Assessment
    values: Sequence[Fraction]
    """One from each run that counts."""
    sample: Sample
    why_none: Reason | None

    @classmethod
    def of(cls, assessment: Assessment, objective: Objective) -> "Ranked":
        """It has no value while a run that was asked cannot count, for that one might have been its worst."""
        sample = assessment.sample(objective.expression.facts)
        for view, cause in sample.unusable:
            return cls(assessment, [], sample, Reason(Code.RUN_DOES_NOT_COUNT, runs=(view.run.id,), cause=cause))
        if (values := sample.numbers(objective.expression)) is None:
            return cls(assessment, [], sample, Reason(Code.NOT_A_NUMBER, (objective.expression.text,)))
        return cls(assessment, values, sample, None if values else Reason(Code.NO_EVIDENCE, objective.expression.facts))

    @property
    def name(self) -> str:
        return self.assessment.entry.name

    @cached_property
    def value(self) -> Fraction | None:
        return median(self.values) if self.values else None


@dataclass(frozen=True)
class Ranking:
    objective: Objective
    ranked: Sequence[Ranked]
    """Those that may be chosen first, each group from the best value to none. A tie goes by the plan's order."""
    eligible: Sequence[Ranked]

    @classmethod
    def of(cls, objective: Objective, assessments: Sequence[Assessment], blocked: Sequence[str] = ()) -> "Ranking":
        def is_eligible(each: Ranked) -> bool:
            return each.assessment.verdict == "qualified" and each.name not in blocked and each.value is not None

        def place(each: Ranked) -> tuple[bool, bool, Fraction]:
            value = each.value or Fraction(0)
            return not is_eligible(each), each.value is None, -value if objective.maximize else value

        ranked = sorted((Ranked.of(assessment, objective) for assessment in assessments), key=place)
        return cls(objective, ranked, [*filter(is_eligible, ranked)])

    @property
    def best(self) -> Ranked | None:
        return self.eligible[0] if self.eligible else None

    @cached_property
    def by_name(self) -> dict[str, Ranked]:
        return {each.name: each for each in self.ranked}

    @cached_property
    def outranked(self) -> frozenset[str]:
        """The names of those that could be chosen but for the best."""
        return frozenset(each.name for each in self.eligible[1:])

    def is_eligible(self, name: str) -> bool:
        return name in self.outranked or (self.best is not None and self.best.name == name)

    @cached_property
    def _values(self) -> list[Fraction]:
        return sorted({each.value for each in self.ranked if each.value is not None})

    def values_besides(self, own: Fraction | None, near: Fraction | None = None) -> list[Fraction]:
        """Those from which a rounded figure must stay apart: the nearest to it, which is `own` or `near`."""
        at = bisect_left(self._values, (own if near is None else near) or 0)
        return [value for value in self._values[max(at - 2, 0) : at + 3] if value != own]

    def unlike(self, other: Ranked) -> Reason | None:
        """Where it was not measured as the best one was."""
        best = self.eligible[0]
        is_twin = other.assessment.entry.candidate.id == best.assessment.entry.candidate.id
        return None if is_twin else why_incomparable(other.assessment.entry, other.sample, best.sample)

    def gap(self, other: Ranked) -> Gap | None:
        """By Mann and Whitney's test. None for the best, and for one that cannot be chosen."""
        if other.name not in self.outranked:
            return None
        best = self.eligible[0]
        if other.value == best.value:
            return "within_noise"
        if min(best.sample.results, other.sample.results) < statistics.RUNS_FOR_A_BOUND or self.unlike(other):
            return "noise_unknown"
        as_good = sum(
            own >= top if self.objective.maximize else own <= top for own in other.values for top in best.values
        )
        return "worse" if as_good <= statistics.pairs_allowed(len(best.values), len(other.values)) else "within_noise"


def limits_on(plan: Plan, fact: str) -> list[float]:
    """The numbers that gates compare it with. No rounding may carry a figure across one."""
    limits = (each for gate in plan.gates.values() for each in gate.limits if each.fact == fact)
    return [each.value for each in limits if is_number(each.value)]


def ranking_of(history: History, assessments: Sequence[Assessment]) -> Ranking | None:
    """Of some candidates of one plan, if that has an objective. One that a review blocks cannot be the best."""
    plan = assessments[0].entry.plan
    if not plan.objective:
        return None
    reviews, named = reviews_of(history, plan.name), {each.entry.name: each for each in assessments}
    blocked = [name for name, each in named.items() if blockers_of(history, each.entry, reviews)]
    return Ranking.of(plan.objective, [named[name] for name in plan.candidates if name in named], blocked)
