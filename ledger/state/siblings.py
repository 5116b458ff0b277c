"""The candidates that a bundle leaves out of its plans. It has every header, and so shows how often each was run."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ledger.events.bodies.runs import RunStarted
from ledger.state.baselines import with_baselines
from ledger.state.history import History
from ledger.wording import count, first_few

_NAMED = 10


class Sibling(NamedTuple):
    plan: str
    name: str
    ids: frozenset[str]
    """Every recipe that the name has had."""
    runs: int
    """Of those recipes, under any plan, and retracted ones too: a header tells no more."""


def siblings(history: History, held: Collection[str] | None = None) -> list[Sibling]:
    """Beside the candidates with these ids. By default the bundle's and their baselines, so a whole ledger has none.

    `history` must have the events about each sibling's `ids`, with or without their bodies.
    """
    if held is None:
        if history.state.bundle is None:
            return []
        ids = (each for revision in history.revisions.values() for each in revision.body.plan.candidate_ids)
        held = with_baselines(history, filter(history.holds, ids))
    starts = {run.id: run.started.event for run in history.runs.values()}
    starts |= {doubt.event.id: doubt.event for doubt in history.doubts() if doubt.event.kind == RunStarted.kind}
    runs = Counter(subject for event in starts.values() for subject in event.subjects)
    found = []
    for plan, revisions in sorted(history.plans.items()):
        present = revisions[-1].body.plan.candidates
        left_out = {name: set[str]() for name, candidate in present.items() if candidate.id not in held}
        if 0 < len(left_out) < len(present):
            for entry in (entry for entry in history.latest_entries(plan) if entry.name in left_out):
                left_out[entry.name].add(entry.candidate.id)
            found += [
                Sibling(plan, name, frozenset(ids), sum(map(runs.__getitem__, ids))) for name, ids in left_out.items()
            ]
    return found


def in_words(left_out: Iterable[Sibling]) -> str:
    """`2 other candidates, with 5 runs: tuning/b (4 runs), tuning/c (1 run)`."""
    ordered = sorted(left_out, key=lambda each: -each.runs)
    named = first_few([f"{each.plan}/{each.name} ({count(each.runs, 'run')})" for each in ordered], _NAMED)
    return f"{count(len(ordered), 'other candidate')}, with {count(sum(each.runs for each in ordered), 'run')}: {named}"
