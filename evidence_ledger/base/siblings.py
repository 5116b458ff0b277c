"""A candidate that a bundle leaves out, as `bundle` and `verify` print it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from evidence_ledger.base.output import Output

if TYPE_CHECKING:
    from ledger.state import siblings


class Sibling(Output):
    """Another candidate of the plan. `runs` counts retracted ones too, and those of earlier recipes of its name."""

    plan: str
    name: str
    runs: int

    @classmethod
    def listed(cls, found: Iterable["siblings.Sibling"]) -> list["Sibling"]:
        return [cls(plan=each.plan, name=each.name, runs=each.runs) for each in found]
