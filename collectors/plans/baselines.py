"""Whether a new plan's baselines are there, and whether its gates have one to compare with."""

from collections.abc import Iterator

from ledger.errors import InputError, nearest
from ledger.plan.directions import by_name
from ledger.plan.plan import BASELINE, Plan
from ledger.state.history import History
from ledger.statistics import RUNS_FOR_A_BOUND

_MUCH = 20
_USUAL = 10**9  # so large that a margin which is added to it makes no difference


def problems(plan: Plan) -> Iterator[str]:
    """Each starts with the key."""
    local = {name: own for name in plan.candidates if (own := _in_this_plan(plan, name))}
    for name, baseline in local.items():
        if baseline not in (others := plan.candidates.keys() - {name}):
            yield f"candidates.{name}.baseline: it must be another candidate, or PLAN/NAME; {nearest(baseline, others)}"
        chain = [name]
        while chain[-1] in local and len(chain) <= len(local):
            chain.append(local[chain[-1]])
            if chain[-1] == name:
                yield f"candidates.{name}.baseline: the baselines lead in a circle: {' -> '.join(chain)}"
    for role in (*plan.sources, *plan.probes) if plan.baselines else ():
        if role.partition(".")[0] == "baseline":
            yield f"{role}: in a plan with baselines, that name is taken by their facts; choose another"
    for key, gate in ((key, gate) for key, gate in plan.gates.items() if plan.needs_baseline(gate)):
        if not plan.baselines:
            yield f'gates.{key}: it compares with a baseline, and no candidate has one; add baseline = "NAME"'
        for name, candidate in plan.candidates.items():
            if not candidate.baseline and plan.binds(gate, name):
                yield f'candidates.{name}: the gate {key} compares with a baseline; add baseline = "NAME"'
            other = plan.candidates.get(local.get(name, ""))
            if other and other.id == candidate.id and any(map(plan.of_the_baseline, gate.facts)):
                yield (
                    f"candidates.{name}: it is one recipe with its baseline {local[name]}, so they share their runs "
                    f"and {key} would compare those with themselves; give what differs, such as `engine_version`"
                )


def warnings(plan: Plan) -> Iterator[str]:
    yield from _wrong_ways(plan)
    binding = [gate for gate in plan.gates.values() if not gate.advisory]
    if plan.baselines and not any(map(plan.needs_baseline, plan.gates.values())):
        yield "no gate reads `baseline.` or a drift probe, so a candidate could be qualified however it compares"
    for name, gate in plan.gates.items():
        own = [each.text for each in gate.comparisons if not any(map(plan.rests_on_a_baseline, each.facts))]
        if own and not all(plan.binds(gate, each) for each in plan.candidates):
            yield f"gates.{name} does not apply to the baseline; to hold that to {own[0]} too, give it a separate gate"
    for role in plan.drift_probes if plan.baselines else ():
        if not any(plan.role_of(fact) == role and plan.is_drift(fact) for gate in binding for fact in gate.facts):
            yield f"no required gate reads the drift of {role}, so a candidate could be qualified whatever it answers"
    for name, gate in plan.gates.items():
        compared = (each for each in gate.comparisons if any(map(plan.of_the_baseline, each.facts)))
        if gate.runs < RUNS_FOR_A_BOUND and any(each.is_ordering for each in compared):
            yield f"gates.{name}: with fewer than {RUNS_FOR_A_BOUND} runs, noise is unknown; runs = 5 bounds it"


def _wrong_ways(plan: Plan) -> Iterator[str]:
    """A sign that is turned round, or a percentage written for a factor."""
    if plan.objective and (fact := plan.objective.expression.fact):
        goal, unwanted = ("maximize", "lower") if plan.objective.maximize else ("minimize", "higher")
        if by_name(plan, fact) == {unwanted}:
            yield f"objective: it is to {goal} {fact}, of which {unwanted} seems better"
    for name, gate in plan.gates.items():
        for each in (each for each in gate.comparisons if each.is_ordering):
            own = [fact for fact in each.facts if {*each.facts} == {fact, f"{BASELINE}{fact}"}]
            if own and len(better := by_name(plan, own[0])) == 1:
                worse = _USUAL * _MUCH if better == {"lower"} else _USUAL // _MUCH
                if each.holds({own[0]: worse, f"{BASELINE}{own[0]}": _USUAL}.get):
                    yield f"gates.{name}: {each.text} holds if {_MUCH} times worse; is its sign or factor wrong?"


def require_in_ledger(plan: Plan, history: History) -> None:
    """Those in other plans, which must have been asked the same."""
    facts = (fact for gate in plan.gates.values() for fact in gate.facts if plan.rests_on_a_baseline(fact))
    roles = [plan.role_of(plan.of_the_baseline(fact) or fact) for fact in facts]
    known = [
        f"{name}/{each}" for name, revisions in history.plans.items() for each in revisions[-1].body.plan.candidates
    ]
    for name, candidate in plan.candidates.items():
        if not (other := candidate.baseline) or _in_this_plan(plan, name):
            continue
        if other not in known:
            raise InputError(
                f"candidates.{name}.baseline: the ledger has no {other}; {nearest(other, known)}. Freeze its plan first"
            )
        probes = history.plans[other.partition("/")[0]][-1].body.plan.probes
        for role in (role for role in roles if plan.probes.get(role) != probes.get(role)):
            raise InputError(f"probes.{role}: the plan of {other} has another or none; give both the same table")


def _in_this_plan(plan: Plan, candidate: str) -> str | None:
    name = (plan.candidates[candidate].baseline or "").removeprefix(f"{plan.name}/")
    return None if "/" in name else name
