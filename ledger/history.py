"""Verified events put in their places: the revisions of each plan, and the runs of each candidate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic import JsonValue

from ledger.bodies.base import Body, File, Head, ObjectRef
from ledger.bodies.decisions import Decision
from ledger.bodies.plans import PlanFrozen
from ledger.bodies.runs import AboutRun, FactsObserved, RunFinished, RunPiece, RunRetracted, RunStarted
from ledger.errors import InputError, nearest
from ledger.event import Event, Signed
from ledger.facts import Fact
from ledger.model import digest_of
from ledger.note import Checkpoint
from ledger.plan import LIVE_FORMATS, Candidate, Mode, Plan
from ledger.sources import Source

B = TypeVar("B", bound=Body)
D = TypeVar("D", bound=Decision)
Revision = Signed[PlanFrozen]
Evidence = Signed[FactsObserved]


class Observed(NamedTuple):
    """A fact, with the event that states it."""

    fact: Fact
    evidence: Evidence

    @property
    def value(self) -> JsonValue:
        return self.fact.value

    @property
    def basis(self) -> str:
        return "observed"

    @property
    def event(self) -> Event:
        return self.evidence.event

    @property
    def file(self) -> File:
        return self.evidence.body.file


@dataclass
class Run:
    started: Signed[RunStarted]
    entry: "Entry"
    """The candidate as the plan had it when the run began."""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    """By role, the facts that nothing has superseded."""
    superseded: list[Evidence] = field(default_factory=list)
    pieces: dict[str, list[Signed[RunPiece]]] = field(default_factory=dict)
    finished: Signed[RunFinished] | None = None
    retracted: Signed[RunRetracted] | None = None

    @property
    def id(self) -> str:
        return self.started.id

    @property
    def mode(self) -> Mode:
        return self.started.body.mode

    def observed(self, role: str, name: str) -> Observed | None:
        evidence = self.evidence.get(role)
        return next((Observed(f, evidence) for f in evidence.body.facts if f.name == name), None) if evidence else None

    def events(self) -> list[Event]:
        parts = (self.started, *self.evidence.values(), self.finished, self.retracted)
        return [part.event for part in parts if part]


class Entry(NamedTuple):
    """A candidate as one revision of a plan has it."""

    revision: Revision
    name: str

    @classmethod
    def of(cls, revision: Revision, candidate: str) -> "Entry | None":
        named = revision.body.plan.candidates.items()
        return next((cls(revision, name) for name, each in named if each.id == candidate), None)

    @property
    def label(self) -> str:
        return f"{self.plan.name}/{self.name}"

    @property
    def plan(self) -> Plan:
        return self.revision.body.plan

    @property
    def candidate(self) -> Candidate:
        return self.plan.candidates[self.name]

    def sources(self, mode: Mode) -> dict[str, Source]:
        return (self.plan.sources_for if mode == "asserted" else self.plan.live_sources_for)(self.candidate)

    def definition(self, role: str, mode: Mode) -> str | None:
        """The digest of how this revision has a role's facts derived. Facts derived in another way pass nothing."""
        source = self.sources(mode).get(role)
        if source and role in self.plan.probes:
            return digest_of(self.revision.body.terms()["probes"][role])
        return digest_of(source.stored()) if source else None


class Doubt(NamedTuple):
    """An event that could bear on a verdict and cannot be taken into account. Nobody it concerns can be qualified."""

    event: Event
    reason: str


class History:
    def __init__(self, events: Iterable[Event], checkpoints: Iterable[Checkpoint] = ()) -> None:
        """Takes every plan and every event about the candidates that will be asked for, in any order."""
        self.heads = {each.origin: Head(size=each.size, root=each.root.hex()) for each in checkpoints}
        self.plans: dict[str, list[Revision]] = {}
        self.revisions: dict[str, Revision] = {}
        self.used_revisions: set[str] = set()
        self.runs: dict[str, Run] = {}
        self._others: dict[type[Body], list[Signed[Any]]] = defaultdict(list)
        self._runs_of: dict[tuple[str, str], list[Run]] = defaultdict(list)
        self._doubts: dict[str | None, list[Doubt]] = defaultdict(list)
        for event in sorted(events, key=lambda event: (event.log, event.number)):
            if reason := self._place(event):
                for subject in event.subjects or (None,):
                    self._doubts[subject].append(Doubt(event, reason))

    def _place(self, event: Event) -> str | None:
        """Returns why the event has no place, if that matters."""
        match event.body:
            case PlanFrozen() as frozen:
                revisions = self.plans.setdefault(frozen.plan.name, [])
                follows = frozen.amends == (revisions[-1].id if revisions else None)
                self.revisions[event.id] = Signed(event, frozen)
                revisions.append(self.revisions[event.id])
                return None if follows else "it does not amend the plan's latest revision"
            case RunStarted() as started:
                revision = self.revisions.get(started.plan)
                entry = Entry.of(revision, started.candidate) if revision else None
                if not entry:
                    return "its plan does not have its candidate"
                self.used_revisions.add(started.plan)
                self.runs[event.id] = Run(Signed(event, started), entry)
                self._runs_of[entry.plan.name, started.candidate].append(self.runs[event.id])
            case AboutRun() as body:
                run = self.runs.get(body.run)
                if not run or run.started.body.candidate != body.candidate:
                    return "its run is not one of its candidate's"
                return _add_to(run, event, body)
            case Body() as other:
                self._others[type(other)].append(Signed(event, other))
            case None if event.is_opaque:
                return (
                    "its body is absent" if event.content is None else "this release does not know its kind or version"
                )
        return None

    def of(self, kind: type[B]) -> list[Signed[B]]:
        """The events of a kind that belongs to no run and is no plan, oldest first."""
        return self._others.get(kind, [])

    def decisions(self, kind: type[D], entry: Entry) -> list[Signed[D]]:
        """Those about a candidate under any revision of its plan."""
        revisions = {revision.id for revision in self.plans[entry.plan.name]}
        return [
            each for each in self.of(kind) if each.body.candidate == entry.candidate.id and each.body.plan in revisions
        ]

    def runs_of(self, entry: Entry) -> list[Run]:
        """Oldest first, retracted ones included."""
        return self._runs_of.get((entry.plan.name, entry.candidate.id), [])

    def doubts(self) -> list[Doubt]:
        return list({doubt.event.id: doubt for doubts in self._doubts.values() for doubt in doubts}.values())

    def doubts_about(self, candidate: str) -> list[Doubt]:
        return [*self._doubts.get(candidate, ()), *self._doubts.get(None, ())]

    def objects(self) -> Iterator[ObjectRef]:
        """Those that the facts still standing were read from."""
        for run in self.runs.values():
            for evidence in run.evidence.values():
                yield from evidence.body.objects()

    def entries(self) -> dict[str, Entry]:
        """The candidates of each plan as it now stands: by NAME, or by PLAN/NAME where plans share a name."""
        by_name: dict[str, list[Entry]] = defaultdict(list)
        for _, revisions in sorted(self.plans.items()):
            for name in revisions[-1].body.plan.candidates:
                by_name[name].append(Entry(revisions[-1], name))
        return {
            name if len(entries) == 1 else entry.label: entry for name, entries in by_name.items() for entry in entries
        }

    def select(self, labels: Iterable[str]) -> dict[str, Entry]:
        """The entries that a user named, or all of them if none was named."""
        entries = self.entries()
        return dict(_resolve(label, entries) for label in labels) or entries

    def entry(self, label: str) -> Entry:
        return _resolve(label, self.entries())[1]


def _add_to(run: Run, event: Event, body: AboutRun) -> str | None:
    match body:
        case FactsObserved():
            earlier = run.evidence.get(body.role)
            if body.supersedes != (earlier.id if earlier else None):
                return f"it is a rival account of the run's {body.role}"
            if earlier and (earlier.body.file, earlier.body.scope) != (body.file, body.scope):
                still_growing = run.mode != "asserted" and not run.finished and body.role in ("log", *LIVE_FORMATS)
                if not still_growing:
                    return "it supersedes facts that were read from other bytes"
            if not earlier and run.mode != "asserted" and run.finished:
                return "it adds to a live run that had finished"
            run.superseded += [earlier] if earlier else []
            run.evidence[body.role] = Signed(event, body)
        case RunPiece():
            run.pieces.setdefault(body.role, []).append(Signed(event, body))
        case RunFinished():
            if run.finished:
                return "its run had already finished"
            run.finished = Signed(event, body)
        case RunRetracted():
            run.retracted = run.retracted or Signed(event, body)
    return None


def _resolve(label: str, entries: dict[str, Entry]) -> tuple[str, Entry]:
    if not entries:
        raise InputError(f"unknown candidate '{label}': the ledger has no plan yet; run `evidence plan FILE`")
    found = {key: entry for key, entry in entries.items() if label in (entry.name, entry.label)}
    if not found and len(label) >= 4:
        found = {key: entry for key, entry in entries.items() if entry.candidate.id.startswith(label)}
    if not found:
        raise InputError(f"unknown candidate '{label}'; {nearest(label, entries)}")
    if len(found) > 1:
        raise InputError(f"'{label}' could be {' or '.join(found)}: name one of them")
    return found.popitem()
