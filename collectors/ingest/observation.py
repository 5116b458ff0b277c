"""A reading of a stored file, on its way to becoming a `facts.observed` event."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from collectors.parsers import formats
from collectors.parsers.base import ParseResult
from collectors.parsers.logs.engine import FIRST_TIME, LAST_TIME
from ledger.events.bodies.base import File
from ledger.events.bodies.runs import FactsObserved, Parser
from ledger.plan.comparison import same
from ledger.plan.figures import MADE_AT
from ledger.plan.plan import Mode
from ledger.plan.sources import Scope
from ledger.state.run import PlannedCandidate, Run


@dataclass(frozen=True)
class Observation:
    entry: PlannedCandidate
    mode: Mode
    role: str
    file: File
    scope: Scope
    parser: Parser
    reading: ParseResult
    shared: bool = False

    def body(self, run: str, supersedes: str | None = None) -> FactsObserved:
        return FactsObserved(
            candidate=self.entry.candidate.id,
            run=run,
            role=self.role,
            file=self.file,
            parser=self.parser,
            plan=self.entry.revision.id,
            definition=self.entry.definition(self.role, self.mode) or "",
            scope=self.scope,
            first_line=self.reading.first_line,
            fingerprint=self.reading.fingerprint,
            facts=list(self.reading.facts),
            notes=list(self.reading.notes),
            discrepancies=list(self.reading.discrepancies),
            shared=self.shared,
            supersedes=supersedes,
        )

    def is_in(self, run: Run) -> bool:
        """Whether the run has these very bytes, or another copy of the same result that tells nothing new."""
        held = (each.body for each in (run.evidence.get(self.role), run.replacements.get(self.role)) if each)
        return any(self.is_read_in(body) or self.is_copy_of(body) for body in held)

    def is_read_in(self, body: FactsObserved) -> bool:
        own = self.file.object, self.scope, self.reading.first_line
        return (body.file.object, body.scope, body.first_line) == own

    def is_copy_of(self, body: FactsObserved) -> bool:
        """A newer parser may read more than was recorded, and that makes it no other result."""
        times = {FIRST_TIME, LAST_TIME, f"{self.role}.{MADE_AT}"}
        if body.fingerprint != self.reading.fingerprint or set(self.departures_from(body)) - times:
            return False
        unrecorded = {fact.name for fact in self.reading.facts} - body.by_name.keys()
        return body.parser != self.parser or unrecorded <= times

    def is_selected_otherwise_in(self, body: FactsObserved) -> bool:
        """One result, of which another revision of the plan asked other facts. `reparse` brings it up to date."""
        is_other = body.definition != self.entry.definition(self.role, self.mode)
        return is_other and self.role != "log" and body.fingerprint == self.reading.fingerprint

    def departures_from(self, body: FactsObserved) -> list[str]:
        """The recorded facts that this reading lacks, or gives another value."""
        read = {fact.name: fact.value for fact in self.reading.facts}
        return [fact.name for fact in body.facts if fact.name not in read or not same(fact.value, read[fact.name])]


def runs_holding(starts: Sequence[Observation], runs: Sequence[Run]) -> list[Run | None]:
    """For each start of one file, the run that it already is.

    A run stands for one start at most: where a log has no times in it, every failed try may read the same.
    """
    accounts: dict[int | str, list[tuple[Run, FactsObserved]]] = defaultdict(list)
    for run in runs:
        for each in (*run.evidence.values(), *run.replacements.values(), *run.late_evidence):
            if each.body.role == starts[0].role:
                accounts[each.body.first_line].append((run, each.body))
                accounts[each.body.fingerprint].append((run, each.body))
        for each in run.outgrown(starts[0].role):  # a failed try's run keeps the log as it was when the next got ready
            accounts[each.body.first_line].append((run, each.body))
    holders, taken = list[Run | None]([None] * len(starts)), set[str]()
    for key, holds in (
        ("first_line", Observation.is_read_in),
        ("fingerprint", Observation.is_copy_of),
        ("fingerprint", Observation.is_selected_otherwise_in),
    ):
        for at, start in enumerate(starts):
            free = (each for each in accounts[getattr(start.reading, key)] if each[0].id not in taken)
            if not holders[at] and (found := next((run for run, body in free if holds(start, body)), None)):
                holders[at] = found
                taken.add(found.id)
    for run, body in (account for each in accounts.values() for account in each):
        is_same_file = (body.file.object, body.scope) == (starts[0].file.object, starts[0].scope)
        if run.id not in taken and is_same_file and body.parser != starts[0].parser:
            at = _nearest(starts, body.first_line)
            holders[at] = holders[at] or run
            taken.add(run.id)
    return holders


class RunsByFile:
    """One candidate's runs, for asking about many files without going through all the runs for each."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._places: dict[str, list[int]] = defaultdict(list)
        """By the digest of a file, and by a fingerprint."""
        for at, run in enumerate(runs):
            for each in (*run.evidence.values(), *run.replacements.values(), *run.late_evidence, *run.superseded):
                self._places[each.body.file.object.blake3].append(at)
                self._places[each.body.fingerprint].append(at)

    def starts_in_none(self, starts: Sequence[Observation]) -> list[Observation]:
        keys = {starts[0].file.object.blake3, *(start.reading.fingerprint for start in starts)}
        related = [self._runs[at] for at in sorted({at for key in keys for at in self._places.get(key, ())})]
        return [start for start, holder in zip(starts, runs_holding(starts, related), strict=True) if not holder]


def observe(
    entry: PlannedCandidate, mode: Mode, role: str, file: File, scope: Scope, stream: BinaryIO, name: str
) -> list[Observation]:
    """One for each start in a log, and one for any other file."""
    source = formats.as_brought(stream, entry.sources(mode)[role].within(scope), name)
    parser = Parser(name=source.format, version=formats.format_named(source.format).version)
    return [
        Observation(entry, mode, role, file, scope, parser, each) for each in formats.read(stream, source, role, name)
    ]


def start_at(starts: Sequence[Observation], line: int) -> Observation:
    """A newer parser, or a cleaned copy, may have the borders between starts in slightly other places."""
    return starts[_nearest(starts, line)]


def _nearest(starts: Sequence[Observation], line: int) -> int:
    after = bisect_left(starts, line, key=lambda start: start.reading.first_line)
    beside = range(max(after - 1, 0), min(after + 1, len(starts)))
    return min(beside, key=lambda at: abs(starts[at].reading.first_line - line))
