"""Two candidates side by side: what differs in their recipes and in what ran, and the ratios of their figures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import median

from pydantic import JsonValue

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output
from evidence_ledger.judge.gates import look_up
from ledger.errors import InputError, nearest
from ledger.plan.comparison import same
from ledger.plan.directions import Better
from ledger.plan.expression import as_json
from ledger.state.baselines import named_baseline
from ledger.state.history import History
from projections import privacy, reasons
from projections.documents.amendments import recipe_changes
from projections.judge import side_by_side, verdicts, versus

USUAL_MARGIN = "5%"

_PERCENT = re.compile(r"([0-9]{1,2}(?:\.[0-9]{1,6})?) ?%")
_SETUP = (
    *("engine.version", "engine.dtype", "engine.quantization", "engine.kv_cache_dtype", "engine.max_model_len"),
    *("engine.kv_cache_tokens", "engine.attention_backend", "gpu.model", "gpu.count", "gpu.driver"),
    *("server.image_digest", "server.cpu"),
)


class Side(Output):
    """`runs` includes those that are retracted."""

    name: str
    id: str
    verdict: verdicts.Verdict
    runs: int
    retracted: int


class Difference(Output):
    baseline: JsonValue
    candidate: JsonValue


class ComparedFact(Output):
    """`baseline` and `candidate` are medians. `ratio` is the median of candidate / baseline over all pairs of runs."""

    baseline: int | float | None
    candidate: int | float | None
    baseline_runs: int
    runs: int
    better: Better | None
    ratio: int | float | None
    bounds: list[int | float | None] | None
    outcome: versus.Outcome
    reason: str | None


class CompareOutput(Output):
    """`evidence compare --json`. `recipe` and `observed` hold only what differs; `within` is a share."""

    baseline: Side
    candidate: Side
    within: float
    recipe: dict[str, Difference]
    observed: dict[str, Difference]
    facts: dict[str, ComparedFact]
    notes: list[str]


@dataclass(frozen=True)
class Compared:
    output: CompareOutput
    outcome: Outcome


def compare(ledger: Handle, baseline: str, candidate: str, within: str | None, facts: Sequence[str]) -> Compared:
    """Without `within`, figures are shown against the usual margin, and decide nothing."""
    margin = _margin(USUAL_MARGIN if within is None else within)
    history, _, known = look_up(ledger, [baseline, candidate])
    unreadable = ledger.folder.unreadable(history.objects())
    before, after = (verdicts.assess(history, history.entry(label), unreadable) for label in (baseline, candidate))
    if len({(each.entry.plan.name, each.entry.candidate.id) for each in (before, after)}) == 1:
        raise InputError(
            f"{baseline} and {candidate} are one recipe with the same runs, so there is nothing to compare"
        )
    numbers = side_by_side.numeric_facts(before) | side_by_side.numeric_facts(after)
    for fact in (fact for fact in facts if fact not in numbers):
        raise InputError(f"--fact: no run of either gives a number for '{fact}'; {nearest(fact, numbers)}")
    names = facts or side_by_side.usual_facts(before, after)
    compared = {name: _described(side_by_side.figure(before, after, name, margin)) for name in names}
    notes = [*_remarks(history, before, after)]
    if not compared:
        notes.append("neither has a speed or a score to compare; --fact NAME compares any number")
    output = CompareOutput(
        baseline=_side(before),
        candidate=_side(after),
        within=float(margin),
        recipe={
            change.name: Difference(baseline=change.before, candidate=change.after)
            for change in recipe_changes(before.entry.candidate, after.entry.candidate)
        },
        observed={
            name: Difference(baseline=one, candidate=other)
            for name in _SETUP
            if not same(one := _seen(before, name), other := _seen(after, name))
        },
        facts=compared,
        notes=[*notes, *history.state.notes, *known.warnings],
    )
    outcomes = {each.outcome for each in compared.values()}
    # A run that was cut off, or an event that cannot be read, may hold the very figure that is worse.
    is_whole = all(each.is_whole and each.gates["identity"].state == "passed" for each in (before, after))
    is_sound = is_whole and before.verdict != "rejected"
    if within is None or (outcomes == {"passed"} and is_sound):
        return Compared(output, "holds")
    return Compared(output, "failed" if "failed" in outcomes else "inconclusive")


def _remarks(history: History, before: verdicts.Assessment, after: verdicts.Assessment) -> Iterator[str]:
    if named_baseline(history, before.entry) == after.entry:
        yield f"the plan has {after.entry.name} as the baseline of {before.entry.name}: are they the wrong way round?"
    for each in (before, after):
        if each.verdict != "qualified":
            yield f"{each.entry.name} is {each.verdict}; `evidence gates {each.entry.label}` says why"
    for name, gate in after.gates.items():
        if gate.baseline and gate.baseline.entry == before.entry and not gate.versus:
            yield f"drift, by the gate {name}: {gate.state}: {reasons.reason(name, gate, privacy.in_full)}"


def _margin(text: str) -> Fraction:
    if not (percent := _PERCENT.fullmatch(text.strip())):
        raise InputError(f"--within {text}: give a percentage below 100 with its sign, such as 5%")
    return Fraction(percent[1]) / 100


def _side(assessment: verdicts.Assessment) -> Side:
    return Side(
        name=assessment.entry.label,
        id=assessment.entry.candidate.id,
        verdict=assessment.verdict,
        runs=len(assessment.views),
        retracted=len(assessment.retracted),
    )


def _seen(assessment: verdicts.Assessment, name: str) -> JsonValue:
    """In the latest run that shows it."""
    values = (each.view.value(name) for each in reversed(assessment.identities))
    return next((value for value in values if value is not None), None)


def _described(figure: side_by_side.Figure) -> ComparedFact:
    def middle(values: Sequence[Fraction]) -> JsonValue:
        return as_json(median(values)) if values else None

    ratio = figure.ratio
    described = {
        "baseline": middle(figure.baseline),
        "candidate": middle(figure.candidate),
        "baseline_runs": len(figure.baseline),
        "runs": len(figure.candidate),
        "better": figure.better,
        "ratio": ratio and as_json(ratio.median),
        "bounds": [*map(as_json, ratio.bounds)] if ratio and ratio.bounds else None,
        "outcome": figure.outcome,
        "reason": figure.why_undecided and reasons.in_words(figure.why_undecided),
    }
    return ComparedFact.model_validate(described)
