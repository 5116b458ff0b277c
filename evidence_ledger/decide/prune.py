"""Ruling a candidate out without running it."""

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.public_text import public_reason
from ledger.events.bodies.decisions import CandidatePruned


class PruneOutput(Output):
    """`evidence prune --json`. `events` has each candidate's event, and `event` the first of them."""

    event: str
    events: dict[str, str]


def prune(ledger: Handle, candidate: str, reason: str) -> PruneOutput:
    """`candidate` may be a plan's name or a pattern. Two names of one recipe share their pruning."""
    writer, reason = ledger.writer, public_reason(reason)
    with writer.commit() as commit, ledger.index() as index:
        recipes = {name: (e.candidate.id, e.revision.id) for name, e in index.history().select([candidate]).items()}
        added = {
            (recipe, plan): commit.add(CandidatePruned(candidate=recipe, plan=plan, reason=reason))
            for recipe, plan in dict.fromkeys(recipes.values())
        }
    events = {name: added[recipe] for name, recipe in recipes.items()}
    return PruneOutput(event=next(iter(events.values())), events=events)
