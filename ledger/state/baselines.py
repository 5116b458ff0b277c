"""Which candidate is another's baseline."""

from collections.abc import Iterable

from ledger.state.history import History
from ledger.state.run import PlannedCandidate


def named_baseline(history: History, entry: PlannedCandidate) -> PlannedCandidate | None:
    """In its own plan, as the same revision has it. In another, as that plan now stands."""
    plan, _, name = (entry.candidate.baseline or "").rpartition("/")
    revisions = [entry.revision] if plan in ("", entry.plan.name) else history.plans.get(plan, [])
    return PlannedCandidate(revisions[-1], name) if revisions and name in revisions[-1].body.plan.candidates else None


def baseline_of(history: History, entry: PlannedCandidate) -> PlannedCandidate | None:
    """None too where the baselines lead in a circle, as amendments to two plans can make them."""
    chain, seen = [entry], set()
    while following := named_baseline(history, chain[-1]):
        if (place := (following.revision.id, following.name)) in seen:
            return None
        seen.add(place)
        chain.append(following)
    return chain[1] if chain[1:] else None


def with_baselines(history: History, candidates: Iterable[str]) -> set[str]:
    """These ids, and those of the baselines that they have under any revision, and so on."""
    edges = [
        (candidate.id, baseline.candidate.id)
        for revision in history.revisions.values()
        for name, candidate in revision.body.plan.candidates.items()
        if candidate.baseline and (baseline := named_baseline(history, PlannedCandidate(revision, name)))
    ]
    found = set(candidates)
    while further := {baseline for candidate, baseline in edges if candidate in found} - found:
        found |= further
    return found
