"""A plan, frozen."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

from ledger.events.bodies.base import EVERYONE, Body, File, ObjectRef
from ledger.model import Digest, Name, Since
from ledger.plan.plan import Candidate, Plan
from ledger.wording import short


class PlanFrozen(Body):
    kind = "plan.frozen"

    plan: Plan
    file: File
    inputs: dict[Name, dict[str, File]] = {}
    """By probe, the files that it names."""
    files: Annotated[dict[Name, dict[str, File]], Since(2)] = {}
    """By candidate and path, the content of its `files`. That of a hidden file is not kept."""
    amends: Digest | None = None
    settles: list[Digest] = []
    """Rival revisions, from other logs, that this one replaces besides the one it amends."""
    withdraws: list[Digest] = []
    """Candidates of the amended plan that this one lacks. They are subjects, so that their auditor sees this event."""

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        """Reading one takes the schemas of all three, and pydantic reuses a member's only if that is built first."""
        Candidate.model_rebuild()
        Plan.model_rebuild()
        return super().model_rebuild(**options)

    def subjects(self) -> Sequence[str]:
        return sorted(self.plan.candidate_ids.union(self.withdraws))

    def objects(self) -> Sequence[ObjectRef]:
        groups = (*self.inputs.values(), *self.files.values())
        return (self.file.object, *(file.object for files in groups for file in files.values()))

    def topics(self) -> Sequence[str]:
        return (EVERYONE,)

    @cached_property
    def definitions(self) -> dict[tuple[str, str, str], str | None]:
        """Where `Entry.definition` keeps what it has worked out, since it is asked for every run."""
        return {}

    def terms(self) -> dict[str, Any]:
        """The plan, with each probe's files by their digests, so that a change to a file is a change to the plan."""
        terms = self.plan.stored()
        for probe in self.inputs.keys() & self.plan.probes.keys():
            terms["probes"][probe]["files"] = {path: str(file.object) for path, file in self.inputs[probe].items()}
        return terms

    def summary(self) -> str:
        return self.plan.name + (f", amending {short(self.amends)}" if self.amends else "")


class NewerPlanFrozen(Body):
    """Follows every `plan.frozen` above version 1, and every such review that blocks a whole plan. It means nothing
    to a release that knows this kind.

    The first release passes over a plan that it cannot read, so its `gates` would exit 0 for the other plans alone.
    It does not know this kind either, and an unknown event without subjects keeps it from qualifying anyone.
    """

    kind = "plan.newer"
    erasable = False

    plan: Digest

    def summary(self) -> str:
        return f"revision {short(self.plan)}, or a review of it, is more than the first release can read"
