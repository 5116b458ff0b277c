"""Approving a qualified candidate in its present gate state."""

from dataclasses import dataclass

from evidence_ledger.base.current import current_scan
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output
from evidence_ledger.base.public_text import public_remark
from evidence_ledger.judge.gates import outcome_of
from ledger.events.bodies.decisions import CandidatePromoted
from ledger.write.vouching import heads_to_sign
from projections.documents.packet.campaign import Campaign
from projections.judge import verdicts


class PromoteOutput(Output):
    """`evidence promote --json`."""

    event: str
    gate_state: str
    changed: bool


@dataclass(frozen=True)
class Promotion:
    output: PromoteOutput | None
    """None for a candidate that is not qualified, for which nothing is written."""
    name: str
    verdict: str

    @property
    def outcome(self) -> Outcome:
        return outcome_of([self.verdict])


def promote(ledger: Handle, candidate: str, reason: str | None) -> Promotion:
    """It judges from the logs, under the writer's lock. To promote the same gate state again changes nothing."""
    with ledger.writer.commit() as commit:
        commit.require("approver", "promote a candidate")
        history = current_scan(ledger, "promote", signs=True).history
        entry = history.entry(candidate)
        assessment = verdicts.assess(history, entry)
        if assessment.verdict != "qualified":
            return Promotion(None, entry.name, assessment.verdict)
        earlier = next((each.promoted.id for each in verdicts.promotions(history, assessment) if not each.stale), None)
        event = earlier or commit.add(
            CandidatePromoted(
                candidate=entry.candidate.id,
                plan=entry.revision.id,
                gate_state=assessment.digest,
                logs=heads_to_sign(commit, history.state),
                reason=public_remark(reason),
            )
        )
    ranking = Campaign.of(history, entry.plan.name).ranking if entry.plan.objective else None
    if ranking and ranking.best and ranking.best.assessment.entry.candidate.id != entry.candidate.id:
        ledger.notify(f"by the plan's objective, the best is {ranking.best.name} and not {entry.name}", "note")
    output = PromoteOutput(event=event, gate_state=assessment.digest, changed=not earlier)
    return Promotion(output, entry.name, assessment.verdict)
