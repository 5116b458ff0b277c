"""What a reviewer found, with every reference fixed to bytes."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import JsonValue, PositiveInt

from ledger.events.bodies.base import Body, File, ObjectRef
from ledger.model import Digest, Model, Name, Since
from ledger.plan.plan import Text

REVIEWS = "reviews"
"""The topic of every review."""

Severity = Literal["blocking", "high", "medium", "low"]
Classification = Literal["confirmed", "plausible", "refuted"]


class Reference(Model):
    file: File
    line: PositiveInt
    last_line: PositiveInt | None = None


class Source(Model):
    """Lines of a file, a whole file, or a link. A link has its lines in its name, and a file only if it was pinned."""

    name: str
    file: File | None = None
    line: PositiveInt | None = None
    last_line: PositiveInt | None = None

    @property
    def is_link(self) -> bool:
        return "://" in self.name


class Remark(Model):
    classification: Classification
    classified_as: Annotated[Text | None, Since(2)] = None
    """The reviewer's own words, where they are more than the class."""
    references: list[Reference] = []
    sources: Annotated[list[Source], Since(2)] = []
    """In place of `references`, where one of them is a link or a whole file."""

    @property
    def cited(self) -> list[Source]:
        return [*(Source(name=each.file.name, **dict(each)) for each in self.references), *self.sources]


class Finding(Remark):
    id: Name
    severity: Severity
    finding: Text
    concrete_input_or_state: Text | None = None
    wrong_result_if_ignored: Text | None = None
    disposition: Text | None = None

    @property
    def blocks(self) -> bool:
        return (self.severity, self.classification) == ("blocking", "confirmed")


class BreakageProbe(Remark):
    """A way in which the reviewer tried to break the work, and what came of it."""

    axis: Text
    concrete_input_or_state: Text
    wrong_result: Text | None = None
    result: Text | None = None


class ReviewRecorded(Body):
    kind = "review.recorded"

    plan: Digest
    candidates: list[Digest]
    whole_plan: bool = False
    """Whether it is about the plan as such, and so also bears on candidates that an amendment brings."""
    implementer: Text
    reviewer: Text
    scope: Text | None = None
    findings: list[Finding] = []
    breakage_probes: list[BreakageProbe] = []
    supersedes: Digest | None = None
    advisory_priors: Annotated[list[Text], Since(2)] = []
    reviewed: Annotated[list[Source], Since(2)] = []
    primary_sources: Annotated[list[Source], Since(2)] = []
    notes: Annotated[dict[str, JsonValue], Since(2)] = {}
    """All else that the reviewer says, under their own keys. It decides nothing."""

    @property
    def independent(self) -> bool:
        """Whether the two names differ in more than case, spacing and punctuation. Both are only declared."""
        first, second = ("".join(filter(str.isalnum, who.casefold())) for who in (self.implementer, self.reviewer))
        return first != second

    @property
    def cited(self) -> list[Source]:
        in_remarks = (each for remark in (*self.findings, *self.breakage_probes) for each in remark.cited)
        return [*self.reviewed, *self.primary_sources, *in_remarks]

    @property
    def unchecked_links(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self.cited if not each.file))

    def bears_on(self, candidate: str) -> bool:
        return self.whole_plan or candidate in self.candidates

    def may_supersede(self, earlier: "ReviewRecorded") -> bool:
        """An implementer cannot set aside what someone else found."""
        return self.independent or not earlier.independent

    def subjects(self) -> Sequence[str]:
        return sorted(set(self.candidates))

    def objects(self) -> Sequence[ObjectRef]:
        return list(dict.fromkeys(each.file.object for each in self.cited if each.file))

    def topics(self) -> Sequence[str]:
        return (REVIEWS,)

    def summary(self) -> str:
        return f"by {self.reviewer}; findings: {len(self.findings)}, breakage probes: {len(self.breakage_probes)}"
