"""What would count as success and as failure, in sentences that follow from a plan's binding gates."""

from collections import defaultdict
from collections.abc import Iterator

from ledger import statistics
from ledger.plan.comparison import Comparison
from ledger.plan.plan import Gate, Plan
from ledger.wording import count, first_few, mode_in_words

NEGATED = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<", "has": "lacks", "lacks": "has"}
_BEYOND_NOISE = " by more than the noise"
_NAMES_SHOWN = 5


def success(plan: Plan) -> str:
    return " ".join(_success(plan))


def failure(plan: Plan) -> str:
    return " ".join(_failure(plan))


def _binding(plan: Plan) -> dict[str, Gate]:
    return {name: gate for name, gate in plan.gates.items() if not gate.advisory}


def _success(plan: Plan) -> Iterator[str]:
    shown = ", together show all that the plan declares" if plan.identity == "strict" else ""
    gates = "; ".join(f"{name}: {_met(plan, gate)}" for name, gate in _binding(plan).items())
    yield (
        f"A candidate qualifies when its runs are complete, are of the planned setup{shown}, "
        f"and pass every required gate ({gates})."
    )
    if plan.run_mode:
        yield f"Only {mode_in_words(plan.run_mode)} runs pass."
    if compared := [name for name, gate in _binding(plan).items() if plan.needs_baseline(gate)]:
        yield "Its baseline must be qualified too."
        yield f"A baseline that has none of its own is not held to {', '.join(compared)}."
    yield "One that qualifies is recommended, unless it is pruned or a confirmed blocking finding stands against it."
    if objective := plan.objective:
        best = "highest" if objective.maximize else "lowest"
        yield f"Of those, only the one with the {best} {objective.expression.text} is recommended."


def _failure(plan: Plan) -> Iterator[str]:
    gates = "; ".join(f"{name}: {_broken(plan, gate)}" for name, gate in _binding(plan).items())
    yield (
        "A candidate is rejected when a run contradicts its planned setup or another of its runs, "
        f"or breaks a required gate ({gates})."
    )
    yield "Missing evidence rejects nothing and passes nothing."
    falling_back = defaultdict(list)
    for name, candidate in plan.candidates.items():
        if candidate.rollback:
            falling_back[candidate.rollback].append(name)
    for rollback, names in falling_back.items():
        yield f"The rollback for {first_few(names, _NAMES_SHOWN)} is {rollback}."


def _is_versus(plan: Plan, comparison: Comparison) -> bool:
    return any(map(plan.of_the_baseline, comparison.facts))


def _is_bounded(plan: Plan, gate: Gate, comparison: Comparison) -> bool:
    return _is_versus(plan, comparison) and comparison.is_ordering and gate.runs >= statistics.RUNS_FOR_A_BOUND


def _met(plan: Plan, gate: Gate) -> str:
    met = " and ".join(
        text + (_BEYOND_NOISE if _is_bounded(plan, gate, each) else "")
        for text, each in zip(gate.require, gate.comparisons, strict=True)
    )
    if gate.runs == 1:
        return met
    is_versus = any(_is_versus(plan, each) for each in gate.comparisons)
    return f"{met}, in {gate.runs} runs" + (f" against {gate.runs} of its baseline" if is_versus else "")


def _broken(plan: Plan, gate: Gate) -> str:
    """A bound is on all the runs together, so no failure is allowed for it."""
    by_a_run, by_a_bound = list[str](), list[str]()
    for each in gate.comparisons:
        opposite = f"{each.left.text} {NEGATED[each.operator]} {each.right.text}"
        if _is_bounded(plan, gate, each):
            by_a_bound.append(opposite + _BEYOND_NOISE)
        else:
            by_a_run.append(opposite)
    if by_a_run and gate.allowed_failures:
        by_a_run[-1] += f", in more than {count(gate.allowed_failures, 'run')}"
    return " or ".join([*by_a_run, *by_a_bound])
