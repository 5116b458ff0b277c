"""A run, from its start to its retraction."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

from pydantic import PositiveInt

from ledger.events.bodies.base import AboutCandidate, File, ObjectRef
from ledger.events.bodies.trust import Key
from ledger.events.facts import Fact, Facts
from ledger.model import Digest, Model, Name, Since
from ledger.plan.figures import WITHOUT_DETAILS
from ledger.plan.plan import Mode, Text
from ledger.plan.sources import Scope
from ledger.wording import mode_in_words, short


class RunStarted(AboutCandidate):
    """This event's id is the run's."""

    kind = "run.started"
    erasable = False  # it holds only ids, and without it the run could be neither judged nor retracted

    plan: Digest
    mode: Mode
    tool: str | None = None
    """Of a live run, the version of evidence-ledger that conducted it."""
    job: Annotated[Key | None, Since(2)] = None
    """The key of the job that is to conduct it, in a log of its own."""
    stamp: Annotated[Digest | None, Since(2)] = None
    """The timestamp whose token its random prompts depend on."""

    def topics(self) -> Sequence[str]:
        return (self.plan,)

    def summary(self) -> str:
        return f"{mode_in_words(self.mode)}{' by a job' if self.job else ''}, candidate {short(self.candidate)}"


class AboutRun(AboutCandidate):
    run: Digest


class RunPiece(AboutRun):
    """The next stretch of something that a live run is still writing."""

    kind = "run.piece"

    role: Name
    file: File

    def objects(self) -> Sequence[ObjectRef]:
        return (self.file.object,)

    def summary(self) -> str:
        return f"run {short(self.run)}, {self.role}: {self.file}"


class Parser(Model):
    name: str
    version: int


def without_details(role: str, facts: Sequence[Fact]) -> list[str]:
    """The fingerprints of a result's copies that lack its rows."""
    name = f"{role}.{WITHOUT_DETAILS}"
    return [str(each) for fact in facts if fact.name == name and isinstance(fact.value, list) for each in fact.value]


class FactsObserved(AboutRun):
    """All that one file says about one run."""

    kind = "facts.observed"

    role: Name
    file: File
    parser: Parser
    plan: Digest
    definition: Digest
    scope: Scope = Scope()
    first_line: PositiveInt = 1
    fingerprint: Digest
    facts: Facts
    notes: list[str] = []
    discrepancies: list[str] = []
    shared: bool = False
    supersedes: Digest | None = None

    @cached_property
    def by_name(self) -> dict[str, Fact]:
        return {fact.name: fact for fact in reversed(self.facts)}

    def topics(self) -> Sequence[str]:
        return self.fingerprint, self.file.object.blake3, *without_details(self.role, self.facts)

    def objects(self) -> Sequence[ObjectRef]:
        return (self.file.object,)

    def summary(self) -> str:
        return f"run {short(self.run)}, {self.role}: {len(self.facts)} from {self.file}"


class FactsReplaced(FactsObserved):
    """What the cleaned copy of a redacted file says. It upholds the facts that it repeats, and adds none."""

    kind = "facts.replaced"
    needs = "approver"

    tombstone: Digest


class RunFinished(AboutRun):
    kind = "run.finished"

    status: Literal["completed", "interrupted"]
    notes: list[str] = []

    def summary(self) -> str:
        return f"run {short(self.run)}, {self.status}"


class RunRetracted(AboutRun):
    kind = "run.retracted"
    needs = "approver"

    reason: Text

    def summary(self) -> str:
        return f"run {short(self.run)}: {self.reason}"
