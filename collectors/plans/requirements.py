"""Whether a new plan's comparisons and objective can be judged on what the plan produces."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from ledger.errors import nearest
from ledger.plan.comparison import KERNELS, MEMBERSHIP, Comparison, Limit, is_number
from ledger.plan.figures import PASS_RATES, REFUSED
from ledger.plan.plan import Plan

_WORDS = {
    "engine.outcome": ("ready", "failed"),
    "engine.failure": ("device_fraction", "kv_capacity", "out_of_memory", "other"),
}
_LISTS = ("engine.routes", "engine.tasks", "engine.modalities")
_LONGEST_NAME = 1000
_MINUS_A_NUMBER = re.compile(r"-[0-9.]+$")


def problems(plan: Plan, patterns: list[str]) -> Iterator[str]:
    """Each starts with the key. `patterns` are the names of the facts that the plan can produce."""
    for name, gate in plan.gates.items():
        for comparison in gate.comparisons:
            yield from (f"gates.{name}.require: {each}" for each in _of_a_comparison(plan, comparison, patterns))
    for fact in plan.objective.expression.facts if plan.objective else ():
        if plan.of_the_baseline(fact):
            yield f"objective: it ranks each candidate by its own figures, so it cannot read {fact}"
        elif problem := _of_a_fact(plan, fact, patterns):
            yield f"objective: {problem}"


def _of_a_comparison(plan: Plan, comparison: Comparison, patterns: list[str]) -> Iterator[str]:
    if comparison.limit and (problem := _of_a_limit(plan, comparison.limit)):
        yield problem
    fact, *others = comparison.facts
    if not others and (comparison.right.facts or comparison.left.text.replace(" ", "") == f"{fact}/{fact}"):
        hint = f"; the baseline's is baseline.{fact}" if plan.baselines else ""
        yield f"{fact} is compared with itself, which tests nothing{hint}"
    if (other := comparison.right.fact) and other[0].isdigit() and fact_problem(other, patterns) and "-" not in other:
        yield f"{other} is no number and no fact; if it is text, put it in quotes"
    if all(map(plan.of_the_baseline, comparison.facts)):
        yield f"{comparison.text} reads nothing of the candidate; a gate without `baseline.` applies to both sides"
    for fact in comparison.facts:
        theirs = plan.of_the_baseline(fact)
        if plan.is_drift(fact) and fact.endswith(f".{REFUSED}"):
            yield f"a run that can be compared has no {fact}; one that has it passes no gate on drift anyway"
        elif theirs and plan.is_drift(theirs):
            yield f"{theirs} is against the baseline already; compare it with a number"
        elif problem := _of_a_fact(plan, theirs or fact, patterns):
            yield problem


def _of_a_limit(plan: Plan, limit: Limit) -> str | None:
    role = plan.role_of(limit.fact)
    words = ("met", "missed") if role in plan.load_probes and limit.fact.endswith(".slo") else _WORDS.get(limit.fact)
    if problem := _of_a_list(limit):
        return problem
    if words and limit.value not in words:
        return f"{limit.fact} can be compared with {', '.join(map(repr, words))}, not {limit.value!r}"
    is_rate = role in plan.probes and limit.fact.endswith((*PASS_RATES, ".top1_agreement"))
    if is_rate and is_number(limit.value) and not 0 <= limit.value <= 1:
        return f"{limit.fact} is a share from 0 to 1, such as 0.9"
    return None


def _of_a_list(limit: Limit) -> str | None:
    is_list, is_kernels = limit.fact in _LISTS, limit.fact.startswith(KERNELS)
    if limit.operator in MEMBERSHIP:
        if limit.fact == "engine.routes" and not str(limit.value).startswith("/"):
            return "a route is a path that starts with a slash, such as '/v1/responses'"
        is_single = limit.fact.startswith(("engine.", "gpu.model", "gpu.driver")) and not is_list and not is_kernels
        return f"{limit.fact} has one value; compare it with == or !=" if is_single else None
    if is_list or (is_kernels and limit.operator == "!="):
        sign = "lacks" if limit.operator == "!=" else "has"
        return f"{limit.fact} may name several; write {limit.fact} {sign} {limit.value!r}"
    return None


def _of_a_fact(plan: Plan, fact: str, patterns: list[str]) -> str | None:
    probe = plan.load_probes.get(role := plan.role_of(fact))
    problem = fact_problem(fact, patterns)
    if problem and probe and fact.startswith(f"{role}.capacity"):
        if not probe.slo:
            return f"{fact} needs an slo in probes.{role}"
        if fact.removeprefix(f"{role}.capacity") in ("", ".rate", ".concurrency"):
            return f"the capacity of {role} is {role}.capacity.{probe.axis}"
    return problem


def fact_problem(fact: str, patterns: list[str]) -> str | None:
    def is_produced(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    if len(fact) > _LONGEST_NAME:
        return f"{fact[:40]}... is longer than the limit of {_LONGEST_NAME:,} characters for a fact's name"
    # No argument's name has a hyphen, though the pattern for them would take one.
    if fact in patterns or (is_produced(fact) and not (fact.startswith("requested.") and "-" in fact)):
        return None
    before, minus, after = fact.partition("-")
    if fact.startswith("requested.") and minus and not _MINUS_A_NUMBER.search(fact) and "." not in after:
        return f"an argument's name has underscores here: write {fact.replace('-', '_')}"
    if minus and (_MINUS_A_NUMBER.search(fact) or is_produced(after) or after.startswith("baseline.")):
        before, _, after = fact.rpartition("-")
        return f"'{fact}' would be one fact's name; to subtract, put spaces around the minus: {before} - {after}"
    return f"nothing in the plan produces '{fact}'; {nearest(fact, patterns)}"
