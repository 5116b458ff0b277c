"""A ledger's events with no ledger: no file, parser or signature stands between a test and the judge."""

from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.decisions import CandidatePromoted, CandidatePruned
from ledger.events.bodies.plans import PlanFrozen
from ledger.events.bodies.runs import FactsObserved, Parser, RunFinished, RunRetracted, RunStarted
from ledger.events.event import Event
from ledger.events.facts import Citation, Fact
from ledger.plan.plan import Plan
from ledger.state.history import History
from ledger.state.ledger_state import LedgerState
from ledger.state.trust import Trust
from ledger.tlog.note import VerifierKey
from projections.judge import verdicts
from projections.judge.rules import PRESENT

MODEL = "acme/base-7b"
READY = {"engine.model": MODEL, "engine.outcome": "ready"}
_KEY = VerifierKey.of("log-" + "0" * 32, Ed25519PrivateKey.generate())


def digest(*parts):
    return sha256(repr(parts).encode()).hexdigest()


def file_of(*content):
    return File(name="file", object=ObjectRef(blake3=digest(content), sha256=digest(content), size=1))


class Events:
    """One plan, whose candidate is `a` and whose one source is `score`."""

    def __init__(self, gates, candidate=None, **keys):
        self.events, self.erased = [], set()
        candidates, sources = {"a": {"model": MODEL, **(candidate or {})}}, {"score": {"format": "json"}}
        plan = Plan.model_validate({"name": "p", "candidates": candidates, "sources": sources, "gates": gates, **keys})
        self.plan, self.candidate = self.add(PlanFrozen(plan=plan, file=file_of("plan"))), plan.candidates["a"].id
        self.entry = self.history().entry("a")

    def turn_to(self, name):
        """Where `candidates` were given: the one that runs and assessments are about from here on."""
        self.entry = self.history().entry(name)
        self.candidate = self.entry.candidate.id

    def erase(self, file):
        self.erased.add(file)

    def add(self, body):
        number = len(self.events)
        time = "2026-01-01T00:00:00.000Z"
        self.events.append(Event(digest(number), _KEY.name, number, body.kind, body.subjects(), time, {}, body))
        return self.events[-1].id

    def run(self, log=READY, score=None, *, mode="asserted", status="completed", result=None, notes=(), parser=2):
        """Runs with one `result` have copies of one score file. Returns the run's id."""
        run = self.add(RunStarted(candidate=self.candidate, plan=self.plan, mode=mode))
        scores = None if score is None else {f"score.{name}": value for name, value in score.items()}
        for role, facts, content in (("log", log, run), ("score", scores, result or run)):
            if facts is not None:
                read = {
                    "file": file_of(role, content),
                    "fingerprint": digest(role, content),
                    "facts": [
                        Fact(name=name, value=value, citations=[Citation(line=1)]) for name, value in facts.items()
                    ],
                    "notes": list(notes),
                    "parser": Parser(name=role, version=parser),
                    "definition": self.entry.definition(role, mode),
                }
                self.add(FactsObserved(candidate=self.candidate, run=run, role=role, plan=self.plan, **read))
        if status:
            self.add(RunFinished(candidate=self.candidate, run=run, status=status))
        return run

    def retract(self, run, candidate=None):
        self.add(RunRetracted(candidate=candidate or self.candidate, run=run, reason="a mistake"))

    def prune(self):
        self.add(CandidatePruned(candidate=self.candidate, plan=self.plan, reason="too large"))

    def promote(self, rules=PRESENT):
        state = self.assess(rules=rules).digest
        self.add(CandidatePromoted(candidate=self.candidate, plan=self.plan, gate_state=state, logs={}))

    def history(self, events=None):
        state = LedgerState(Trust(_KEY, self.events[0]), {})
        state.erased_objects = frozenset(self.erased)
        return History(events or self.events, state)

    def assess(self, unreadable=frozenset(), rules=PRESENT):
        return verdicts.assess(self.history(), self.entry, unreadable, rules)
