"""The packet as the strict contract wants it. What the contract has no key for follows under keys of our own."""

from ledger.schemas import workflow
from ledger.state.run import Run
from projections.documents.packet import quoted_reviews, sections
from projections.documents.packet.campaign import Campaign, PacketTarget
from projections.documents.packet.sections import Sections
from projections.judge.reviews import Review
from projections.judge.trace import Traced, constant, leaves
from projections.judge.verdicts import RunStatus


def strict_packet(campaign: Campaign, parts: Sections) -> Traced:
    request = f"qualify the candidates of the plan {campaign.name}"
    targets = {target.name: {**parts.record(target), "gates": parts.gates(target)} for target in campaign.targets}
    # A packet that so much as mentions voice may list only voice artifacts, and gates.json is none.
    said = (f"{leaf.pointer} {leaf.value}" for leaf in leaves(Traced([request, targets])))
    about_voice = any(map(workflow.VOICE_WORD.search, said))
    artifacts = [] if about_voice else [constant({"path": "gates.json", "kind": "gate-states"})]
    document = {
        "schema_version": constant(workflow.SCHEMA),
        "request": request,
        "gate_state": campaign.concluded(_gate_state(campaign)),
        "targets": targets,
        "tools_used": [*(_tool(*each) for each in sections.runs(campaign)), *sections.approvals(campaign)],
        "artifacts": artifacts,
        "advisory_priors": [_prior(*each) for each in quoted_reviews.priors(campaign)],
        "recommendation": campaign.concluded(campaign.recommendation),
        "recommended": sections.recommended(campaign),
        **parts.what_next(),
        **campaign.objective(),
        **sections.human_gate(campaign),
        "plan": parts.plan(),
        "reviews": quoted_reviews.reviews(campaign),
        "findings": quoted_reviews.findings(campaign),
        "breakage_probes": quoted_reviews.breakage_probes(campaign),
    }
    return Traced(document, [campaign.revision.event])


def _gate_state(campaign: Campaign) -> workflow.HumanGate:
    if campaign.awaiting_approval:
        return "human_required"
    return "not_required" if campaign.recommended else "blocked"


def _prior(review: Review, prior: str) -> Traced:
    marks = {key: constant(value) for key, value in workflow.PRIOR_MARKS.items()}
    return Traced({"prior": prior, "review": review.id, **marks}, [review.event])


def _tool(target: PacketTarget, run: Run, status: RunStatus) -> Traced:
    """`ok` is about the recording. Whether the candidate did well is for its gates to say."""
    error = f"retracted: {run.retracted.body.reason}" if run.retracted else None if status == "completed" else status
    entry = {
        "name": sections.command_of(run),
        "source_class": "manual" if run.mode == "asserted" else "cli",
        "ok": error is None,
        "dry_run": False,
        "confirmed": True,
        "target": target.name,
        "error": error,
        "run": run.id,
        "mode": run.mode,
    }
    return Traced(entry, [target.assessment.entry.revision.event, *run.events()])
