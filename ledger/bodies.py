"""What each kind of event says. The kinds and their keys are part of the format: see docs/format.md."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeInt, PositiveInt

from ledger.facts import Fact
from ledger.model import Digest, Model, Name
from ledger.plan import Mode, Plan, Text
from ledger.sources import Scope


class ObjectRef(Model):
    blake3: Digest
    sha256: Digest
    size: NonNegativeInt

    def __str__(self) -> str:
        return f"blake3:{self.blake3}"


class File(Model):
    """An object, and how it came in."""

    name: str
    object: ObjectRef
    masked_lines: list[PositiveInt] = []
    masked_more: NonNegativeInt = 0
    """How many more lines had a credential replaced than an event has room to list."""


class Body(Model):
    kind: ClassVar[str]
    version: ClassVar[int] = 1

    def subjects(self) -> Sequence[str]:
        """The ids of the candidates concerned, sorted, as the header must list them."""
        return ()

    def objects(self) -> Sequence[ObjectRef]:
        return ()


class LedgerCreated(Body):
    kind = "ledger.created"

    id: str
    format: int
    owner: str


class ObjectStored(Body):
    kind = "object.stored"

    file: File

    def objects(self) -> Sequence[ObjectRef]:
        return (self.file.object,)


class PlanFrozen(Body):
    kind = "plan.frozen"

    plan: Plan
    file: File
    inputs: dict[Name, dict[str, File]] = {}
    """By probe, the files that it names."""
    amends: Digest | None = None
    withdraws: list[Digest] = []
    """Candidates of the amended plan that this one lacks. They are subjects, so that their auditor sees this event."""

    def subjects(self) -> Sequence[str]:
        return sorted(self.plan.candidate_ids.union(self.withdraws))

    def objects(self) -> Sequence[ObjectRef]:
        return (self.file.object, *(file.object for files in self.inputs.values() for file in files.values()))

    def terms(self) -> dict[str, Any]:
        """The plan, with each probe's files by their digests, so that a change to a file is a change to the plan."""
        terms = self.plan.stored()
        for probe in self.inputs.keys() & self.plan.probes.keys():
            terms["probes"][probe]["files"] = {path: str(file.object) for path, file in self.inputs[probe].items()}
        return terms


class AboutCandidate(Body):
    candidate: Digest

    def subjects(self) -> Sequence[str]:
        return (self.candidate,)


class RunStarted(AboutCandidate):
    """This event's id is the run's."""

    kind = "run.started"

    plan: Digest
    mode: Mode
    tool: str | None = None
    """Of a live run, the version of evidence-ledger that conducted it."""


class AboutRun(AboutCandidate):
    run: Digest


class RunPiece(AboutRun):
    """The next stretch of something that a live run is still writing."""

    kind = "run.piece"

    role: Name
    file: File

    def objects(self) -> Sequence[ObjectRef]:
        return (self.file.object,)


class Parser(Model):
    name: str
    version: int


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
    facts: list[Fact]
    notes: list[str] = []
    discrepancies: list[str] = []
    shared: bool = False
    supersedes: Digest | None = None

    def objects(self) -> Sequence[ObjectRef]:
        return (self.file.object,)


class RunFinished(AboutRun):
    kind = "run.finished"

    status: Literal["completed", "interrupted"]
    notes: list[str] = []


class RunRetracted(AboutRun):
    kind = "run.retracted"

    reason: Text


class FolderImported(Body):
    """An evidence folder made elsewhere. Its entries follow."""

    kind = "folder.imported"

    name: Name
    fingerprint: Digest


class Claim(Model):
    """A line of a checksum file."""

    path: str
    line: PositiveInt


class FolderEntry(Body):
    """A file of an imported folder, or a path that its checksum files list in vain."""

    kind = "folder.entry"

    folder: Digest
    path: str
    file: File | None = None
    state: Literal["holds", "line_endings", "changed", "missing", "unlisted"] | None = None
    """None for a checksum file that no other lists."""
    claims: list[Claim] = []

    def objects(self) -> Sequence[ObjectRef]:
        return (self.file.object,) if self.file else ()


KINDS: dict[str, type[Body]] = {
    body.kind: body
    for body in (
        *(LedgerCreated, ObjectStored, PlanFrozen, FolderImported, FolderEntry),
        *(RunStarted, RunPiece, FactsObserved, RunFinished, RunRetracted),
    )
}
