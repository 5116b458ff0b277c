"""Ruling a candidate out without running it."""

from dataclasses import dataclass

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.public_text import public_reason
from ledger.events.bodies.decisions import CandidatePruned


class PruneOutput(Output):
    """`evidence prune --json`."""

    event: str


@dataclass(frozen=True)
class Pruned:
    output: PruneOutput
    name: str


def prune(ledger: Handle, candidate: str, reason: str) -> Pruned:
    writer, reason = ledger.writer, public_reason(reason)
    with writer.commit() as commit, ledger.index() as index:
        entry = index.history().entry(candidate)
        event = commit.add(CandidatePruned(candidate=entry.candidate.id, plan=entry.revision.id, reason=reason))
    return Pruned(PruneOutput(event=event), entry.name)
