"""The facts that made a gate fail, the most telling first, and which way each is wrong."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from pydantic import JsonValue

from ledger.events.exhibits import Question
from ledger.plan.comparison import Comparison
from ledger.plan.expression import exact, is_number
from ledger.state.run import Observed
from projections.judge.gates import GateState
from projections.judge.run_view import Check, RunView

_NUDGE = 1e-9


class Fault(NamedTuple):
    seen: Observed
    question: Question
    check: Check | None
    """None where two runs contradict each other."""


def faults(gate: GateState) -> list[Fault]:
    """Of the runs that broke it, in their order. The engine's own cause stands before the outcome that it led to."""
    found = []
    for judgement in gate.judgements:
        view = judgement.view
        for check in (check for check in judgement.checks if check.holds is False):
            cause = view.fact("engine.failure") if check.fact == "engine.outcome" else None
            facts = filter(None, (cause, *check.observed))
            own = (Fault(seen, _question(seen, view, _is_too_low(gate, view, check, seen)), check) for seen in facts)
            found += sorted(own, key=_counts_everything)
    differing = (seen for pair in gate.disagreements for seen in pair)
    return [*found, *(Fault(seen, Question(seen.fact, seen.evidence.body, None, None), None) for seen in differing)]


def _counts_everything(fault: Fault) -> bool:
    """Of `total - passed < 1`, it is the second that tells."""
    selector = fault.question.selector
    return selector is not None and selector.take == "count" and selector.path.rstrip().endswith(("*]", "*"))


def _question(seen: Observed, view: RunView, is_too_low: bool | None) -> Question:
    """The selector is that of the revision under which the file was read."""
    body = seen.evidence.body
    for entry in (view.entry, view.run.entry):
        if entry.definition(body.role, view.run.mode) == body.definition:
            selectors = entry.sources(view.run.mode)[body.role].facts if body.definition else {}
            return Question(seen.fact, body, selectors.get(seen.fact.name.removeprefix(f"{body.role}.")), is_too_low)
    return Question(seen.fact, body, None, is_too_low)


def _is_too_low(gate: GateState, view: RunView, check: Check, seen: Observed) -> bool | None:
    """Whether a little more of it would bring the two sides nearer to what is required."""
    plan = view.entry.plan
    theirs = next((each for versus in gate.versus for each in versus.theirs.counted), view)

    def value(name: str) -> JsonValue:
        return theirs.value(other) if (other := plan.of_the_baseline(name)) else view.value(name)

    def gap(comparison: Comparison, nudge: float) -> Fraction | None:
        def nudged(name: str) -> JsonValue:
            held = value(name)
            return held + nudge * max(1, abs(held)) if name == seen.fact.name and is_number(held) else held

        left, right = (exact(side.value(nudged)) for side in (comparison.left, comparison.right))
        return None if left is None or right is None else left - right

    for comparison in _comparisons(view, check):
        try:
            now, raised = gap(comparison, 0), gap(comparison, _NUDGE)
        except ArithmeticError:
            return None
        if now is not None and raised is not None and raised != now and check.operator != "!=":
            must_grow = now < 0 if check.operator == "==" else check.operator in (">", ">=")
            return must_grow == (raised > now)
    return None


def _comparisons(view: RunView, check: Check) -> Iterator[Comparison]:
    for each in (comparison for gate in view.entry.plan.gates.values() for comparison in gate.comparisons):
        right = each.right.text if each.right.facts else each.right.constant
        if (each.left.text, each.operator, right) == (check.fact, check.operator, check.other_fact or check.required):
            yield each
