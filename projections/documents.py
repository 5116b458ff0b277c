"""Every document that a ledger gives."""

from ledger.history import Entry, History
from projections import privacy
from projections.capsule import capsule
from projections.gate_document import GateDocument
from projections.imported import imported
from projections.packet import packet
from projections.projection import Projection
from projections.qualification import qualification

_STEMS = ("gates", "packet", "qualification", "release", "profile", "evaluation")
FILE_NAMES = [stem + ending for stem in _STEMS for ending in (".json", ".trace.json")]


def project(history: History, strict: bool = False) -> Projection:
    """`strict` chooses the dialect of the workflow packets that are derived."""
    projection, gates = Projection(), GateDocument(history, privacy.published)
    projection.include(imported(history))
    for plan, (*_, revision) in sorted(history.plans.items()):
        entries = {name: Entry(revision, name) for name in revision.body.plan.candidates}
        projection.documents[f"{plan}/gates.json"] = gates.of(entries)
        projection.include(packet(history, plan, strict), f"{plan}/")
        projection.include(qualification(history, plan), f"{plan}/")
        for name, entry in entries.items():
            projection.include(capsule(history, entry), f"{plan}/{name}/")
    return projection
