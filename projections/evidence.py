"""A run's facts as one plan sees them, and the comparisons made with them."""

from collections.abc import Iterable, Set
from dataclasses import dataclass

from pydantic import JsonValue

from ledger.bodies import ObjectRef
from ledger.history import Entry, Observed, Run


@dataclass(frozen=True)
class Check:
    """One comparison in one run. `holds` is None where a fact is absent."""

    fact: str
    operator: str
    required: JsonValue
    holds: bool | None
    left: Observed | None
    other_fact: str | None = None
    right: Observed | None = None

    @property
    def observed(self) -> list[Observed]:
        return [side for side in (self.left, self.right) if side]

    @property
    def absent(self) -> list[str]:
        return [name for name, side in ((self.fact, self.left), (self.other_fact, self.right)) if name and not side]


@dataclass(frozen=True)
class RunView:
    run: Run
    entry: Entry
    unreadable: Set[ObjectRef]

    def fact(self, name: str) -> Observed | None:
        """An outcome of `incomplete` is no evidence, so it is absent here."""
        return None if name == "engine.outcome" and self.is_cut_off else self._stated(name)

    def _stated(self, name: str) -> Observed | None:
        return self.run.observed(self.entry.plan.role_of(name), name)

    @property
    def is_cut_off(self) -> bool:
        outcome = self._stated("engine.outcome")
        return outcome is not None and outcome.value == "incomplete"

    def brought(self, facts: Iterable[str]) -> list[str]:
        """The roles that these facts belong to, of those that the run has."""
        return [role for role in dict.fromkeys(map(self.entry.plan.role_of, facts)) if role in self.run.evidence]

    def outdated(self, facts: Iterable[str]) -> list[str]:
        """The roles that were read in another way than the plan now asks."""
        plan, candidate = self.entry.plan, self.entry.candidate
        return [
            role
            for role in self.brought(facts)
            if self.run.evidence[role].body.definition != plan.definition(candidate, role)
        ]

    def flaw(self, facts: Iterable[str]) -> str | None:
        """Why these facts can pass nothing, though they can still fail."""
        names = list(facts)
        for role in self.outdated(names):
            return f"its {role} was read under an earlier definition; `evidence reparse` reads it again"
        for role in self.brought(names):
            if not self.unreadable.isdisjoint(self.run.evidence[role].body.objects()):
                return f"the stored bytes of its {role} are absent or changed; `evidence verify` names them"
        return None
