"""What a reviewer found, with every reference fixed to bytes."""

from collections.abc import Sequence
from typing import Literal

from pydantic import PositiveInt

from ledger.events.bodies.base import Body, File, ObjectRef
from ledger.events.facts import Citation
from ledger.model import Digest, Model, Name
from ledger.plan.plan import Text

REVIEWS = "reviews"
"""The topic of every review."""

Severity = Literal["blocking", "high", "medium", "low"]
Classification = Literal["confirmed", "plausible", "refuted"]


class Reference(Model):
    file: File
    line: PositiveInt
    last_line: PositiveInt | None = None

    @property
    def citation(self) -> Citation:
        return Citation(line=self.line, last_line=self.last_line)

    @property
    def lines(self) -> str:
        return f"{self.line}-{self.last_line}" if self.last_line else str(self.line)


class Finding(Model):
    id: Name
    severity: Severity
    classification: Classification
    finding: Text
    concrete_input_or_state: Text | None = None
    wrong_result_if_ignored: Text | None = None
    references: list[Reference] = []
    disposition: Text | None = None

    @property
    def blocks(self) -> bool:
        return (self.severity, self.classification) == ("blocking", "confirmed")


class BreakageProbe(Model):
    """A way in which the reviewer tried to break the work, and what came of it."""

    axis: Text
    concrete_input_or_state: Text
    wrong_result: Text | None = None
    classification: Classification
    result: Text | None = None
    references: list[Reference] = []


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

    @property
    def independent(self) -> bool:
        """Whether the two names differ in more than case, spacing and punctuation. Both are only declared."""
        first, second = ("".join(filter(str.isalnum, who.casefold())) for who in (self.implementer, self.reviewer))
        return first != second

    @property
    def references(self) -> list[Reference]:
        remarks: list[Finding | BreakageProbe] = [*self.findings, *self.breakage_probes]
        return [reference for remark in remarks for reference in remark.references]

    def bears_on(self, candidate: str) -> bool:
        return self.whole_plan or candidate in self.candidates

    def may_supersede(self, earlier: "ReviewRecorded") -> bool:
        """An implementer cannot set aside what someone else found."""
        return self.independent or not earlier.independent

    def subjects(self) -> Sequence[str]:
        return sorted(set(self.candidates))

    def objects(self) -> Sequence[ObjectRef]:
        return list(dict.fromkeys(reference.file.object for reference in self.references))

    def topics(self) -> Sequence[str]:
        return (REVIEWS,)

    def summary(self) -> str:
        return f"by {self.reviewer}; findings: {len(self.findings)}, breakage probes: {len(self.breakage_probes)}"
