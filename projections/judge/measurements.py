"""One value from each run that counts, as a baseline gate, an objective and `compare` take them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from statistics import median
from typing import NamedTuple

from ledger import statistics
from ledger.plan.benchmarks import BENCHMARKS, LEVELS, TIME_LIMIT
from ledger.plan.expression import Expression, exact
from ledger.plan.plan import LIVE_FORMATS, Mode
from ledger.state.run import Observed, PlannedCandidate
from projections.judge.copies import are_of_one_server, different_results, without_copies
from projections.judge.identity.gate import Identity
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import RunView
from projections.judge.survivors import survivors
from projections.judge.undecided import doubts

_OFFERED = ("request_rate", "num_prompts", "burstiness")
_OF_THE_SERVER = ("log", *LIVE_FORMATS)
_LENGTHS = ("total_input_tokens", "total_output_tokens")
_OTHER_LENGTH = Fraction(5, 4)  # the same prompts differ less than this between two tokenizers


@dataclass(frozen=True)
class Sample:
    """Of one candidate, for some facts."""

    facts: Sequence[str]
    counted: Sequence[RunView]
    """Without copies."""
    results: int
    """How many different results they have. Where the facts come from several, the least varied sets the count."""
    unusable: Sequence[tuple[RunView, Reason]]
    """The runs that were asked, and whose answer cannot count. To pass over one might flatter."""
    understated: Sequence[tuple[RunView, Reason]]
    """Those that count, though their figure may be worse than the server."""
    left_out: Sequence[RunView]
    """Those that were never asked, were asked something else, or are left to a limit on failures that they broke."""

    @classmethod
    def of(cls, identities: Sequence[Identity], facts: Sequence[str], mode: Mode | None = None) -> "Sample":
        """`mode` is the `run_mode` of the plan that asks, which may be another than the runs' own."""
        counted, unusable, understated, left_out = [], [], [], []
        for identity in identities:
            view = identity.view
            if mode not in (None, view.run.mode) or _is_beside_the_point(identity, facts):
                left_out.append(view)
            elif why := _why_it_cannot_count(identity, facts):
                unusable.append((view, why))
            else:
                counted.append(view)
                understated += [(view, why) for fact in facts if (why := doubts(view.entry.plan, view.value, fact)[1])]
        # One log or one file of samples may well stand beside several results.
        plans = [identity.view.entry.plan for identity in identities[:1]]
        measured = [fact for fact in facts for plan in plans if plan.role_of(fact) not in _OF_THE_SERVER] or facts
        counted = without_copies(counted, measured)
        return cls(facts, counted, different_results(counted, measured), unusable, understated, left_out)

    def starts(self, *others: "Sample") -> int:
        """How many starts of a server its runs are of, together with those of some others."""
        views = [view for each in (self, *others) for view in each.counted]
        shown = [view for view in views if "log" in view.run.evidence or (not others and view.fact("engine.outcome"))]
        return different_results(shown, ["engine.outcome"]) + len(views) - len(shown)

    @property
    def observed(self) -> list[Observed]:
        views = (*self.counted, *(view for view, _ in self.unusable))
        return [seen for view in views for fact in self.facts if (seen := view.fact(fact))]

    def numbers(self, expression: Expression | None = None) -> list[Fraction] | None:
        """Of its first fact, unless an expression is given. None where one of them is no number."""
        try:
            values = [exact(expression.value(v.value) if expression else v.value(self.facts[0])) for v in self.counted]
        except ArithmeticError:
            return None
        return None if None in values else [value for value in values if value is not None]


class Ratio(NamedTuple):
    """Of a candidate's figure to a baseline's."""

    median: Fraction
    """Over all pairs of runs."""
    bounds: tuple[Fraction, Fraction] | None
    """Each one-sided at 95%. None where the runs are too few."""

    @classmethod
    def of(cls, baseline: Sequence[Fraction] | None, candidate: Sequence[Fraction] | None) -> "Ratio | None":
        if not baseline or not candidate or min(baseline) <= 0 or min(candidate) < 0:
            return None
        is_enough = min(len(baseline), len(candidate)) >= statistics.RUNS_FOR_A_BOUND
        ratios = (value / base for base in baseline for value in candidate)
        return cls(median(ratios), statistics.ratio_bounds(baseline, candidate) if is_enough else None)


def why_incomparable(entry: PlannedCandidate, own: Sample, baseline: Sample) -> Reason | None:
    """Where the two were not asked the same, or one result stands for both."""
    for role, fact in {entry.plan.role_of(fact): fact for fact in own.facts if fact in baseline.facts}.items():
        facts = [each for each in own.facts if entry.plan.role_of(each) == role]
        if any(_asked(entry, role, facts) != _asked(view.entry, role, facts) for view in baseline.counted[:1]):
            return Reason(Code.OTHER_DEFINITION, role=role)
        if harness := _other_harness(entry, role, baseline):
            return Reason(Code.OTHER_DEFINITION, role=harness)
        both = [*own.counted, *baseline.counted]
        apart = (different_results(each.counted, [fact]) for each in (own, baseline))
        if role not in _OF_THE_SERVER and different_results(both, [fact]) < sum(apart):
            return Reason(Code.SAME_RESULT, role=role)
        source = entry.plan.sources.get(role)
        read = {entry.plan.of_the_baseline(each) for gate in entry.plan.gates.values() for each in gate.facts}
        levels = sorted({view.level_of(each) for view in both for each in facts})
        for level in levels if source and source.format in BENCHMARKS else ():
            for key in _other_workload(f"{role}.{level}", both):
                if key not in read:
                    return Reason(Code.OTHER_WORKLOAD, (key,), role)
    for view, other in product(own.counted, (each for each in baseline.counted if each.run.mode == "attached")):
        if are_of_one_server(view, other):
            return Reason(Code.HELD_UP_BY_RUN, runs=(view.run.id,), cause=Reason(Code.SAME_SERVER))
    if {view.run.id for view in own.counted} & {view.run.id for view in baseline.counted}:
        return Reason(Code.SAME_RESULT, role="run")
    return None


def why_unusable(own: Sample, baseline: Sample) -> Reason | None:
    """The runs that keep a candidate from passing against a baseline, whatever the figures."""
    return held_up_by([*baseline.unusable, *baseline.understated], own.unusable)


def held_up_by(theirs: Sequence[tuple[RunView, Reason]], own: Sequence[tuple[RunView, Reason]]) -> Reason | None:
    """By runs of the baseline, and of the candidate."""
    if not (held := [*theirs, *own]):
        return None
    runs = tuple(dict.fromkeys(view.run.id for view, _ in held))
    return Reason(Code.BASELINE_HELD_UP if theirs else Code.HELD_UP_BY_RUN, runs=runs, cause=held[0][1])


def _asked(entry: PlannedCandidate, role: str, facts: Sequence[str]) -> object:
    """Of a source, only these facts' selectors matter."""
    if role in entry.plan.probes:
        return entry.definition(role, "launched")
    source = entry.plan.sources.get(role) if role not in ("log", "gpu") else None
    return source and (source.format, [source.facts.get(fact.removeprefix(f"{role}.")) for fact in facts])


def _other_harness(entry: PlannedCandidate, role: str, baseline: Sample) -> str | None:
    """The probe that writes this source, where the baseline's plan has it written by another command."""
    own = entry.plan.harness_of(role)
    for other in (view.entry for view in baseline.counted[:1]):
        if own and (theirs := other.plan.harness_of(role)) and _asked(entry, own, []) != _asked(other, theirs, []):
            return own
    return None


def _other_workload(prefix: str, views: Sequence[RunView]) -> Iterator[str]:
    """The facts in which some results of a load tool, or one level of each, show that they were not of one load."""
    is_timed = all(view.fact(prefix + TIME_LIMIT) for view in views)
    for key in ("max_concurrency", *_OFFERED, TIME_LIMIT, LEVELS):
        values = (view.value(prefix + key) for view in views)
        given = {str(value) if isinstance(value, list | dict) else value for value in values}
        differs = len(given if key == "max_concurrency" else given - {None}) > 1  # only there is none a setting
        if differs and not (is_timed and key == "num_prompts"):
            yield prefix + key
    for fact in (prefix + key for key in _LENGTHS):
        totals = ((exact(view.value(fact)), exact(view.value(f"{prefix}completed"))) for view in views)
        means = [tokens / requests for tokens, requests in totals if tokens and requests]
        if means and max(means) > _OTHER_LENGTH * min(means):
            yield fact


def _is_beside_the_point(identity: Identity, facts: Sequence[str]) -> bool:
    view = identity.view
    if absent := [fact for fact in facts if not view.fact(fact)]:
        has_result = any(view.fact(fact) and view.entry.plan.role_of(fact) != "log" for fact in facts)
        if not (view.brought(absent) or has_result) or view.value("engine.outcome") == "failed":
            return True
    lost = survivors(view, facts)
    is_old_probe = not view.run.entry.plan.probes.keys().isdisjoint(view.outdated(facts))
    return is_old_probe or view.entry.plan.run_mode not in (None, view.run.mode) or bool(lost and lost.is_gated)


def _why_it_cannot_count(identity: Identity, facts: Sequence[str]) -> Reason | None:
    view, plan = identity.view, identity.view.entry.plan
    for fact in facts:
        if why := doubts(plan, view.value, fact)[0]:
            return why
        if not (seen := view.fact(fact)):
            return view.flaw([fact]) or Reason(Code.FACT_ABSENT, (fact,), role=plan.role_of(fact))
        if any(end != seen.value for end in view.possible(seen)):
            return Reason(Code.COUNT_UNCERTAIN, (fact,), role=plan.role_of(fact))
    lost = survivors(view, facts)
    return identity.discount(facts) or (lost.reason if lost else None)
