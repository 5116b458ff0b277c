"""The workflow packet: what a plan's gates, runs, pins, reviews and decisions come to."""

from ledger.history import History
from projections.packet.campaign import Campaign
from projections.packet.review_dialect import review_packet
from projections.packet.strict_dialect import strict_packet
from projections.projection import Projection


def packet(history: History, plan: str, strict: bool) -> Projection:
    dialect = strict_packet if strict else review_packet
    return Projection({"packet.json": dialect(Campaign.of(history, plan))})
