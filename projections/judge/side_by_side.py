"""Two candidates' figures, and whether the second is worse than the first by more than a margin."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ledger.plan.benchmarks import BENCHMARKS
from ledger.plan.comparison import TURNED, is_number
from ledger.plan.directions import Better, by_name
from ledger.plan.plan import LIVE_FORMATS, Plan
from ledger.statistics import RUNS_FOR_A_BOUND
from projections.judge.measurements import Ratio, why_incomparable, why_unusable
from projections.judge.reason_codes import Code, Reason
from projections.judge.survivors import survivors
from projections.judge.verdicts import Assessment
from projections.judge.versus import Outcome

_OF_A_SEARCH = re.compile(r"capacity\.(concurrency|rate|output_tokens_per_s)")
_OF_A_BENCHMARK = re.compile(r"(\w+\.)?((output|request)_throughput|(median|p9[59])_(ttft|tpot|e2el)_ms)")
_USUAL = {
    "load": re.compile(r"capacity\.(concurrency|rate)|[cr][0-9_]+\.(output_tokens_per_s|(ttft|tpot)_ms\.p(50|95))"),
    **dict.fromkeys(BENCHMARKS, _OF_A_BENCHMARK),
    "lm-eval": re.compile(r"(?!.*stderr).*(acc|exact_match).*"),
    "probe": re.compile(r"pass_rate|ttft_ms\.p50|warm_ms"),
}


@dataclass(frozen=True)
class Figure:
    better: Better | None
    """Where that is not known, a change either way counts."""
    baseline: Sequence[Fraction]
    candidate: Sequence[Fraction]
    ratio: Ratio | None
    outcome: Outcome
    why_undecided: Reason | None


def figure(baseline: Assessment, candidate: Assessment, fact: str, within: Fraction) -> Figure:
    theirs, own = (each.sample([fact]) for each in (baseline, candidate))
    before, after = theirs.numbers() or [], own.numbers() or []
    ratio, better = Ratio.of(before, after), _better(fact, (candidate.entry.plan, baseline.entry.plan))
    least, most = (None if better == "lower" else 1 - within), (None if better == "higher" else 1 + within)

    def result(outcome: Outcome, why: Reason | None = None) -> Figure:
        return Figure(better, before, after, ratio, outcome, why)

    if why := why_incomparable(candidate.entry, own, theirs):
        return result("undecided", why)
    is_alike = len({*before, *after}) == 1
    low, high = ratio.bounds if ratio and ratio.bounds else (Fraction(1), Fraction(1))
    if ((least and high < least) or (most and low > most)) and not own.understated:
        return result("failed")
    if why := why_unusable(own, theirs):
        return result("undecided", why)
    for view in own.left_out if candidate.verdict == "rejected" else ():
        if survivors(view, [fact]):
            return result("undecided", Reason(Code.LOST_REQUESTS, runs=(view.run.id,)))
    if min(own.results, theirs.results) < RUNS_FOR_A_BOUND:
        found = f"{own.results}, and {theirs.results} of the baseline"
        return result("undecided", Reason(Code.TOO_FEW_TO_COMPARE, found=found, needed=RUNS_FOR_A_BOUND))
    if not ratio and not is_alike:
        return result("undecided", Reason(Code.NO_RATIO))
    if (least and low < least) or (most and high > most):
        return result("undecided", Reason(Code.WITHIN_NOISE))
    return result("passed")


def usual_facts(baseline: Assessment, candidate: Assessment) -> list[str]:
    """What the plans compare with a baseline or rank by, and the leading figures of each result of either."""
    plans = [each.entry.plan for each in (candidate, baseline)]
    compared = [plan.of_the_baseline(fact) for plan in plans for gate in plan.gates.values() for fact in gate.facts]
    ranked = [fact for plan in plans if plan.objective for fact in plan.objective.expression.facts]
    numbers = numeric_facts(baseline) | numeric_facts(candidate)
    chosen = (*compared, *ranked, *_leading(baseline), *_leading(candidate))
    return [*dict.fromkeys(fact for fact in chosen if fact and fact in numbers and not plans[0].is_drift(fact))]


def numeric_facts(assessment: Assessment) -> set[str]:
    read = (each.body.facts for view in assessment.views for each in view.run.evidence.values())
    return {fact.name for facts in read for fact in facts if is_number(fact.value)}


def _leading(assessment: Assessment) -> Iterator[str]:
    for view in (each.view for each in assessment.identities):
        for role, evidence in view.run.evidence.items():
            source, usual = view.entry.plan.sources.get(role), _USUAL.get(evidence.body.parser.name)
            if role in view.entry.plan.load_probes and view.entry.plan.load_probes[role].is_search:
                usual = _OF_A_SEARCH  # which levels it tries, and where it stops them, differs from run to run
            for fact in evidence.body.facts if role not in ("log", *LIVE_FORMATS) else ():
                name = fact.name.removeprefix(f"{role}.")
                is_figure = by_name(view.entry.plan, fact.name) or _better(fact.name, [view.entry.plan])
                is_selected = source and name in source.facts and is_figure
                if is_selected or (usual and usual.fullmatch(name)):
                    yield fact.name


def _better(fact: str, plans: Sequence[Plan]) -> Better | None:
    """By the fact's name and by what the plans ask of it, as long as they agree."""
    said = by_name(plans[0], fact)
    for plan in plans:
        if plan.objective and plan.objective.expression.fact == fact:
            said.add("higher" if plan.objective.maximize else "lower")
        for each in (each for gate in plan.gates.values() for each in gate.comparisons if each.is_ordering):
            for side, sign in ((each.left, each.operator), (each.right, TURNED[each.operator])):
                if side.fact == fact and each.right.constant != 0:  # `> 0` only asks that there is a figure
                    said.add("higher" if sign.startswith(">") else "lower")
    return said.pop() if len(said) == 1 else None
