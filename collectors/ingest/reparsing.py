"""Reading stored files again, on purpose, after a parser or a source's definition has changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import Observation, RunsByFile, observe, start_at
from collectors.parsers import formats
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.runs import FactsObserved, FactsReplaced
from ledger.index.index import open_index
from ledger.plan.plan import Mode
from ledger.state.history import History
from ledger.state.run import FactsEvent, PlannedCandidate, Run
from ledger.wording import short
from ledger.write.commit import Commit
from ledger.write.writer import Writer


@dataclass(frozen=True)
class Reparsed:
    """`before` is None for a start that the earlier parser had not seen."""

    entry: PlannedCandidate
    before: FactsObserved | None
    after: FactsObserved


def reparse(writer: Writer, labels: Sequence[str]) -> list[Reparsed]:
    """Without labels, earlier recipes and candidates that were taken out too, since their verdicts are still shown."""
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        commit.require("approver", "have files read again")
        plans = index.history()
        chosen = list(plans.select(labels).values())
        former = [] if labels else [entry for plan in plans.plans for entry in plans.latest_entries(plan)]
        entries = {(entry.plan.name, entry.candidate.id): entry for entry in (*former, *chosen)}.values()
        for entry in entries:
            plans.require_readable(entry.plan.name)
        history = index.history(entry.candidate.id for entry in entries)
        return [done for entry in entries for done in _reparse(writer.folder, commit, history, entry)]


def _read_again_under(
    history: History, entry: PlannedCandidate, run: Run, body: FactsObserved
) -> PlannedCandidate | None:
    """The revision under which a file is to be read again, or None where nothing has changed for it.

    A probe that the plan has since changed asked something else, which no reading can mend. It keeps its definition,
    as do a source that the plan has dropped and the cleaned copy of a redacted file.
    """
    if body.file.object in run.erased:
        return None
    is_probe = body.role in run.entry.plan.probes or body.role in entry.plan.probes
    under: PlannedCandidate | None = entry
    if body.definition != entry.definition(body.role, run.mode):
        if body.role in entry.sources(run.mode) and not is_probe and not isinstance(body, FactsReplaced):
            return entry
        under = history.entry_in(body.plan, body.candidate)
    source = under.sources(run.mode).get(body.role) if under else None
    format = formats.that_read(source, body.parser.name) if source else None
    return under if format and format.version > body.parser.version else None


def _reparse(folder: LedgerFolder, commit: Commit, history: History, entry: PlannedCandidate) -> Iterator[Reparsed]:
    runs = history.runs_of(entry)
    by_file: dict[str, tuple[PlannedCandidate, Mode, list[FactsEvent]]] = {}
    for run in (run for run in runs if not run.retracted):
        for evidence in (*run.evidence.values(), *run.replacements.values()):
            body = evidence.body
            if under := _read_again_under(history, entry, run, body):
                key = f"{under.revision.id} {run.mode} {body.kind} {body.role} {body.file.object} {body.scope}"
                by_file.setdefault(key, (under, run.mode, []))[2].append(evidence)

    holders = RunsByFile(runs)
    for under, mode, held in by_file.values():
        first = held[0].body
        with folder.open_object(first.file.object) as stream:
            name = f"{first.file.name} of run {short(first.run)}"
            starts = observe(under, mode, first.role, first.file, first.scope, stream, name)
        unclaimed = {start.reading.first_line: start for start in holders.starts_in_none(starts)}
        for evidence in held:
            start = start_at(starts, evidence.body.first_line)
            unclaimed.pop(start.reading.first_line, None)
            new = _successor(evidence, start)
            commit.add(new, entry.version)
            yield Reparsed(entry, evidence.body, new)
        for start in unclaimed.values() if not isinstance(first, FactsReplaced) else ():
            yield Reparsed(entry, None, start.body(add_asserted_run(commit, entry, [start])))


def _successor(evidence: FactsEvent, start: Observation) -> FactsObserved:
    old = evidence.body
    if isinstance(old, FactsReplaced):
        return FactsReplaced(**dict(start.body(old.run)), tombstone=old.tombstone)
    return replace(start, file=old.file, shared=old.shared).body(old.run, supersedes=evidence.id)
