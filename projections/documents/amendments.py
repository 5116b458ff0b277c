"""What changed in a plan after evidence had arrived."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pydantic import JsonValue

from ledger.events.bodies.plans import PlanFrozen
from ledger.events.facts import Fact
from ledger.plan.comparison import same
from ledger.plan.plan import Candidate
from ledger.state.history import History
from ledger.state.revisions import Revision


class Change(NamedTuple):
    """None stands for a key that is not there, or that has its default."""

    key: tuple[str, ...]
    before: JsonValue
    after: JsonValue

    @property
    def name(self) -> str:
        return ".".join(self.key)

    def stored(self) -> dict[str, JsonValue]:
        return {"key": self.name, "before": self.before, "after": self.after}


@dataclass(frozen=True)
class Amendment:
    earlier: Revision
    revision: Revision

    @cached_property
    def changes(self) -> list[Change]:
        return changes(self.earlier.body, self.revision.body)


def changes(before: PlanFrozen, after: PlanFrozen) -> list[Change]:
    return list(_differences((), before.terms(), after.terms()))


def recipe_changes(before: Candidate, after: Candidate) -> list[Change]:
    return list(_differences((), before.recipe(), after.recipe()))


def fact_changes(before: Sequence[Fact], after: Sequence[Fact]) -> list[Change]:
    return list(_differences((), *({fact.name: fact.value for fact in facts} for facts in (before, after))))


def _differences(key: tuple[str, ...], before: JsonValue, after: JsonValue) -> Iterator[Change]:
    if isinstance(before, dict | None) and isinstance(after, dict | None) and (before or after):
        old, new = before or {}, after or {}
        for name in old | new:
            is_path = key[:1] == ("candidates",) and key[2:] == ("files",)  # its folders may be private
            yield from _differences((*key, name.rpartition("/")[2] if is_path else name), old.get(name), new.get(name))
    elif not same(before, after):
        yield Change(key, before, after)


_OF_PLANS: WeakKeyDictionary[History, dict[str, list[Amendment]]] = WeakKeyDictionary()


def amendments(history: History, plan: str) -> Sequence[Amendment]:
    """Every revision since the first one that has a run. A run names its revision, so no clock decides this."""
    known, revisions = _OF_PLANS.setdefault(history, {}), history.plans[plan]
    if plan not in known:  # each candidate's documents ask
        first = next((at for at, revision in enumerate(revisions) if history.has_runs(revision)), len(revisions))
        known[plan] = [Amendment(*pair) for pair in pairwise(revisions[first:])]
    return known[plan]
