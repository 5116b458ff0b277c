"""Every document that a ledger gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from ledger.events.event import Event
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections import privacy
from projections.documents.capsule import capsule
from projections.documents.gate_document import GateDocument
from projections.documents.imported import FILE_NAMES as IMPORTED_NAMES
from projections.documents.imported import imported
from projections.documents.models.by_file import MODELS
from projections.documents.packet import packet
from projections.documents.qualification import qualification
from projections.judge.trace import Traced, events_under, trace_path
from projections.projection import Projection


@dataclass(frozen=True)
class _Plan:
    """What the documents of one plan are made from."""

    gate_document: GateDocument
    name: str
    strict: bool = False

    @property
    def history(self) -> History:
        return self.gate_document.history

    @cached_property
    def entries(self) -> dict[str, PlannedCandidate]:
        revision = self.history.plans[self.name][-1]
        candidates = revision.body.plan.candidates.items()
        return {name: PlannedCandidate(revision, name) for name, each in candidates if self.history.holds(each.id)}

    @cached_property
    def gates(self) -> Traced:
        return self.gate_document.of(self.entries)

    def model_of(self, file: str) -> type[BaseModel]:
        return MODELS["packet-strict.json" if self.strict and file == "packet.json" else file]


@dataclass(frozen=True)
class _Kind:
    """Files that are built together: once in the plan's folder, or in each candidate's."""

    files: Sequence[str]
    of_plan: Callable[[_Plan], Projection] | None = None
    of_candidate: Callable[[History, PlannedCandidate], Projection] | None = None
    widens_bundles: bool = False
    """Whether it rests on events that name no candidate, such as pins. A bundle must then hold those too."""


_KINDS = (
    _Kind(["gates.json"], of_plan=lambda plan: Projection({"gates.json": plan.gates})),
    _Kind(
        ["packet.json"],
        of_plan=lambda plan: packet(plan.history, plan.name, plan.gates, plan.strict),
        widens_bundles=True,
    ),
    _Kind(["qualification.json"], of_plan=lambda plan: qualification(plan.history, plan.name)),
    _Kind(["release.json", "profile.json", "evaluation.json"], of_candidate=capsule, widens_bundles=True),
)

FILE_NAMES = {*IMPORTED_NAMES, *(name for kind in _KINDS for file in kind.files for name in (file, trace_path(file)))}


def project(history: History, strict: bool = False) -> Projection:
    """`strict` chooses the dialect of the workflow packets that are derived."""
    return _project(history, history.plans, _KINDS, strict)


def project_for(history: History, path: str, strict: bool = False) -> Projection:
    """The part of `project` that the file at this path may be a copy of, judging by its name and its folders."""
    file = PurePosixPath(path)
    plans = history.plans.keys() & file.parts[-3:-1]
    return _project(history, plans, [kind for kind in _KINDS if file.name in kind.files], strict)


def _project(history: History, plans: Iterable[str], kinds: Sequence[_Kind], strict: bool) -> Projection:
    """Imported documents are other people's, so they alone are held to no model."""
    projection, gate_document = imported(history), GateDocument(history, privacy.published)
    for name in sorted(plans):
        plan = _Plan(gate_document, name, strict)
        for kind in kinds:
            built = _build(kind, plan)
            built.models.update({path: plan.model_of(PurePosixPath(path).name) for path in built.documents})
            projection.include(built, f"{name}/")
    projection.models.update({trace_path(path): MODELS["trace.json"] for path in projection.documents})
    return projection


def _build(kind: _Kind, plan: _Plan) -> Projection:
    built = kind.of_plan(plan) if kind.of_plan else Projection()
    if kind.of_candidate:
        for name, entry in plan.entries.items():
            built.include(kind.of_candidate(plan.history, entry), f"{name}/")
    return built


_OF_PLANS: WeakKeyDictionary[History, dict[str, list[Event]]] = WeakKeyDictionary()


def events_without_subjects(history: History, entry: PlannedCandidate) -> list[Event]:
    """Those that a candidate's documents rest on, such as its pins. No header says whom they concern.

    The plan's own documents are built once, however many of its candidates are asked about.
    """
    kinds = [kind for kind in _KINDS if kind.widens_bundles]
    plan = _Plan(GateDocument(history, privacy.published), entry.plan.name)
    of_plans = _OF_PLANS.setdefault(history, {})
    if plan.name not in of_plans:
        of_plans[plan.name] = _without_subjects(kind.of_plan(plan) for kind in kinds if kind.of_plan)
    own = _without_subjects(kind.of_candidate(history, entry) for kind in kinds if kind.of_candidate)
    return list({event.id: event for event in (*own, *of_plans[plan.name])}.values())


def _without_subjects(projections: Iterable[Projection]) -> list[Event]:
    documents = (document for projection in projections for document in projection.documents.values())
    return list({event.id: event for each in documents for event in events_under(each) if not event.subjects}.values())
