"""Reading stored files again, where a parser is newer or the plan defines their source anew."""

from collections.abc import Sequence

from collectors.ingest import reparsing
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.parts import ChangedValue
from projections.documents.amendments import fact_changes


class ReparsedFile(Output):
    candidate: str
    run: str
    role: str
    changes: list[ChangedValue]


class ReparseOutput(Output):
    """`evidence reparse --json`."""

    reparsed: list[ReparsedFile]


def reparse(ledger: Handle, candidates: Sequence[str]) -> ReparseOutput:
    return ReparseOutput(reparsed=list(map(_described, reparsing.reparse(ledger.writer, candidates))))


def _described(done: reparsing.Reparsed) -> ReparsedFile:
    changes = fact_changes(done.before.facts if done.before else [], done.after.facts)
    return ReparsedFile(
        candidate=done.entry.name,
        run=done.after.run,
        role=done.after.role,
        changes=[ChangedValue.model_validate(change.stored()) for change in changes],
    )
