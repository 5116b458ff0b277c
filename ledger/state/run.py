"""A run as its events tell it, and the candidate that it is a run of."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pydantic import JsonValue

from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.runs import FactsObserved, FactsReplaced, RunFinished, RunPiece, RunRetracted, RunStarted
from ledger.events.event import Event, Signed
from ledger.events.facts import Fact
from ledger.model import digest_of
from ledger.plan.comparison import same
from ledger.plan.plan import LIVE_FORMATS, Candidate, Mode, Plan
from ledger.plan.sources import Source
from ledger.state.blockers import Blocked, VerdictBlocker
from ledger.state.revisions import Revision
from ledger.state.trust import Trust

FactsEvent = Signed[FactsObserved]


class Observed(NamedTuple):
    """A fact, with the event that states it."""

    fact: Fact
    evidence: FactsEvent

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


class PlannedCandidate(NamedTuple):
    """A candidate as one revision of a plan has it."""

    revision: Revision
    name: str

    @classmethod
    def of(cls, revision: Revision, candidate: str) -> "PlannedCandidate | None":
        name = revision.body.plan.name_by_id.get(candidate)
        return cls(revision, name) if name else None

    @property
    def label(self) -> str:
        return f"{self.plan.name}/{self.name}"

    @property
    def plan(self) -> Plan:
        return self.revision.body.plan

    @property
    def version(self) -> int:
        """That of the revision's body."""
        return self.revision.event.version

    @property
    def candidate(self) -> Candidate:
        return self.plan.candidates[self.name]

    def sources(self, mode: Mode) -> dict[str, Source]:
        return (self.plan.sources_for if mode == "asserted" else self.plan.live_sources_for)(self.candidate)

    def definition(self, role: str, mode: Mode) -> str | None:
        """The digest of how this revision has a role's facts derived. Facts derived in another way pass nothing."""
        known, key = self.revision.body.definitions, (self.name, role, mode)
        if key not in known:
            source = self.sources(mode).get(role)
            table = source and (
                self.revision.body.terms()["probes"][role] if role in self.plan.probes else source.stored()
            )
            known[key] = digest_of(table) if table else None
        return known[key]


@dataclass
class Run:
    started: Signed[RunStarted]
    entry: PlannedCandidate
    """The candidate as the plan had it when the run began."""
    erased: Set[ObjectRef] = frozenset()
    late: bool = False
    """It began past its log's closing."""
    evidence: dict[str, FactsEvent] = field(default_factory=dict)
    """By role, the facts that nothing has superseded."""
    superseded: list[FactsEvent] = field(default_factory=list)
    replacements: dict[str, FactsEvent] = field(default_factory=dict)
    """By role, the facts of the cleaned copy of a file that was redacted."""
    late_evidence: list[FactsEvent] = field(default_factory=list)
    pieces: dict[str, list[Signed[RunPiece]]] = field(default_factory=dict)
    finished: Signed[RunFinished] | None = None
    retracted: Signed[RunRetracted] | None = None

    @property
    def id(self) -> str:
        return self.started.id

    @property
    def mode(self) -> Mode:
        return self.started.body.mode

    @property
    def job(self) -> str | None:
        """The key of the job to which it was handed."""
        return self.started.body.job

    def observed(self, role: str, name: str) -> Observed | None:
        """Where a cleaned copy gives the same value, the fact rests on that copy."""
        original, again = _fact_in(self.evidence.get(role), name), _fact_in(self.replacements.get(role), name)
        return again if original and again and same(original.value, again.value) else original

    def outgrown(self, role: str) -> list[FactsEvent]:
        """What a live run read of a file while that was still growing."""
        earlier = (each for each in self.superseded if each.body.role == role)
        return [each for each in earlier if each.body.file != self.evidence[role].body.file]

    def events(self) -> list[Event]:
        parts = (self.started, *self.evidence.values(), *self.replacements.values(), self.finished, self.retracted)
        return [part.event for part in parts if part]

    def as_if_counted(self) -> list["Run"]:
        """The run as it stood after each event past a closing, for a later account must not cancel an earlier.

        Each account is also set beside the counted and the latest of the other roles.
        The last of all is the run as it ended.
        """
        stages = [self]
        for each in self.late_evidence:
            stages.append(replace(self, evidence=stages[-1].evidence | {each.body.role: each}))
        beside = (self.evidence, stages[-1].evidence)
        mixed = [replace(self, evidence=rest | {e.body.role: e}) for rest in beside for e in self.late_evidence]
        return [*mixed, *stages[0 if self.late else 1 :]]  # a job's log may count where the run's start does not

    def objects(self) -> list[ObjectRef]:
        """All that any of its events refers to."""
        pieces = [piece.body.file.object for each in self.pieces.values() for piece in each]
        read = (*self.evidence.values(), *self.superseded, *self.replacements.values())
        return [*(each.body.file.object for each in read), *pieces]

    def fill(self, events: Sequence[Event], trust: Trust) -> Iterator[VerdictBlocker]:
        """Take in the events about it, and yield those that have no place in it."""
        facts: dict[str, list[FactsEvent]] = {}
        conductor = trust.conductor_of(self.started)
        for event in sorted(events, key=lambda event: (event.log != conductor, event.log, event.number)):
            own = event.log == conductor
            match body := event.body:
                case _ if trust.logs[event.log].only_for and not own:
                    if not trust.is_late(event):
                        yield VerdictBlocker(event, Blocked.NOT_THE_RUNS_OWN, self.id)
                case RunRetracted():
                    self.retracted = self.retracted or Signed(event, body)
                case FactsReplaced():
                    held = self.replacements.get(body.role)
                    is_older = held and held.body.file == body.file and held.body.parser.version > body.parser.version
                    if body.file.object not in self.erased and not is_older:
                        self.replacements[body.role] = Signed(event, body)
                case FactsObserved() if trust.is_late(event):
                    self.late_evidence.append(Signed(event, body))
                case FactsObserved():
                    facts.setdefault(body.role, []).append(Signed(event, body))
                case RunPiece() if own:
                    self.pieces.setdefault(body.role, []).append(Signed(event, body))
                case _ if trust.is_late(event):
                    pass
                case RunFinished() if own and not self.finished:
                    self.finished = Signed(event, body)
                case _:
                    yield VerdictBlocker(event, Blocked.NOT_THE_RUNS_OWN, self.id)
        for role, stated in facts.items():
            yield from self._chain(role, stated, trust)
        if self.job and not self.late and not (self.finished and self.finished.body.status == "completed"):
            may_yet = "" if self.finished else ", and may still be queued or running"
            yield VerdictBlocker(self.started.event, Blocked.JOB_UNFINISHED, self.id, may_yet)

    def _chain(self, role: str, stated: list[FactsEvent], trust: Trust) -> Iterator[VerdictBlocker]:
        """Follow what supersedes what. Two writers who say the same thing are no rivals: the newer parser stands."""
        heads: set[str | None] = {None}
        while following := [each for each in stated if each.body.supersedes in heads]:
            stated = [each for each in stated if each not in following]
            standing, allowed = self.evidence.get(role), list[FactsEvent]()
            for each in sorted(following, key=lambda each: -each.body.parser.version):
                if objection := self._objection(standing, each, trust):
                    yield VerdictBlocker(each.event, objection, self.id)
                elif allowed and not _says_the_same(each.body, allowed[0].body):
                    yield VerdictBlocker(each.event, Blocked.RIVAL_FACTS, self.id, role)
                else:
                    allowed.append(each)
            if allowed:
                self.superseded += [standing] if standing else []
                self.evidence[role], heads = allowed[0], {each.id for each in allowed}
        for each in stated:
            yield VerdictBlocker(each.event, Blocked.SUPERSEDED_FACTS_ABSENT, self.id, role)

    def _objection(self, standing: FactsEvent | None, new: FactsEvent, trust: Trust) -> Blocked | None:
        own, ended = new.event.log == trust.conductor_of(self.started), self.finished
        growing = self.mode != "asserted" and own and not (ended and ended.event.number < new.event.number)
        if standing is None:
            return None if growing or self.mode == "asserted" else Blocked.ADDS_TO_LIVE_RUN
        if growing and new.body.role in ("log", *LIVE_FORMATS):
            shrinks = new.body.role != "server" and new.body.file.object.size < standing.body.file.object.size
            unsays = _has_failed(standing) and not _has_failed(new)
            return Blocked.TAKES_BACK if shrinks or unsays else None
        if (standing.body.file, standing.body.scope) != (new.body.file, new.body.scope):
            return Blocked.OTHER_BYTES
        return None if trust.may(new.event, "approver") else Blocked.REPARSE_NOT_APPROVED


def _fact_in(evidence: FactsEvent | None, name: str) -> Observed | None:
    return Observed(fact, evidence) if evidence and (fact := evidence.body.by_name.get(name)) else None


def _has_failed(evidence: FactsEvent) -> bool:
    """`by_name` would keep every live run's facts unfolded."""
    outcome = next((fact for fact in evidence.body.facts if fact.name == "engine.outcome"), None)
    return outcome is not None and outcome.value == "failed"


def _says_the_same(one: FactsObserved, newer: FactsObserved) -> bool:
    """A newer parser may read more of the same file."""
    if (one.file.object, one.definition) != (newer.file.object, newer.definition):
        return False
    if one.parser.version == newer.parser.version:
        return same([fact.stored() for fact in one.facts], [fact.stored() for fact in newer.facts])
    return all(fact.name in newer.by_name and same(fact.value, newer.by_name[fact.name].value) for fact in one.facts)
