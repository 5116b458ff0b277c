"""How a plan says that a file is to be read."""

from typing import Annotated, Literal

from pydantic import NonNegativeInt, StringConstraints

from ledger.model import Model, Name
from ledger.plan.benchmarks import BENCHMARKS, VLLM_BENCH


class Selector(Model):
    """One fact of a JSON source."""

    path: str
    take: Annotated[
        str, StringConstraints(pattern=r"^(one|count|min|max|sum|mean|all|p(100|[1-9][0-9]?(\.[0-9]+)?))$")
    ] = "one"


class Scope(Model):
    """The part of a telemetry file that belongs to one run. `collect` has an option for each key."""

    since: str | None = None
    until: str | None = None
    zone: str | None = None
    devices: list[NonNegativeInt | str] = []


class Source(Scope):
    """A `[sources.ROLE]` table. Each format takes only some of the keys."""

    format: str
    facts: dict[Name, Selector] = {}
    columns: list[str] = []
    decimal: Literal[".", ","] | None = None

    def lowest_version(self) -> int:
        """The first release knows one load tool, and would pass another's latencies beside failed requests."""
        return max(super().lowest_version(), 2 if self.format in BENCHMARKS and self.format != VLLM_BENCH else 1)

    def within(self, scope: Scope) -> "Source":
        return Source.model_validate(self.stored() | scope.stored())
