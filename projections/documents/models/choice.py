"""A plan's candidates by its objective, as the packet and `status` give them."""

from typing import Literal

from pydantic import Field

from projections.documents.models.base import Part
from projections.judge.ranking import Gap


class RankedCandidate(Part):
    name: str
    objective: int | float | None = Field(description="The median over its runs that count.")
    runs: int
    gap: Gap | None = Field(description="To the best. Null for the best, and for one that cannot be chosen.")
    why_none: str | None = Field(description="Why it has no value. For people; its wording may change.")


class Choice(Part):
    """How the plan's objective ranks its candidates."""

    goal: Literal["maximize", "minimize"]
    figure: str
    best: str | None = Field(description="Of those that are qualified and not blocked.")
    reason: str = Field(description="For people. Its wording may change.")
    candidates: list[RankedCandidate] = Field(description="The best first.")
