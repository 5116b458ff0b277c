"""Whether each run's recorded facts are what its stored files give."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from collectors.ingest.observation import Observation, observe, runs_holding, start_at
from collectors.parsers import formats
from ledger.disk.folder import LedgerFolder
from ledger.errors import UPGRADE, InputError
from ledger.events.bodies.base import Body
from ledger.events.bodies.runs import FactsObserved, FactsReplaced, RunFinished, RunStarted
from ledger.events.event import Event
from ledger.model import digest_of
from ledger.plan.comparison import same
from ledger.state.history import History
from ledger.state.run import FactsEvent, PlannedCandidate, Run
from ledger.wording import first_few

REPARSE = "`evidence reparse` records the present reading"


@dataclass
class _ReadFile:
    key: object
    starts: list[Observation]
    in_no_run: list[Observation] | None = None


@dataclass
class FactCheck:
    folder: LedgerFolder
    history: History
    derived: int = 0
    wrong: list[str] = field(default_factory=list)
    unsettled: list[str] = field(default_factory=list)
    """What counts and cannot be confirmed, so that the answer is inconclusive."""
    remarks: list[str] = field(default_factory=list)
    reread: list[Event] = field(default_factory=list)
    """What the present parsers would record where earlier ones read the files. These are never stored."""
    _last: dict[str, _ReadFile] = field(default_factory=dict)
    """By role."""

    def check(self, run: Run, evidence: FactsEvent) -> None:
        body, place = evidence.body, evidence.event.place
        entry = self.history.entry_in(body.plan, body.candidate)
        source = entry.sources(run.mode).get(body.role) if entry else None
        format = formats.that_read(source, body.parser.name) if source else None
        if body.plan in self.history.state.erased_events:
            self.remarks.append(f"{place}: could not be checked: the plan under which it was read was redacted")
        elif body.plan in self.history.newer_plans:
            self._cannot_confirm(run, evidence, self.history.newer_plans[body.plan].advice)
        elif entry is None or body.definition != entry.definition(body.role, run.mode):
            self.wrong.append(f"{place}: its definition of {body.role} is not that of the plan it names")
        elif format is None or (body.parser.name == format.name and body.parser.version > format.version):
            self._cannot_confirm(run, evidence, f"read by {_parser(body)}, which this release does not have: {UPGRADE}")
        else:
            if body.parser.name == format.name and 1 <= body.parser.version < format.version:
                self._check_earlier_reading(entry, run, evidence)
            else:
                self.wrong += [f"{place}: {problem}" for problem in self._problems(entry, run, body)]
                self.derived += len(body.facts)
            if not _is_made_of_pieces(self.folder, run, evidence):
                self.wrong.append(f"{place}: {body.file.object} is not what the run committed piece by piece")

    def _problems(self, entry: PlannedCandidate, run: Run, body: FactsObserved) -> Iterator[str]:
        """The same parser read it, so all of it must come out the same."""
        try:
            starts = self._read(entry, run, body)
        except InputError as error:
            yield str(error)
            return
        start = next((start for start in starts if start.reading.first_line == body.first_line), None)
        if start is None:
            yield f"no start begins at line {body.first_line} of {body.file.object}"
            return
        yield from _differences(body, start.body(body.run))
        for other in self._in_no_run(body, start):
            yield f"the start at line {other.reading.first_line} of {body.file.object} is in no run"

    def _check_earlier_reading(self, entry: PlannedCandidate, run: Run, evidence: FactsEvent) -> None:
        """Its values must still follow from the bytes. Whether what is newly read matters is for the judge to say."""
        body = evidence.body
        try:
            starts = self._read(entry, run, body)
        except InputError as error:
            self._cannot_confirm(
                run, evidence, f"read by {_parser(body)}, and now refused: {error}", "; retract the run"
            )
            return
        start = start_at(starts, body.first_line)
        if departures := start.departures_from(body):
            why = f"read by {_parser(body)}, and this release reads {first_few(departures, 5)} otherwise"
            self._cannot_confirm(run, evidence, why, f"; {REPARSE}")
            return
        self.derived += len(body.facts)
        if _counts(run, evidence):
            now = start.body(body.run)
            reading = {key: getattr(now, key) for key in ("parser", "fingerprint", "facts", "notes", "discrepancies")}
            self.reread.append(evidence.event._replace(body=body.changed(**reading)))
            for other in self._in_no_run(body, start):
                self.reread += _as_a_run(other, evidence.event)

    def _read(self, entry: PlannedCandidate, run: Run, body: FactsObserved) -> list[Observation]:
        """The starts of one log are runs that follow each other, so it is read once for all of them."""
        key = entry.revision.id, body.candidate, run.mode, body.file.object, body.scope
        if body.role not in self._last or self._last[body.role].key != key:
            with self.folder.open_object(body.file.object) as stream:
                starts = observe(entry, run.mode, body.role, body.file, body.scope, stream, str(body.file.object))
            self._last[body.role] = _ReadFile(key, starts)
        return self._last[body.role].starts

    def _in_no_run(self, body: FactsObserved, own: Observation) -> list[Observation]:
        """A log's other starts. Where facts are erased or cannot be read, a start may be in one of those runs."""
        file = self._last[body.role]
        if len(file.starts) == 1 or isinstance(body, FactsReplaced) or self.history.lacks_bodies_about(body.candidate):
            return []
        if file.in_no_run is None:
            holders = runs_holding(
                file.starts, [*self.history.runs_of(own.entry), *self.history.late_runs_of(own.entry)]
            )
            file.in_no_run = [start for start, holder in zip(file.starts, holders, strict=True) if not holder]
        return [start for start in file.in_no_run if start is not own]

    def _cannot_confirm(self, run: Run, evidence: FactsEvent, why: str, advice: str = "") -> None:
        if _counts(run, evidence):
            self.unsettled.append(f"{evidence.event.place}: {why}{advice}")
        else:
            self.remarks.append(f"{evidence.event.place}: not checked, and no longer counted: {why}")


def rederive(folder: LedgerFolder, history: History) -> FactCheck:
    found = FactCheck(folder, history)
    for run in history.runs.values():
        for evidence in (*run.superseded, *run.evidence.values(), *run.replacements.values()):
            if evidence.body.file.object not in history.state.erased_objects:
                found.check(run, evidence)
    return found


def _counts(run: Run, evidence: FactsEvent) -> bool:
    return not run.retracted and evidence not in run.superseded


def _parser(body: FactsObserved) -> str:
    return f"{body.parser.name} {body.parser.version}"


def _as_a_run(start: Observation, beside: Event) -> list[Event]:
    """The events that `reparse` would add for a start that the earlier parser did not see."""
    candidate = start.entry.candidate.id
    run = digest_of([start.entry.label, start.file.object.blake3, start.reading.first_line])
    bodies: dict[str, Body] = {
        run: RunStarted(candidate=candidate, plan=start.entry.revision.id, mode="asserted"),
        digest_of([run, "facts"]): start.body(run),
        digest_of([run, "end"]): RunFinished(candidate=candidate, run=run, status="completed"),
    }
    return [beside._replace(id=id, kind=body.kind, body=body) for id, body in bodies.items()]


def _is_made_of_pieces(folder: LedgerFolder, run: Run, evidence: FactsEvent) -> bool:
    """A live run's file is its first pieces, joined. The server's record and a harness's output are stored whole."""
    body, digest = evidence.body, hashlib.sha256()
    if run.mode == "asserted" or isinstance(body, FactsReplaced):
        return True
    if run.entry.plan.harness_of(body.role) or body.role == "server":
        return True
    for piece in run.pieces.get("gpu" if body.role == "gpu.workload" else body.role, []):
        if piece.body.file.object in run.erased:
            return True
        with folder.open_object(piece.body.file.object) as stream:
            digest.update(stream.read())
        if digest.hexdigest() == body.file.object.sha256:
            return True
    return False


def _differences(recorded: FactsObserved, derived: FactsObserved) -> Iterator[str]:
    stated, found = ({fact.name: fact.stored() for fact in body.facts} for body in (recorded, derived))
    for name in stated | found:
        if name not in stated:
            yield f"{name} is left out, though {recorded.file.object} gives it"
        elif not same(stated[name], found.get(name)):
            yield f"{name} is not what {recorded.file.object} gives"
    if len(stated) != len(recorded.facts):
        yield "a fact is stated twice"
    for key in ("parser", "fingerprint", "discrepancies", "notes"):
        if getattr(recorded, key) != getattr(derived, key):
            yield f"its {key} and what {recorded.file.object} gives do not agree"
