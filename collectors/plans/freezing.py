"""Committing a plan, or an amendment to one."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from collectors.imports.names import import_named
from collectors.ingest import intake
from collectors.ingest.plan_file import PlanFile
from collectors.privacy.credentials import mask_stream
from ledger.actions.storing import name_of
from ledger.errors import InputError
from ledger.events import versions
from ledger.events.bodies.base import File
from ledger.events.bodies.plans import NewerPlanFrozen, PlanFrozen
from ledger.index.index import open_index
from ledger.plan.comparison import same
from ledger.plan.probes import Chat, Probe
from ledger.state.revisions import Revision
from ledger.write.commit import Commit
from ledger.write.writer import Writer


@dataclass(frozen=True)
class Frozen:
    event: str
    body: PlanFrozen
    earlier: PlanFrozen | None
    changed: bool


def freeze(writer: Writer, loaded: PlanFile) -> Frozen:
    """A file that differs from the frozen plan only in comments, order or layout changes nothing."""
    plan = loaded.plan
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        revisions = index.history().plans.get(plan.name, [])
        history = index.history(candidate for each in revisions for candidate in each.body.plan.candidate_ids)
        history.require_readable(plan.name)
        plans, rivals = history.plans, history.rivals.get(plan.name, [])
        for other in plans.keys() - {plan.name}:
            if other.lower() == plan.name.lower():
                raise InputError(f"{loaded.path}: name: it differs from the plan '{other}' only in letter case")
        if plan.name not in plans and (taken := import_named(index, plan.name)):
            raise InputError(f"{loaded.path}: name: the import '{taken}' has it; choose another")
        latest = plans[plan.name][-1] if plan.name in plans else None
        body = PlanFrozen(
            plan=plan,
            file=intake.record(commit, name_of(loaded.path), [loaded.data], loaded.masked_lines),
            inputs={name: _store(commit, plan.probes[name], files) for name, files in loaded.inputs.items() if files},
            amends=latest.id if latest else None,
            settles=[rival.id for rival in rivals if rival != latest],
            withdraws=sorted(
                {each for r in (latest, *rivals) if r for each in r.body.plan.candidate_ids} - plan.candidate_ids
            ),
        )
        if latest and not rivals and same(latest.body.terms(), body.terms()):
            return Frozen(latest.id, body, latest.body, changed=False)
        if rivals or any(map(history.has_runs, revisions)):
            commit.require(
                "approver", "settle a plan's rival revisions" if rivals else "amend a plan that has evidence"
            )
        return Frozen(
            _add(commit, body, [*rivals, *revisions[-1:]]), body, latest.body if latest else None, changed=True
        )


def _add(commit: Commit, body: PlanFrozen, replaced: Sequence[Revision]) -> str:
    version = versions.to_write(body, max((revision.event.version for revision in replaced), default=1))
    event = commit.add(body, version)
    if version > 1:
        commit.add(NewerPlanFrozen(plan=event))
    return event


def _store(commit: Commit, probe: Probe, files: dict[str, bytes]) -> dict[str, File]:
    """A file of cases is text, and is masked. An image is kept as it is."""
    stored = {}
    for path, data in files.items():
        lines: list[int] = []
        is_text = isinstance(probe, Chat) and path == probe.cases_file
        chunks = mask_stream(io.BytesIO(data), lines) if is_text else [data]
        stored[path] = intake.record(commit, name_of(Path(path)), chunks, lines)
    return stored
