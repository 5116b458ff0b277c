"""Which candidate is another's baseline."""

from collections.abc import Collection, Iterable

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


def baselines_of(history: History, candidates: Collection[str]) -> set[str]:
    """By their ids, and under any revision."""
    return {
        baseline.candidate.id
        for revision in history.revisions.values()
        for name, candidate in revision.body.plan.candidates.items()
        if candidate.baseline and candidate.id in candidates
        if (baseline := named_baseline(history, PlannedCandidate(revision, name)))
    }


def with_baselines(history: History, candidates: Iterable[str]) -> set[str]:
    """These ids, those of their baselines, and so on."""
    found = set(candidates)
    while further := baselines_of(history, found) - found:
        found |= further
    return found
