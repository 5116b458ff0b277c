"""What an approver decides about a candidate."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from ledger.events.bodies.base import EVERYONE, AboutCandidate, Head, Role
from ledger.model import Digest
from ledger.plan.plan import Text
from ledger.wording import short


class Decision(AboutCandidate):
    needs: ClassVar[Role] = "approver"

    plan: Digest


class CandidatePruned(Decision):
    kind = "candidate.pruned"

    reason: Text
    forecast: Digest | None = None
    """The event with the arithmetic that ruled it out, where it was not a person's decision."""

    def summary(self) -> str:
        return f"candidate {short(self.candidate)}: {self.reason}"


class PruningRetracted(AboutCandidate):
    kind = "pruning.retracted"
    needs = "approver"

    pruning: Digest
    reason: Text

    def summary(self) -> str:
        return f"pruning {short(self.pruning)}: {self.reason}"


class CandidatePromoted(Decision):
    kind = "candidate.promoted"

    gate_state: Digest
    logs: dict[str, Head]
    """Every log as the approver saw it, by origin."""
    reason: Text | None = None

    def heads(self) -> Mapping[str, Head]:
        return self.logs

    def topics(self) -> Sequence[str]:
        return (EVERYONE,)

    def summary(self) -> str:
        return f"candidate {short(self.candidate)} at gate state {short(self.gate_state)}"
