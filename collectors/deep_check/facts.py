"""Whether each run's recorded facts are what its stored files give."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from collectors.ingest.observation import Observation, RunsByFile, observe, start_at
from collectors.parsers import formats
from ledger import limits
from ledger.disk.folder import LedgerFolder
from ledger.disk.spread import spread
from ledger.errors import UPGRADE, InputError
from ledger.events.bodies.base import Body
from ledger.events.bodies.runs import FactsObserved, FactsReplaced, RunFinished, RunStarted
from ledger.events.event import Event
from ledger.events.facts import stored_facts
from ledger.model import digest_of
from ledger.plan.comparison import same
from ledger.state.history import History
from ledger.state.run import FactsEvent, PlannedCandidate, Run
from ledger.wording import first_few

REPARSE = "`evidence reparse` records the present reading"

_AT_ONCE_BYTES = 2 * limits.JSON_BYTES
"""Of files other than logs, as a parser may hold one whole."""


@dataclass
class Findings:
    derived: int = 0
    wrong: list[str] = field(default_factory=list)
    unsettled: list[str] = field(default_factory=list)
    """What counts and cannot be confirmed, so that the answer is inconclusive."""
    remarks: list[str] = field(default_factory=list)
    reread: list[Event] = field(default_factory=list)
    """What the present parsers would record where earlier ones read the files. These are never stored."""

    def extend(self, more: "Findings") -> None:
        self.derived += more.derived
        self.wrong += more.wrong
        self.unsettled += more.unsettled
        self.remarks += more.remarks
        self.reread += more.reread


def rederive(folder: LedgerFolder, history: History) -> Findings:
    """Each file goes to one core with all the events that cite it. The findings are in the order of the runs."""
    cited = [
        (run, evidence)
        for run in history.runs.values()
        for evidence in (*run.superseded, *run.evidence.values(), *run.replacements.values())
        if evidence.body.file.object not in history.state.erased_objects
    ]
    bodies, by_file = [evidence.body for _, evidence in cited], dict[object, list[int]]()
    for at, body in enumerate(bodies):
        by_file.setdefault((body.file.object, body.role, body.scope.model_dump_json()), []).append(at)

    @cache
    def runs_of(revision: str, candidate: str) -> RunsByFile:
        entry = history.entry_in(revision, candidate)
        return RunsByFile([*history.runs_of(entry), *history.late_runs_of(entry)] if entry else [])

    def check_file(places: list[int]) -> dict[int, Findings]:
        file = _FileCheck(folder, history, runs_of)
        return {at: file.check(*cited[at]) for at in places}

    largest = max((body.file.object.size for body in bodies if body.role != "log"), default=0)
    most = max(2, _AT_ONCE_BYTES // (largest + 1))
    files = spread(check_file, [*by_file.values()], lambda each: bodies[each[0]].file.object.size, most=most)
    found, by_place = Findings(), {at: findings for file in files for at, findings in file.items()}
    for at in range(len(cited)):
        found.extend(by_place[at])
    return found


@dataclass
class _FileCheck:
    """Of the events that cite one file in one role and scope."""

    folder: LedgerFolder
    history: History
    runs_of: Callable[[str, str], RunsByFile]
    _found: Findings = field(default_factory=Findings)
    """About the event in hand."""
    _readings: dict[str, list[Observation] | str] = field(default_factory=dict)
    """By the source as which it was read: its starts, or why it is refused."""
    _untold: dict[object, list[Observation]] = field(default_factory=dict)

    def check(self, run: Run, evidence: FactsEvent) -> Findings:
        body, place, self._found = evidence.body, evidence.event.place, Findings()
        entry = self.history.entry_in(body.plan, body.candidate)
        source = entry.sources(run.mode).get(body.role) if entry else None
        format = formats.that_read(source, body.parser.name) if source else None
        if body.plan in self.history.state.erased_events:
            self._found.remarks.append(f"{place}: could not be checked: the plan under which it was read was redacted")
        elif body.plan in self.history.newer_plans:
            self._cannot_confirm(run, evidence, self.history.newer_plans[body.plan].advice)
        elif entry is None or body.definition != entry.definition(body.role, run.mode):
            self._found.wrong.append(f"{place}: its definition of {body.role} is not that of the plan it names")
        elif format is None or (body.parser.name == format.name and body.parser.version > format.version):
            self._cannot_confirm(run, evidence, f"read by {_parser(body)}, which this release does not have: {UPGRADE}")
        else:
            if body.parser.name == format.name and 1 <= body.parser.version < format.version:
                self._check_earlier_reading(entry, run, evidence)
            else:
                self._found.wrong += [f"{place}: {problem}" for problem in self._problems(entry, run, body)]
                self._found.derived += len(body.facts)
            if not _is_made_of_pieces(self.folder, run, evidence):
                self._found.wrong.append(f"{place}: {body.file.object} is not what the run committed piece by piece")
        return self._found

    def _problems(self, entry: PlannedCandidate, run: Run, body: FactsObserved) -> Iterator[str]:
        """The same parser read it, so all of it must come out the same."""
        if isinstance(starts := self._read(entry, run, body), str):
            yield starts
            return
        start = replace(start_at(starts, body.first_line), entry=entry, mode=run.mode)
        if start.reading.first_line != body.first_line:
            yield f"no start begins at line {body.first_line} of {body.file.object}"
            return
        yield from _differences(body, start.body(body.run))
        for other in self._in_no_run(starts, body, start):
            yield f"the start at line {other.reading.first_line} of {body.file.object} is in no run"

    def _check_earlier_reading(self, entry: PlannedCandidate, run: Run, evidence: FactsEvent) -> None:
        """Its values must still follow from the bytes. Whether what is newly read matters is for the judge to say."""
        body = evidence.body
        if isinstance(starts := self._read(entry, run, body), str):
            why = f"read by {_parser(body)}, and now refused: {starts}"
            self._cannot_confirm(run, evidence, why, "; retract the run")
            return
        start = replace(start_at(starts, body.first_line), entry=entry, mode=run.mode)
        if departures := start.departures_from(body):
            why = f"read by {_parser(body)}, and this release reads {first_few(departures, 5)} otherwise"
            self._cannot_confirm(run, evidence, why, f"; {REPARSE}")
            return
        self._found.derived += len(body.facts)
        if _counts(run, evidence):
            now = start.body(body.run)
            reading = {key: getattr(now, key) for key in ("parser", "fingerprint", "facts", "notes", "discrepancies")}
            self._found.reread.append(evidence.event._replace(body=body.changed(**reading)))
            for other in self._in_no_run(starts, body, start):
                self._found.reread += _as_a_run(other, evidence.event)

    def _read(self, entry: PlannedCandidate, run: Run, body: FactsObserved) -> list[Observation] | str:
        """The starts come with the candidate and mode of the first run that asked."""
        if (source := entry.sources(run.mode)[body.role].model_dump_json()) not in self._readings:
            ref = body.file.object
            with self.folder.open_object(ref) as stream:
                try:
                    read = observe(entry, run.mode, body.role, body.file, body.scope, stream, str(ref))
                except InputError as error:
                    self._readings[source] = str(error)
                else:
                    self._readings[source] = read
        return self._readings[source]

    def _in_no_run(self, starts: list[Observation], body: FactsObserved, own: Observation) -> list[Observation]:
        """A log's other starts, each once for a candidate and a parser.

        Where facts are erased or cannot be read, a start may be in one of those runs.
        """
        if len(starts) == 1 or isinstance(body, FactsReplaced) or self.history.lacks_bodies_about(body.candidate):
            return []
        if (key := (body.plan, body.candidate, own.mode, body.parser)) not in self._untold:
            its_own = [replace(start, entry=own.entry, mode=own.mode) for start in starts]
            self._untold[key] = self.runs_of(body.plan, body.candidate).starts_in_none(its_own)
        untold = self._untold[key]
        self._untold[key] = [start for start in untold if start.reading is own.reading]
        return [start for start in untold if start.reading is not own.reading]

    def _cannot_confirm(self, run: Run, evidence: FactsEvent, why: str, advice: str = "") -> None:
        if _counts(run, evidence):
            self._found.unsettled.append(f"{evidence.event.place}: {why}{advice}")
        else:
            self._found.remarks.append(f"{evidence.event.place}: not checked, and no longer counted: {why}")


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
    stated, found = ({fact["name"]: fact for fact in stored_facts(body.facts)} for body in (recorded, derived))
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
