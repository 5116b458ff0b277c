"""Reading stored files again, on purpose, after a parser or a source's definition has changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import observe, runs_holding, start_at
from collectors.parsers import formats
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.runs import FactsObserved
from ledger.index.index import open_index
from ledger.plan.plan import Mode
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
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        commit.require("approver", "have files read again")
        entries = {(e.plan.name, e.candidate.id): e for e in index.history().select(labels).values()}.values()
        history = index.history(entry.candidate.id for entry in entries)
        return [done for entry in entries for done in _reparse(writer.folder, commit, entry, history.runs_of(entry))]


def _is_outdated(entry: PlannedCandidate, run: Run, body: FactsObserved) -> bool:
    """A probe that the plan has since changed asked something else, which no reading can mend."""
    source = entry.sources(run.mode).get(body.role)
    redefined = body.definition != entry.definition(body.role, run.mode)
    if source is None or (redefined and (body.role in run.entry.plan.probes or body.role in entry.plan.probes)):
        return False
    return redefined or formats.format_named(source.format).version > body.parser.version


def _reparse(folder: LedgerFolder, commit: Commit, entry: PlannedCandidate, runs: Sequence[Run]) -> Iterator[Reparsed]:
    by_file: dict[tuple[Mode, str], list[FactsEvent]] = {}
    for run in runs:
        for role, evidence in run.evidence.items():
            if (
                not run.retracted
                and evidence.body.file.object not in run.erased
                and _is_outdated(entry, run, evidence.body)
            ):
                key = f"{role} {evidence.body.file.object} {evidence.body.scope}"
                by_file.setdefault((run.mode, key), []).append(evidence)

    for (mode, _), held in by_file.items():
        first = held[0].body
        with folder.open_object(first.file.object) as stream:
            name = f"{first.file.name} of run {short(first.run)}"
            starts = observe(entry, mode, first.role, first.file, first.scope, stream, name)
        holders = zip(starts, runs_holding(starts, runs), strict=True)
        unclaimed = {start.reading.first_line: start for start, holder in holders if not holder}
        for evidence in held:
            old = evidence.body
            start = start_at(starts, old.first_line)
            unclaimed.pop(start.reading.first_line, None)
            new = replace(start, file=old.file, shared=old.shared).body(old.run, supersedes=evidence.id)
            commit.add(new)
            yield Reparsed(entry, old, new)
        for start in unclaimed.values():
            yield Reparsed(entry, None, start.body(add_asserted_run(commit, entry, [start])))
