"""The plan's other recipes that the present server may just as well be, since nothing that shows tells them apart."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ledger.plan.plan import RECIPE_KEYS, Candidate
from ledger.state.baselines import baseline_of
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.wording import first_few, short
from projections.check.cache import TOKENS
from projections.check.comparison import Comparison
from projections.check.engine import same_model
from projections.judge.verdicts import Assessment, assess

_IN_A_LOG = {"revision", "settings", "hardware", "command", "entrypoint"}


class Twin(NamedTuple):
    words: str
    is_a_doubt: bool
    """It was rejected; or it may have been, or may be what was deployed before, and a log would settle it."""


def twins(
    history: History, own: Assessment, compared: Callable[[Assessment], Comparison], has_log: bool
) -> Iterator[Twin]:
    candidate = own.entry.candidate
    for name, entry in _others(history, own.entry):
        if entry.candidate.engine != candidate.engine or not same_model(entry.candidate.model, candidate.model):
            continue
        other = assess(history, entry, own.unreadable)
        views = [identity.view for identity in other.identities]
        if views and all(view.value("engine.outcome") == "failed" and not view.fact(TOKENS) for view in views):
            continue  # it cannot start
        found = compared(other)
        if (has_log and not found.runs) or any(row.state == "different" for row in found.rows.values()):
            continue
        keys = _differing(candidate, entry.candidate)
        verdict = other.verdict if history.holds(entry.candidate.id) else "not in this bundle"
        came_before = entry.candidate.id not in own.entry.plan.candidate_ids or entry == baseline_of(history, own.entry)
        is_suspect = came_before or not history.holds(entry.candidate.id)
        is_a_doubt = verdict == "rejected" or (is_suspect and not has_log and not _IN_A_LOG.isdisjoint(keys))
        yield Twin(f"{name} ({verdict}; it differs in {first_few(keys, 3)})", is_a_doubt)


def _others(history: History, own: PlannedCandidate) -> list[tuple[str, PlannedCandidate]]:
    """With its baseline, and the recipes that ran before an amendment, which are named NAME@ID."""
    named = {
        each.candidate.id: (f"{each.name}@{short(each.candidate.id)}", each)
        for each in history.latest_entries(own.plan.name)
        if history.runs_of(each)
    }
    present = (PlannedCandidate(own.revision, name) for name in own.plan.candidates)
    named |= {each.candidate.id: (each.label, each) for each in (*present, baseline_of(history, own)) if each}
    del named[own.candidate.id]
    return [*named.values()]


def _differing(one: Candidate, other: Candidate) -> list[str]:
    return [key for key in RECIPE_KEYS if getattr(one, key) != getattr(other, key)]
