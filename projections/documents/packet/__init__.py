"""The workflow packet: what a plan's gates, runs, pins, reviews and decisions come to."""

from ledger.state.history import History
from projections.documents.packet.campaign import Campaign
from projections.documents.packet.review_dialect import review_packet
from projections.documents.packet.sections import Sections
from projections.documents.packet.strict_dialect import strict_packet
from projections.judge.trace import Traced
from projections.projection import Projection


def packet(history: History, plan: str, gates: Traced, strict: bool) -> Projection:
    """`gates` is the plan's gate document."""
    campaign, dialect = Campaign.of(history, plan), strict_packet if strict else review_packet
    if not campaign.targets:
        return Projection(left_out={"packet.json": ["the bundle holds none of the plan's present candidates"]})
    return Projection({"packet.json": dialect(campaign, Sections(campaign, gates))})
