"""A plan's ranking, as the packet and `evidence status` give it."""

from collections.abc import Iterator, Mapping, Sequence

from ledger.events.event import Event
from ledger.plan.expression import as_json
from ledger.rounding import figure
from ledger.wording import count, first_few
from projections import reasons
from projections.judge import verdicts
from projections.judge.ranking import Gap, Ranked, Ranking
from projections.judge.trace import Traced

_NAMES_SHOWN = 5


def described(ranking: Ranking, plan_size: int) -> dict[str, object]:
    """`plan_size` counts also the candidates that a bundle leaves out."""
    objective, gaps = ranking.objective, {each.name: ranking.gap(each) for each in ranking.ranked}
    best = verdicts.traced(ranking.best.assessment).events if ranking.best else ()
    return {
        "goal": "maximize" if objective.maximize else "minimize",
        "figure": objective.expression.text,
        "best": ranking.best and ranking.best.name,
        "reason": "; ".join(_choice(ranking, gaps, plan_size)),
        "candidates": [_candidate(each, gaps[each.name], best) for each in ranking.ranked],
    }


def _candidate(each: Ranked, gap: Gap | None, best: Sequence[Event]) -> dict[str, object]:
    """`best` is what the best one's verdict rests on."""
    events = verdicts.traced(each.assessment).events
    return {
        "name": Traced(each.name, [each.assessment.entry.revision.event]),
        "objective": Traced(as_json(each.value), events, each.sample.observed),
        "runs": Traced(len(each.values), events),
        "gap": Traced(gap, [*events, *best]),
        "why_none": Traced(each.why_none and reasons.in_words(each.why_none), events),
    }


def _choice(ranking: Ranking, gaps: Mapping[str, Gap | None], plan_size: int) -> Iterator[str]:
    def names(chosen: list[Ranked]) -> str:
        return first_few([each.name for each in chosen], _NAMES_SHOWN)

    objective, best = ranking.objective, ranking.best
    if best:
        value = figure(best.value, objective.expression.text, ranking.values_besides(best.value))
        used, made = len(best.values), len(best.assessment.views)
        runs = f"{used:,} of its {count(made, 'run')}" if used < made else count(used, "run")
        yield (
            f"{best.name} has the {'highest' if objective.maximize else 'lowest'} {objective.expression.text} "
            f"of those that qualify: {value}, over {runs}"
        )
    else:
        yield f"no candidate that may be promoted has a value for {objective.expression.text}"
    if close := [each for each in ranking.eligible if gaps[each.name] == "within_noise"]:
        yield f"within noise of it: {names(close)}"
    unlike = {each.name: why for each in ranking.eligible if (why := ranking.unlike(each))}
    if unlike:
        facts = ", ".join(dict.fromkeys(name for why in unlike.values() for name in why.names))
        how = f"by another benchmark than it, with other {facts}" if facts else "by the very same result"
        yield f"measured {how}: {first_few([*unlike], _NAMES_SHOWN)}"
    if unknown := [e for e in ranking.eligible if gaps[e.name] == "noise_unknown" and e.name not in unlike]:
        yield f"noise is unknown against {names(unknown)}, as that needs 3 runs of each"
    if best and (
        unranked := [each for each in ranking.ranked if each.assessment.verdict == "qualified" and each.why_none]
    ):
        yield f"qualified, with no value to rank: {names(unranked)}"
    if still_open := [each for each in ranking.ranked if each.assessment.verdict == "incomplete"]:
        yield f"still incomplete: {names(still_open)}"
    if absent := plan_size - len(ranking.ranked):
        yield f"not ranked in this bundle: {count(absent, 'other candidate')} of the plan"
