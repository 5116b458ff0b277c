"""A comparison with `baseline.`, judged over every pair of runs.

With fewer than three runs planned, every pair must meet it. With more, it is Mann and Whitney's exact test: it is
met if few enough pairs break it, and broken if as few meet it. For `x <= 1.05 * baseline.x`, that is the case exactly
where Hodges and Lehmann's upper bound on the ratio is at most 1.05, or the lower one above it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

from pydantic import JsonValue

from ledger import statistics
from ledger.events.event import Event
from ledger.plan.comparison import Comparison
from ledger.state.run import PlannedCandidate
from projections.judge.identity.gate import Identity
from projections.judge.measurements import Ratio, Sample, held_up_by, why_incomparable, why_unusable
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView
from projections.judge.undecided import doubts

Outcome = Literal["passed", "failed", "undecided"]


@dataclass(frozen=True)
class Baseline:
    entry: PlannedCandidate
    verdict: str
    views: Sequence[RunView]
    """Retracted runs too."""
    events: Sequence[Event]
    """All that its verdict rests on."""
    identities: Sequence[Identity]
    """Of the runs that are not retracted."""


def why_it_passes_nobody(entry: PlannedCandidate, baseline: Baseline | None) -> Reason | None:
    if baseline is None:
        return Reason(Code.NO_BASELINE, (entry.candidate.baseline or "",))
    if baseline.verdict != "qualified":
        return Reason(Code.BASELINE_NOT_QUALIFIED, (entry.candidate.baseline or "",), found=baseline.verdict)
    return None


@dataclass(frozen=True)
class Versus:
    entry: PlannedCandidate
    comparison: Comparison
    planned: int
    baseline: Baseline | None
    own: Sample
    theirs: Sample
    own_retracted: Sequence[RunView]

    @classmethod
    def of(
        cls,
        entry: PlannedCandidate,
        comparison: Comparison,
        planned: int,
        identities: Sequence[Identity],
        retracted: Sequence[RunView],
        baseline: Baseline | None,
    ) -> "Versus":
        names = {fact: entry.plan.of_the_baseline(fact) for fact in comparison.facts}
        theirs = Sample.of(
            baseline.identities if baseline else [], [*filter(None, names.values())], entry.plan.run_mode
        )
        own = Sample.of(identities, [fact for fact, name in names.items() if not name] or ["engine.outcome"])
        return cls(entry, comparison, planned, baseline, own, theirs, retracted)

    @property
    def is_bounded(self) -> bool:
        return self.planned >= statistics.RUNS_FOR_A_BOUND and self.comparison.is_ordering

    @cached_property
    def ratio(self) -> Ratio | None:
        """Where each side has one fact."""
        is_simple = len(self.own.facts) == len(self.theirs.facts) == 1
        return Ratio.of(self.theirs.numbers(), self.own.numbers()) if is_simple else None

    @property
    def bounds(self) -> tuple[Fraction, Fraction] | None:
        """Where it is they that decide."""
        return self.ratio.bounds if self.ratio and self.is_bounded and self._are_enough else None

    @cached_property
    def made(self) -> tuple[int, int]:
        """Of each side, the runs that gave a result, retracted ones included."""
        theirs = [view for view in self.baseline.views if view.run.retracted] if self.baseline else []
        own, other = (
            len(sample.counted) + sum(all(map(view.fact, sample.facts)) for view in retracted)
            for sample, retracted in ((self.own, self.own_retracted), (self.theirs, theirs))
        )
        return own, other

    @property
    def retracted(self) -> tuple[int, int]:
        """How many of `made`."""
        return self.made[0] - len(self.own.counted), self.made[1] - len(self.theirs.counted)

    @property
    def has_more_than_planned(self) -> bool:
        return max(self.made) > self.planned

    @cached_property
    def pairs(self) -> list[bool | None]:
        return [result for view in self.own.counted for result in self._against_each(view)]

    @cached_property
    def outcome(self) -> Outcome:
        if self._can_fail and not self.own.understated and self._is_broken:
            return "failed"
        return "undecided" if self.obstacle else "passed"

    @cached_property
    def obstacle(self) -> Reason | None:
        """Why it has not passed."""
        if why := why_it_passes_nobody(self.entry, self.baseline) or self._incomparable:
            return why
        if why := why_unusable(self.own, self.theirs):
            return why
        if not self._are_enough:
            found = f"{self.own.results}, and {self.theirs.results} of the baseline"
            return Reason(Code.TOO_FEW_TO_COMPARE, found=found, needed=self.planned)
        if None in self.pairs:
            return Reason(Code.NOT_A_NUMBER, (self.comparison.text,))
        if self.pairs.count(False) <= self._allowed:
            return None
        return held_up_by([], self.own.understated) or Reason(Code.WITHIN_NOISE)

    @property
    def is_broken_by_runs(self) -> bool:
        """Whether all that stands against it is runs that broke it each by itself."""
        return not self.is_bounded and self.outcome == "failed" and self.obstacle == Reason(Code.WITHIN_NOISE)

    def check(self, view: RunView) -> Check:
        """One run's part in it. Under a bound, no run meets or breaks it alone."""
        check = Check.unjudged(self.comparison, {fact: view.fact(fact) for fact in self.own.facts})
        if check.absent or view.outdated(self.own.facts) or view.run.id in self._left_out:
            return check
        if self.is_bounded:
            is_counted = view.run.id in self._counted
            return replace(check, holds={"passed": True, "failed": False}.get(self.outcome) if is_counted else None)
        results = self._against_each(view)
        if False in results:
            is_unfair = any(doubts(view.entry.plan, view.value, fact)[1] for fact in self.own.facts)
            return replace(check, holds=False if self._can_fail and not is_unfair else None)
        return replace(check, holds=True if results and all(results) and not self._incomparable else None)

    def _against_each(self, view: RunView) -> list[bool | None]:
        def holds(other: RunView) -> bool | None:
            def value(fact: str) -> JsonValue:
                name = self.entry.plan.of_the_baseline(fact)
                return other.value(name) if name else view.value(fact)

            needs_numbers = self.comparison.is_ordering or self.comparison.is_arithmetic
            is_unfit = needs_numbers and any(other.number(fact) is None for fact in self.theirs.facts)
            return None if is_unfit else self.comparison.holds(value)

        return [holds(other) for other in self.theirs.counted]

    @cached_property
    def _counted(self) -> set[str]:
        return {view.run.id for view in self.own.counted}

    @cached_property
    def _left_out(self) -> set[str]:
        return {view.run.id for view in self.own.left_out}

    @cached_property
    def _incomparable(self) -> Reason | None:
        return why_incomparable(self.entry, self.own, self.theirs)

    @property
    def _can_fail(self) -> bool:
        """What a rejected baseline measured may be too good to be true."""
        return self.baseline is not None and self.baseline.verdict != "rejected" and not self._incomparable

    @property
    def _are_enough(self) -> bool:
        return min(self.own.results, self.theirs.results) >= self.planned

    @property
    def _allowed(self) -> int:
        return statistics.pairs_allowed(len(self.own.counted), len(self.theirs.counted)) if self.is_bounded else 0

    @property
    def _is_broken(self) -> bool:
        if not self.is_bounded:
            return False in self.pairs
        return self._are_enough and len(self.pairs) - self.pairs.count(False) <= self._allowed
