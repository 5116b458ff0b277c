"""The packet as reviewers write it, for people to read. What nobody reviewed or observed is null."""

from collections.abc import Callable, Iterable, Iterator

from ledger.events.bodies.reviews import ReviewRecorded
from ledger.schemas import workflow
from ledger.state.run import Run
from ledger.wording import mode_in_words, short
from projections.documents.packet import quoted_reviews, sections, setups
from projections.documents.packet.campaign import Campaign, PacketTarget
from projections.documents.packet.sections import Sections
from projections.judge.reviews import Review, superseding
from projections.judge.trace import Traced, constant
from projections.judge.verdicts import RunStatus


def review_packet(campaign: Campaign, parts: Sections) -> Traced:
    pins = (Traced(pin.body.locator, [pin.event]) for target in campaign.targets for pin in target.pins.all())
    reviewed, sources = quoted_reviews.reading_list(campaign)
    document = {
        "schema_version": constant(workflow.SCHEMA),
        "request": _request(campaign),
        "gate_state": {
            f"{target.name}/{name}": _gate(gate)
            for target in campaign.targets
            for name, gate in parts.gates(target).items()
        },
        "targets": [_target(target) | parts.record(target) for target in campaign.targets],
        "tools_used": [*(_tool(*each) for each in sections.runs(campaign)), *sections.approvals(campaign)],
        "artifacts": {
            "reviewed": _once_each(reviewed),
            "primary_sources": _once_each([*pins, *sources]),
            "findings_summary": quoted_reviews.findings(campaign),
            "reviews": quoted_reviews.reviews(campaign),
            "plan": parts.plan(),
        },
        "breakage_probes": quoted_reviews.breakage_probes(campaign),
        "advisory_priors": [Traced(prior, [review.event]) for review, prior in quoted_reviews.priors(campaign)],
        "recommendation": campaign.concluded(_recommendation(campaign, parts)),
        **sections.human_gate(campaign),
    }
    return Traced(document, [campaign.revision.event])


def _once_each(names: Iterable[Traced]) -> list[Traced]:
    return [*{name.value: name for name in names}.values()]


def _request(campaign: Campaign) -> dict[str, object]:
    assessment = [review for review in campaign.reviews if not superseding(campaign.history, review, campaign.reviews)]
    events = [campaign.revision.event, *(review.event for review in campaign.reviews)]

    def of_reviews(say: Callable[[ReviewRecorded], str | None]) -> Traced:
        return Traced("; ".join(dict.fromkeys(filter(None, (say(each.body) for each in assessment)))) or None, events)

    return {
        "operation": f"qualify the candidates of the plan {campaign.name}",
        "scope": of_reviews(lambda review: review.scope),
        "reviewed_at": Traced(max((review.event.time for review in assessment), default=None), events),
        "implementing_model": of_reviews(lambda review: review.implementer),
        "reviewer_model": of_reviews(lambda review: review.reviewer),
        "evaluated_model": "; ".join(
            dict.fromkeys(setups.model_of(each.assessment.entry.candidate) for each in campaign.targets)
        ),
        "independence": Traced(_independence(assessment), events),
    }


def _independence(reviews: list[Review]) -> str:
    own = sum(not review.body.independent for review in reviews)
    if not reviews:
        return "no review is recorded"
    if own:
        return f"not independent: the reviewer is the implementer in {own} of {len(reviews)} reviews"
    return "independent: the reviewer and the implementer differ, by their declared names"


def _gate(gate: Traced) -> Traced:
    advisory = " (advisory)" if gate.value["advisory"].value else ""
    return Traced(f"{gate.value['state']}{advisory}: {gate.value['reason']}", gate.events, gate.facts)


def _target(target: PacketTarget) -> dict[str, object]:
    return {"id": target.name, "disposition": Traced("; ".join(_disposition(target)), target.events)}


def _disposition(target: PacketTarget) -> Iterator[str]:
    assessment = target.assessment
    binding = {name: gate.state for name, gate in assessment.gates.items() if not gate.advisory}
    yield assessment.verdict
    for state in ("failed", "missing", "not_run"):
        if names := [name for name in binding if binding[name] == state]:
            yield f"{state}: {', '.join(names)}"
    yield from (f"pruned: {each.pruned.body.reason}" for each in assessment.prunings if not each.retracted)
    yield from (f"blocked by {blocker}" for blocker in target.blockers)
    if target.outranked_by:
        yield f"{target.outranked_by} is ahead of it by the objective"
    if target.promotions:
        yield "promoted" if target.is_promoted else "its promotion is stale"


def _tool(target: PacketTarget, run: Run, status: RunStatus) -> Traced:
    retracted = f", retracted: {run.retracted.body.reason}" if run.retracted else ""
    named = f"{mode_in_words(run.mode)} run {short(run.id)}"
    said = f"{sections.command_of(run)}: {named} of {target.name}, {status}{retracted}"
    return Traced(said, [target.assessment.entry.revision.event, *run.events()])


def _recommendation(campaign: Campaign, parts: Sections) -> dict[str, object]:
    names = ", ".join(target.name for target in campaign.recommended)
    return {
        "disposition": campaign.recommendation,
        "recommended": sections.recommended(campaign),
        **parts.what_next(),
        "promotion": f"promote {names}" if names else "do not promote",
        **campaign.objective(),
    }
