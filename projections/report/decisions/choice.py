"""A plan's candidates in the order of its objective, and the one to choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ledger.plan.expression import exact
from ledger.rounding import Number, figure
from ledger.state.history import History
from ledger.wording import count, first_few
from projections import reasons
from projections.documents.ranking import described
from projections.judge.ranking import Gap, Ranked, Ranking, limits_on, ranking_of
from projections.report.axes import Axis
from projections.report.candidates import CandidateSection
from projections.report.chains import Chains, Value
from projections.report.decisions.strips import Dot

_RUNS_NAMED = 12


@dataclass(frozen=True)
class Place:
    rank: int | None
    """Among those that may be chosen."""
    shade: int
    """The quarter of those that it is in, from 0."""
    gap: Gap | None
    median: Number | None
    value: Value | None
    dots: Sequence[Dot]
    why_none: str


@dataclass(frozen=True)
class Choice:
    figure: str
    best: CandidateSection | None
    reason: str
    places: Mapping[str, Place]
    """By label, the best first."""
    axis: Axis


def choice(history: History, sections: Sequence[CandidateSection], chains: Chains) -> Choice | None:
    """Among these candidates of one plan, as `status` and the packet rank them."""
    if not (ranking := ranking_of(history, [each.assessment for each in sections])):
        return None
    named = {each.assessment.entry.name: each for each in sections}
    return Choice(
        ranking.objective.expression.text,
        named[ranking.best.name] if ranking.best else None,
        str(described(ranking, len(sections))["reason"]),
        {named[each.name].label: _place(ranking, at, each, chains) for at, each in enumerate(ranking.ranked, 1)},
        Axis.around([0, *(value for each in ranking.ranked for value in each.values)]),
    )


def _place(ranking: Ranking, at: int, ranked: Ranked, chains: Chains) -> Place:
    expression, sample = ranking.objective.expression, ranked.sample
    limits = limits_on(ranked.assessment.entry.plan, expression.text)

    def against(value: Fraction | None) -> list[Number]:
        return [*ranking.values_besides(ranked.value, value), *limits]

    def worked_out(value: Fraction, facts: Sequence[str], how: str) -> Value:
        text = figure(value, expression.fact or "", against(value))
        return Value(
            text, "observed", chains.claim(f"{ranked.name}: {expression.text} = {text}", [], facts, reason=how)
        )

    by_run = [
        [chains.fact(seen, against=against(exact(seen.value))) for fact in sample.facts if (seen := view.fact(fact))]
        for view in sample.counted
    ]
    dots = [
        Dot(value, facts[0] if expression.fact else worked_out(value, [each.chain for each in facts], "In one run."))
        for value, facts in zip(ranked.values, by_run, strict=False)
    ]
    every = [each.chain for facts in by_run for each in facts]
    how = f"The median of {count(len(dots), 'run')}: {first_few([dot.value.text for dot in dots], _RUNS_NAMED)}."
    return Place(
        at if at <= len(ranking.eligible) else None,
        4 * (at - 1) // max(len(ranking.eligible), 1),
        ranking.gap(ranked),
        ranked.value,
        None if ranked.value is None else worked_out(ranked.value, every, how),
        dots,
        reasons.in_words(ranked.why_none) if ranked.why_none else "",
    )
