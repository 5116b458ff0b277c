"""What reviewers said, as a packet quotes it in both dialects."""

from ledger.events.bodies.reviews import Remark, Source
from ledger.events.facts import Citation, Fact
from projections.documents.packet.campaign import Campaign
from projections.documents.signers import writer_of
from projections.judge.reviews import Review, in_force, superseding
from projections.judge.trace import Cited, Traced


def reviews(campaign: Campaign) -> list[Traced]:
    return [_review(campaign, review) for review in campaign.reviews]


def findings(campaign: Campaign) -> list[Traced]:
    return [_remark(review, each) for review in campaign.reviews for each in review.body.findings]


def breakage_probes(campaign: Campaign) -> list[Traced]:
    return [_remark(review, each) for review in campaign.reviews for each in review.body.breakage_probes]


def priors(campaign: Campaign) -> list[tuple[Review, str]]:
    """Of the reviews that are still in force for some candidate."""
    history, targets = campaign.history, campaign.targets
    standing = {each.id for target in targets for each in in_force(history, target.assessment.entry, target.reviews)}
    return [(each, prior) for each in campaign.reviews if each.id in standing for prior in each.body.advisory_priors]


def reading_list(campaign: Campaign) -> tuple[list[Traced], list[Traced]]:
    """The names of what was reviewed, and of the primary sources. A link counts as one wherever a remark cites it."""
    reviewed, sources = list[Traced](), list[Traced]()
    for review in campaign.reviews:
        body = review.body
        for each in body.cited:
            is_source = each not in body.reviewed and (each.is_link or each in body.primary_sources)
            (sources if is_source else reviewed).append(_cited(review, each, each.name))
    return reviewed, sources


def _review(campaign: Campaign, review: Review) -> Traced:
    body = review.body
    reviewed = campaign.history.revisions.get(body.plan, campaign.revision)  # it may have been redacted
    names = [name for name, candidate in reviewed.body.plan.candidates.items() if body.bears_on(candidate.id)]
    later = superseding(campaign.history, review, campaign.reviews)
    described = {
        "event": review.id,
        "time": review.event.time,
        "log": review.event.log,
        "writer": writer_of(campaign.history, review.event),
        "implementer": body.implementer,
        "reviewer": body.reviewer,
        "independent": body.independent,
        "scope": body.scope,
        "whole_plan": body.whole_plan,
        "candidates": Traced(names, [review.event, reviewed.event]),
        "plan_changed_since": Traced(body.plan != campaign.revision.id, [review.event, campaign.revision.event]),
        "superseded_by": [Traced(each.id, [each.event]) for each in later],
        "reviewed": [_by_name(review, each) for each in body.reviewed],
        "primary_sources": [_by_name(review, each) for each in body.primary_sources],
        "unchecked_links": body.unchecked_links,
        "advisory_priors": body.advisory_priors,
        "notes": body.notes,
    }
    return Traced(described, [review.event])


def _remark(review: Review, remark: Remark) -> Traced:
    said = {
        **remark.model_dump(exclude={*Remark.model_fields}),
        "classification": remark.classification,
        "classified_as": remark.classified_as or remark.classification,
        "references": [_by_name(review, each) for each in remark.cited],
        "resolved_references": [_by_object(review, each) for each in remark.cited],
        "review": review.id,
    }
    return Traced(said, [review.event])


def _by_name(review: Review, source: Source) -> Traced:
    return _cited(review, source, source.name if source.is_link else source.name + _lines(source))


def _by_object(review: Review, source: Source) -> Traced:
    return _cited(review, source, f"{source.file.object}{_lines(source)}" if source.file else source.name)


def _lines(source: Source) -> str:
    return "".join(f"{sign}{line}" for sign, line in ((":", source.line), ("-", source.last_line)) if line)


def _cited(review: Review, source: Source, value: str) -> Traced:
    if not (source.file and source.line):
        return Traced(value, [review.event])
    citation = Citation(line=source.line, last_line=source.last_line)
    fact = Fact(name="review.reference", value=value, citations=[citation])
    return Traced(value, facts=[Cited(fact, "declared", review.event, source.file)])
