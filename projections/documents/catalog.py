"""Every document that a ledger gives."""

from ledger.events.event import Event
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections import privacy
from projections.documents.capsule import capsule
from projections.documents.gate_document import GateDocument
from projections.documents.imported import FILE_NAMES as IMPORTED_NAMES
from projections.documents.imported import imported
from projections.documents.packet import packet
from projections.documents.qualification import qualification
from projections.judge.trace import events_behind, unfold
from projections.projection import Projection

_STEMS = ("gates", "packet", "qualification", "release", "profile", "evaluation")
FILE_NAMES = {*IMPORTED_NAMES, *(stem + ending for stem in _STEMS for ending in (".json", ".trace.json"))}


def project(history: History, strict: bool = False) -> Projection:
    """`strict` chooses the dialect of the workflow packets that are derived."""
    projection, gates = Projection(), GateDocument(history, privacy.published)
    projection.include(imported(history))
    for plan, (*_, revision) in sorted(history.plans.items()):
        entries = {
            name: PlannedCandidate(revision, name)
            for name, each in revision.body.plan.candidates.items()
            if history.holds(each.id)
        }
        projection.documents[f"{plan}/gates.json"] = gates.of(entries)
        projection.include(packet(history, plan, strict), f"{plan}/")
        projection.include(qualification(history, plan), f"{plan}/")
        for name, entry in entries.items():
            projection.include(capsule(history, entry), f"{plan}/{name}/")
    return projection


def events_without_subjects(history: History, entry: PlannedCandidate) -> list[Event]:
    """Those that a candidate's documents rest on, such as its pins. No header says whom they concern."""
    documents = [
        *capsule(history, entry).documents.values(),
        *packet(history, entry.plan.name, False).documents.values(),
    ]
    leaves = (leaf for document in documents for leaf in unfold(document)[1].values())
    return list({event.id: event for leaf in leaves for event in events_behind(leaf) if not event.subjects}.values())
