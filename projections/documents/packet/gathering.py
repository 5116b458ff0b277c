"""The commands that bring a candidate the evidence that it lacks."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ledger import limits
from ledger.state.run import PlannedCandidate
from ledger.wording import count, mode_in_words
from projections.documents.models.packet import Action

TOLD_BY_A_SERVER = {
    f"engine.{name}"
    for name in ("outcome", "failure", "version", "model", "max_model_len", "kv_cache_tokens", "kv_cache_dtype")
}
"""All that an attached run, which has no log, knows of the facts that a log gives."""


class Step(NamedTuple):
    action: Action
    why: str
    do: str


class Need(NamedTuple):
    """Facts that count only where one run has them all, as those of a gate do."""

    facts: Sequence[str]
    runs: int = 1
    """How many more such runs it takes."""
    planned: int = 1
    """How many it takes in all."""


def gathering(entry: PlannedCandidate, needs: Sequence[Need], why: str) -> Step:
    """By `run` alone if that will do, else by `collect` alone, else by both."""
    needs = needs or [Need(["engine.outcome"])]
    not_live = [need for need in needs if not all(_is_live(entry, fact) for fact in need.facts)]
    not_brought = [need for need in needs if not all(_is_brought(entry, fact) for fact in need.facts)]
    if neither := [need for need in not_live if need in not_brought]:
        return Step("amend", why, _amending(entry, neither[0]))
    if not not_live:
        return Step("run", why, _running(entry, needs))
    if not not_brought:
        return Step("collect", why, _collecting(entry, needs))
    live = [need for need in needs if need not in not_live]
    return Step("run", why, f"{_running(entry, live)}, and {_collecting(entry, not_live)}")


def _is_live(entry: PlannedCandidate, fact: str) -> bool:
    plan, candidate = entry.plan, entry.candidate
    if not candidate.is_live or plan.run_mode not in (None, "attached" if candidate.url else "launched"):
        return False
    if candidate.url and plan.role_of(fact) == "log":
        return fact in TOLD_BY_A_SERVER
    return plan.role_of(fact) in plan.live_sources_for(candidate)


def _is_brought(entry: PlannedCandidate, fact: str) -> bool:
    plan = entry.plan
    return plan.run_mode in (None, "asserted") and plan.role_of(fact) in plan.sources_for(entry.candidate)


def _amending(entry: PlannedCandidate, need: Need) -> str:
    mode = entry.plan.run_mode
    if not entry.candidate.is_live and mode != "asserted":
        return "say in the plan how to start or reach it, so that a run can give what is lacking"
    if none := [fact for fact in need.facts if not _is_live(entry, fact) and not _is_brought(entry, fact)]:
        return f"amend the plan, as no {f'{mode_in_words(mode)} run' if mode else 'run'} of it gives {none[0]}"
    brought = next(fact for fact in need.facts if not _is_live(entry, fact))
    live = next(fact for fact in need.facts if not _is_brought(entry, fact))
    return f"amend the plan, as one run must give both {live}, which takes `run`, and {brought}, which takes `collect`"


def _running(entry: PlannedCandidate, needs: Sequence[Need]) -> str:
    command = f"evidence run {shlex.quote(entry.revision.body.file.name)} {entry.name}"
    runs = max(1, *(need.runs for need in needs))
    # However often one start of a server is asked about itself, that counts once.
    if entry.candidate.url and any(need.planned > 1 and _is_of_a_start(entry, need) for need in needs):
        return f"`{command}` after " + (f"each of {runs} restarts" if runs > 1 else "a restart") + " of its server"
    return f"`{command} --repeat {min(runs, limits.STARTS_PER_COMMAND)}`" if runs > 1 else f"`{command}`"


def _is_of_a_start(entry: PlannedCandidate, need: Need) -> bool:
    return all(entry.plan.role_of(fact) in ("log", "server") for fact in need.facts)


def _collecting(entry: PlannedCandidate, needs: Sequence[Need]) -> str:
    roles = dict.fromkeys(["log", *(entry.plan.role_of(fact) for need in needs for fact in need.facts)])
    command = f"`evidence collect {entry.label} {' '.join(f'{role}=FILE' for role in roles)}`"
    runs = max(need.runs for need in needs)
    return f"{command} for each of {count(runs, 'start')}" if runs > 1 else command
