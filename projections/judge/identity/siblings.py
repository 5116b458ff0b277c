"""Which of a plan's candidates a log could be of, without comparing it with each cell of a large matrix."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from ledger.plan.comparison import is_number
from ledger.plan.engines import engine_named
from ledger.plan.plan import Plan
from ledger.plan.values import taken
from projections.judge.identity.declared import Argument, declared_by
from projections.judge.identity.options import AS_GIVEN_IN_SGLANG


def not_ruled_out(plan: Plan, arguments: Mapping[str, Argument]) -> list[str]:
    """In the plan's order. Each that is left out asks for another number than the log has, and fails `option_check`."""
    numbers = _numbers(_Planned(id(plan), plan))
    left = set(numbers.names)
    for option, asking in numbers.asking.items():
        if option in arguments and is_number(seen := arguments[option].value):
            left -= asking - numbers.asking_for.get((option, seen), set())
    return sorted(left, key=numbers.names.__getitem__)


@dataclass(frozen=True)
class _Planned:
    """A plan cannot be hashed. While the cache holds it, no other has its address."""

    address: int
    plan: Plan = field(compare=False)


@dataclass(frozen=True)
class _Numbers:
    names: dict[str, int]
    """Each candidate's place in the plan."""
    asking: dict[str, set[str]]
    """By option, the candidates whose logs must have the very number that they declare."""
    asking_for: dict[tuple[str, float], set[str]]


@lru_cache(maxsize=256)
def _numbers(planned: _Planned) -> _Numbers:
    candidates = planned.plan.candidates
    found = _Numbers({name: at for at, name in enumerate(candidates)}, defaultdict(set), defaultdict(set))
    for name, candidate in candidates.items():
        is_vllm = engine_named(candidate.engine).has_vllm_arguments
        for option in declared_by(candidate).options:
            for part, value in option.parts.items():
                is_held = option.origin == "settings" or is_vllm or part in AS_GIVEN_IN_SGLANG
                if is_held and is_number(number := taken(part, value)):
                    found.asking[part].add(name)
                    found.asking_for[part, number].add(name)
    return found
