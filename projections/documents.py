"""Every document that a ledger gives, by its path under the output folder."""

from dataclasses import dataclass, field

from ledger.history import Entry, History
from projections import privacy
from projections.gate_document import GateDocument
from projections.qualification import qualification
from projections.trace import Traced, files_of

FILE_NAMES = [f"{name}{ending}" for name in ("gates", "qualification") for ending in (".json", ".trace.json")]


@dataclass(frozen=True)
class Projection:
    documents: dict[str, Traced] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """By path, why a document or a part of it cannot be written truthfully."""

    def files(self) -> dict[str, bytes]:
        """The documents and their traces."""
        return {name: data for path, each in self.documents.items() for name, data in files_of(path, each).items()}


def project(history: History) -> Projection:
    projection, gates = Projection(), GateDocument(history, privacy.published)
    for plan, (*_, revision) in sorted(history.plans.items()):
        entries = {name: Entry(revision, name) for name in revision.body.plan.candidates}
        projection.documents[f"{plan}/gates.json"] = gates.of(entries)
        rows, reasons = qualification(history, plan)
        if rows:
            projection.documents[f"{plan}/qualification.json"] = rows
        if reasons:
            projection.left_out[f"{plan}/qualification.json"] = reasons
    return projection
