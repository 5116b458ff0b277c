"""`PLAN/packet.json` in both dialects, as we write it. `ledger.schemas.workflow` checks those of other people."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, create_model

from ledger.events.bodies.reviews import Classification, Severity
from ledger.model import Digest
from ledger.plan.plan import Mode
from ledger.schemas.workflow import HumanGate, Recommendation
from projections.documents.models.base import Part
from projections.documents.models.choice import Choice
from projections.documents.models.gates import (
    Candidate,
    CandidateId,
    EventId,
    GateSummary,
    Log,
    OtherRedactions,
    Plan,
    RunId,
    Time,
    Writer,
)

Names = Annotated[list[str], Field(description="Candidates, by name.")]
Action = Literal["promote", "run", "collect", "settle", "wait", "review", "amend", "prune", "none"]

COPIED_KEYS = [key for key in Candidate.model_fields if key not in ("id", "plan", "gates", "runs")]
"""The keys that a target repeats from its candidate in the gate document. A packet tells the others in its own way."""

_copied: dict[str, Any] = {
    key: (Candidate.model_fields[key].annotation, Candidate.model_fields[key]) for key in COPIED_KEYS
}
_Copied: Any = create_model("_Copied", __base__=Part, **_copied)


class Pin(Part):
    """An upstream source, as it was when it was pinned."""

    locator: str
    revision: str | None
    mutability: Literal["immutable", "mutable"]
    digest: str | None
    retrieved_at: str
    discrepancies: int = Field(description="How many were found.")


class HardwareDetail(Part):
    value: str | int | float
    basis: Literal["observed", "declared"]


class Target(_Copied):
    hardware: str | None = Field(description="The accelerator: as observed, or else with `(declared)` after it.")
    hardware_details: dict[str, HardwareDetail] = Field(description="By name, all that is known of the hardware.")
    runtime: str
    configuration: str = Field(description="The model, its `settings` and the start of its id, in one line.")
    settings: dict[str, str] = Field(description="Every setting of its recipe. What is private is withheld.")
    candidate: CandidateId
    recommendation: Recommendation
    next_step: Action = Field(description="What its entry in `branch_order` asks for.")
    blocked_by: list[str] = Field(description="The confirmed blocking findings that are in force.")
    pins: list[Pin]


class NamedPlan(Plan):
    name: str
    other_redactions: OtherRedactions = []


class Review(Part):
    event: EventId
    time: Time
    log: Log
    writer: Writer = ""
    implementer: str
    reviewer: str
    independent: bool = Field(description="Whether the two names differ. Both are only declared.")
    scope: str | None
    whole_plan: bool
    candidates: Names
    plan_changed_since: bool
    superseded_by: list[EventId]
    reviewed: list[str] = Field(description="What it lists as reviewed.")
    primary_sources: list[str]
    unchecked_links: list[str] = Field(description="Its links to a commit of which the ledger had no pin.")
    advisory_priors: list[str]
    notes: dict[str, JsonValue] = Field(description="All else that it says, under its own keys. It decides nothing.")


class ReviewRemark(Part):
    classification: Classification
    classified_as: str = Field(description="The classification in the reviewer's own words.")
    references: list[str] = Field(description="FILE:LINES, a whole file, or a link.")
    resolved_references: list[str] = Field(
        description="The same, with each file's address for its name. A link that no pin held stays as it is."
    )
    review: EventId


class Finding(ReviewRemark):
    id: str
    severity: Severity
    finding: str
    concrete_input_or_state: str | None
    wrong_result_if_ignored: str | None
    disposition: str | None


class BreakageProbe(ReviewRemark):
    """A way in which a reviewer tried to break the work, and what came of it."""

    axis: str
    concrete_input_or_state: str
    wrong_result: str | None
    result: str | None


class Approved(Part):
    human_approved: Literal[True]
    applied: Literal[True]
    returncode: Literal[0]
    event: EventId
    gate_state: Digest


class Approval(Part):
    """A promotion that is not stale."""

    name: Literal["serves_promote"]
    ok: Literal[True]
    dry_run: Literal[False]
    confirmed: Literal[True]
    error: None
    source_class: Literal["cli"]
    target: str
    command: Literal["evidence promote"]
    result: Approved


class Packet(Part):
    schema_version: Literal["operator-workflow/v1"]
    breakage_probes: list[BreakageProbe]
    human_gate_required: bool = Field(description="True until a promotion, and while a recommended candidate has none.")
    human_gate_scope: str
    promoted: bool = Field(description="Whether some candidate has a promotion that is not stale.")


class Request(Part):
    operation: str
    scope: str | None
    reviewed_at: Time | None
    implementing_model: str | None = Field(description="Who did the work, as the reviews declare.")
    reviewer_model: str | None = Field(description="Who reviewed it, as the reviews declare.")
    evaluated_model: str
    independence: str


class ReviewTarget(Target):
    id: str = Field(description="The candidate's name.")
    disposition: str


class Artifacts(Part):
    reviewed: list[str] = Field(description="The files that reviews refer to.")
    primary_sources: list[str] = Field(description="The locators of the pins, and what reviews link to or list.")
    findings_summary: list[Finding]
    reviews: list[Review]
    plan: NamedPlan


class WhatNext(Part):
    """For people. The wording may change, but an entry of `branch_order` always starts with `NAME: `."""

    branch_order: list[str] = Field(description="Each candidate, in the order to take them up: why, and what to do.")
    success_condition: str
    failure_condition: str


class Advice(WhatNext):
    disposition: Recommendation
    recommended: Names
    promotion: str
    objective: Choice | None = None


class ReviewPacket(Packet):
    """The workflow packet in the review dialect, which is for people to read."""

    request: Request
    gate_state: dict[str, str] = Field(description="By CANDIDATE/GATE, the state and its reason.")
    targets: list[ReviewTarget]
    tools_used: list[str | Approval] = Field(description="A sentence for each run, then the promotions.")
    artifacts: Artifacts
    advisory_priors: list[str] = Field(description="Of the reviews that are in force. They pass nothing.")
    recommendation: Advice


class StrictTarget(Target):
    gates: dict[str, GateSummary]


class RecordedRun(Part):
    name: Literal["evidence collect", "evidence run"]
    source_class: Literal["manual", "cli"]
    ok: bool = Field(description="Whether the run was completed and is not retracted. It may still have failed a gate.")
    dry_run: Literal[False]
    confirmed: Literal[True]
    target: str
    error: str | None
    run: RunId
    mode: Mode


class GateFile(Part):
    path: Literal["gates.json"]
    kind: Literal["gate-states"]


class Prior(Part):
    """What a review that is in force advises. It passes nothing."""

    prior: str
    review: EventId
    advisory_only: Literal[True]
    promotion_quality_evidence: Literal[False]


class StrictPacket(Packet, WhatNext):
    """The workflow packet in the strict dialect, which `project --strict` writes."""

    request: str
    gate_state: HumanGate
    targets: dict[str, StrictTarget] = Field(description="By name.")
    tools_used: list[RecordedRun | Approval]
    artifacts: list[GateFile]
    advisory_priors: list[Prior]
    recommendation: Recommendation
    recommended: Names
    objective: Choice | None = None
    plan: NamedPlan
    reviews: list[Review]
    findings: list[Finding]
