"""Freezing or amending a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from collectors.plans import checks, freezing, reading
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.notes import masked_on
from evidence_ledger.base.output import Output
from evidence_ledger.base.parts import ChangedValue
from ledger.plan.plan import Plan
from projections.documents import amendments


class CandidateId(Output):
    id: str


class PlanOutput(Output):
    """`evidence plan --json`."""

    plan: str
    event: str
    changed: bool
    candidates: dict[str, CandidateId]
    changes: list[ChangedValue]


@dataclass(frozen=True)
class Planned:
    output: PlanOutput
    plan: Plan
    changes: Sequence[amendments.Change]


def plan(ledger: Handle, file: Path) -> Planned:
    loaded = reading.load(file)
    frozen = freezing.freeze(ledger.writer, loaded)
    body = frozen.body
    changes = amendments.changes(frozen.earlier, body) if frozen.earlier else []
    for warning in (*checks.warnings(loaded), *frozen.warnings):
        ledger.notify(warning)
    if body.file.masked_lines:
        ledger.notify(f"{masked_on(body.file.masked_lines)} of the stored plan", "note")
    for name, candidate in body.plan.candidates.items() if frozen.changed else ():
        if candidate.files:
            ledger.notify(f"{name}: frozen with its recipe: {', '.join(candidate.files)}", "note")
    output = PlanOutput(
        plan=body.plan.name,
        event=frozen.event,
        changed=frozen.changed,
        candidates={name: CandidateId(id=candidate.id) for name, candidate in body.plan.candidates.items()},
        changes=[ChangedValue.model_validate(change.stored()) for change in changes],
    )
    return Planned(output, body.plan, changes)
