"""The parts of a packet that read the same in both dialects."""

from collections.abc import Iterator
from typing import Any

from ledger.schemas import workflow
from ledger.state.run import Run
from projections.documents.models.gates import GateSummary
from projections.documents.models.packet import COPIED_KEYS
from projections.documents.packet import conditions, setups
from projections.documents.packet.branch_order import BranchOrder
from projections.documents.packet.campaign import Campaign, PacketTarget
from projections.documents.packet.next_steps import Outlook
from projections.judge import verdicts
from projections.judge.trace import Traced, constant
from projections.judge.verdicts import Promotion
from projections.pins import Pin


class Sections:
    def __init__(self, campaign: Campaign, gates: Traced) -> None:
        self._campaign = campaign
        # What no output may leave out is taken from gates.json, so that the two cannot differ.
        self._gates = gates.value
        self._outlooks = {target.name: self._outlook(target) for target in campaign.targets}

    def _outlook(self, target: PacketTarget) -> Outlook:
        reasons = {name: gate.value["reason"] for name, gate in self.gates(target).items()}
        return Outlook(self._campaign, target, reasons)

    def what_next(self) -> dict[str, object]:
        revision = self._campaign.revision
        return {
            "branch_order": BranchOrder(self._campaign, [*self._outlooks.values()]).entries(),
            "success_condition": Traced(conditions.success(revision.body.plan), [revision.event]),
            "failure_condition": Traced(conditions.failure(revision.body.plan), [revision.event]),
        }

    def plan(self) -> Traced:
        """Its revision, its amendments, the candidates that were taken out, and the redactions beside no candidate."""
        described: Traced = self._gates["plans"][self._campaign.name]
        others = {key: value for key, value in self._gates.items() if key == "other_redactions"}
        return Traced({"name": self._campaign.name, **described.value, **others}, described.events)

    def gates(self, target: PacketTarget) -> dict[str, Traced]:
        """By name, each with its `state`, `advisory` and `reason`."""
        return {
            name: Traced({key: gate.value[key] for key in GateSummary.model_fields}, gate.events, gate.facts)
            for name, gate in self._gates["candidates"][target.name].value["gates"].items()
        }

    def record(self, target: PacketTarget) -> dict[str, Any]:
        """What a candidate is, how it stands, and all that must be shown beside that."""
        held, outlook = self._gates["candidates"][target.name].value, self._outlooks[target.name]
        return {
            **setups.described(self._campaign.history, target.assessment),
            "candidate": held["id"],
            "recommendation": Traced(target.recommendation, target.events),
            "next_step": Traced(outlook.step.action, outlook.events),
            "blocked_by": Traced([str(blocker) for blocker in target.blockers], target.events),
            **{key: value for key, value in held.items() if key in COPIED_KEYS},
            "pins": [_pin(pin) for pin in target.pins.all()],
        }


def _pin(pin: Pin) -> Traced:
    body = pin.body
    described = {
        "locator": body.locator,
        "revision": body.revision,
        "mutability": body.mutability,
        "digest": body.sha256 and f"sha256:{body.sha256}",
        "retrieved_at": body.retrieved_at,
        "discrepancies": len(body.discrepancies),
    }
    return Traced(described, [pin.event])


def runs(campaign: Campaign) -> Iterator[tuple[PacketTarget, Run, verdicts.RunStatus]]:
    for target in campaign.targets:
        for view in target.assessment.views:
            yield target, view.run, verdicts.run_status(view)


def command_of(run: Run) -> str:
    return "evidence collect" if run.mode == "asserted" else "evidence run"


def approvals(campaign: Campaign) -> list[Traced]:
    """The one form in which the contract accepts that something was promoted. A stale promotion gets none."""
    return [_approval(target, each) for target in campaign.targets for each in target.promotions if not each.stale]


def _approval(target: PacketTarget, promotion: Promotion) -> Traced:
    entry = {
        **workflow.APPROVED_CALL,
        "name": constant(workflow.PROMOTION_TOOL),
        "source_class": "cli",
        "target": target.name,
        "command": "evidence promote",
        "result": {**workflow.APPROVAL, "event": promotion.promoted.id, "gate_state": target.assessment.digest},
    }
    return Traced(entry, [promotion.promoted.event])


def recommended(campaign: Campaign) -> Traced:
    """Without an objective there may be hundreds, and no other candidate has a part in why one is among them."""
    chosen = campaign.recommended
    return campaign.concluded([each.name if campaign.ranking else Traced(each.name, each.events) for each in chosen])


def human_gate(campaign: Campaign) -> dict[str, Traced]:
    """The gate stays shut until something is promoted, and while a recommended candidate is not."""
    waiting = ", ".join(target.name for target in campaign.awaiting_approval)
    scope = f"the promotion of {waiting} awaits an approver" if waiting else "any promotion needs an approver"
    return {
        "human_gate_required": campaign.concluded(bool(waiting) or not campaign.is_promoted),
        "human_gate_scope": campaign.concluded(scope),
        "promoted": campaign.concluded(campaign.is_promoted),
    }
