"""Which bodies it takes to judge some candidates. A bundle's maker includes them, and its verifier demands them."""

from collections.abc import Collection
from dataclasses import dataclass

from ledger.events.bodies.runs import RunStarted
from ledger.events.event import Event
from ledger.state.baselines import baselines_of
from ledger.state.history import History
from ledger.state.revisions import Revision


@dataclass(frozen=True)
class BundleScope:
    candidates: frozenset[str]
    """Those chosen, the earlier recipes of their names, those that were taken out of their plans, and baselines."""
    revisions: frozenset[str]
    """Every revision of each plan that has had one of those."""
    neighbours: frozenset[str]
    """Those whose runs decide whether a plan was amended. Only the starts of those runs are needed."""

    @classmethod
    def of(cls, history: History, chosen: Collection[str]) -> "BundleScope":
        wanted = set(chosen)
        while True:
            scope = cls._around(history, wanted)
            if not (baselines := baselines_of(history, scope.candidates) - wanted):
                return scope
            wanted |= baselines

    @classmethod
    def _around(cls, history: History, chosen: Collection[str]) -> "BundleScope":
        plans: dict[str, list[Revision]] = {}
        for revision in history.revisions.values():
            plans.setdefault(revision.body.plan.name, []).append(revision)
        candidates, neighbours = set(chosen), set[str]()
        for plan, each in plans.items():
            named = [(name, candidate.id) for r in each for name, candidate in r.body.plan.candidates.items()]
            if names := {name for name, candidate in named if candidate in chosen}:
                candidates.update(candidate for name, candidate in named if name in names)
                present = history.plans.get(plan, each)[-1].body.plan
                candidates |= {c for name, c in named if name not in present.candidates} - present.candidate_ids
                neighbours.update(candidate for _, candidate in named if len(each) > 1)
        touched = (each for each in plans.values() if any(candidates.intersection(r.event.subjects) for r in each))
        revisions = (revision.id for each in touched for revision in each)
        return cls(frozenset(candidates), frozenset(revisions), frozenset(neighbours))

    def needs(self, event: Event) -> bool:
        """Told from the header alone, since that is all that the verifier may have."""
        if not event.subjects:
            return not event.is_erasable
        wanted = self.candidates | self.neighbours if event.kind == RunStarted.kind else self.candidates
        return event.id in self.revisions or not wanted.isdisjoint(event.subjects)
