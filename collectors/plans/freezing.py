"""Committing a plan, or an amendment to one."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from collectors.imports.names import import_named
from collectors.ingest import intake
from collectors.ingest.plan_file import PlanFile
from collectors.plans import baselines, edits
from collectors.privacy.credentials import mask_stream
from ledger import limits
from ledger.actions.storing import name_of
from ledger.errors import InputError
from ledger.events import versions
from ledger.events.bodies.base import File
from ledger.events.bodies.plans import NewerPlanFrozen, PlanFrozen
from ledger.index.index import open_index
from ledger.plan.comparison import same
from ledger.plan.plan import Plan
from ledger.plan.probes import Chat, Load, Probe
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import PlannedCandidate
from ledger.write.commit import Commit
from ledger.write.writer import Writer


@dataclass(frozen=True)
class Frozen:
    event: str
    body: PlanFrozen
    earlier: PlanFrozen | None
    changed: bool
    warnings: list[str]


def freeze(writer: Writer, loaded: PlanFile) -> Frozen:
    """A file that differs from the frozen plan only in comments, order or layout changes nothing."""
    frozen = _freeze(writer, loaded)
    edits.remember(loaded, writer.folder, writer.home)
    return frozen


def _freeze(writer: Writer, loaded: PlanFile) -> Frozen:
    plan = loaded.plan
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        revisions = index.history().plans.get(plan.name, [])
        history = index.history(candidate for each in revisions for candidate in each.body.plan.candidate_ids)
        history.require_readable(plan.name)
        baselines.require_in_ledger(plan, history)
        plans, rivals = history.plans, history.rivals.get(plan.name, [])
        for other in plans.keys() - {plan.name}:
            if other.lower() == plan.name.lower():
                raise InputError(f"{loaded.path}: name: it differs from the plan '{other}' only in letter case")
        if plan.name not in plans and (taken := import_named(index, plan.name)):
            raise InputError(f"{loaded.path}: name: the import '{taken}' has it; choose another")
        latest = plans[plan.name][-1] if plan.name in plans else None
        plan, files = _with_files(commit, loaded, latest.body if latest else None)
        warnings = [*_unread(loaded, plan), *(_newly_frozen(history, latest, plan) if latest else ())]
        body = PlanFrozen(
            plan=plan,
            file=intake.record(commit, name_of(loaded.path), [loaded.data], loaded.masked_lines),
            inputs={name: _store(commit, plan.probes[name], files) for name, files in loaded.inputs.items() if files},
            files=files,
            amends=latest.id if latest else None,
            settles=[rival.id for rival in rivals if rival != latest],
            withdraws=sorted(
                {each for r in (latest, *rivals) if r for each in r.body.plan.candidate_ids} - plan.candidate_ids
            ),
        )
        if latest and not rivals and same(latest.body.terms(), body.terms()):
            return Frozen(latest.id, body, latest.body, changed=False, warnings=warnings)
        if rivals or any(map(history.has_runs, revisions)):
            commit.require(
                "approver", "settle a plan's conflicting revisions" if rivals else "amend a plan that has evidence"
            )
        event = _add(commit, body, loaded.version, [*rivals, *revisions[-1:]])
        return Frozen(event, body, latest.body if latest else None, changed=True, warnings=warnings)


def is_as_frozen(loaded: PlanFile, frozen: PlanFrozen) -> bool:
    """In its recipes, gates and probes, and in those of the probes' files that this machine has."""
    files = {}
    for name, candidate in loaded.plan.candidates.items():
        former = _keeps_files_of(loaded, name, frozen)
        files[name] = (frozen.plan.candidates[former] if former else candidate).files
    return same(frozen.plan.stored(), loaded.plan.with_files(files).stored()) and not _has_other_inputs(loaded, frozen)


def _has_other_inputs(loaded: PlanFile, frozen: PlanFrozen) -> bool:
    for name, files in frozen.inputs.items():
        for path in (path for path in files if (loaded.folder / path).is_file()):
            with (loaded.folder / path).open("rb") as stream:
                chunks = _as_stored(frozen.plan.probes[name], path, stream.read(limits.PROBE_INPUT_BYTES + 1), [])
            if hashlib.sha256(b"".join(chunks)).hexdigest() != files[path].object.sha256:
                return True
    return False


def _keeps_files_of(loaded: PlanFile, name: str, earlier: PlanFrozen) -> str | None:
    """On a machine that lacks some of a recipe's files and has changed none, they stay as they were frozen."""
    if not (former := edits.counterpart(earlier.plan, loaded.plan.candidates[name], name)):
        return None
    before, now = earlier.plan.candidates[former], loaded.files[name]
    return former if now.files.keys() < before.files.keys() and not edits.changed(before, now) else None


def _with_files(
    commit: Commit, loaded: PlanFile, earlier: PlanFrozen | None
) -> tuple[Plan, dict[str, dict[str, File]]]:
    frozen, stored = {}, {}
    for name, candidate in loaded.plan.candidates.items():
        now, frozen[name] = loaded.files[name], candidate.files
        if earlier and (former := _keeps_files_of(loaded, name, earlier)):
            frozen[name], stored[name] = earlier.plan.candidates[former].files, earlier.files.get(former, {})
            continue
        stored[name] = {
            path: intake.record(commit, name_of(Path(path)), [file.data], file.masked_lines)
            for path, file in now.files.items()
            if file.is_stored
        }
    return loaded.plan.with_files(frozen), {name: files for name, files in stored.items() if files}


def _unread(loaded: PlanFile, plan: Plan) -> Iterator[str]:
    for name, candidate in plan.candidates.items():
        now = loaded.files[name]
        for path in sorted(candidate.files.keys() - now.files.keys()):
            yield f"{name}: {path} cannot be read here, and stays as it was frozen"
        for path, reason in now.unread.items():
            if path not in candidate.files:
                yield f"{name}: {path} is not frozen, so an edit to it will go unnoticed: {reason}"


def _newly_frozen(history: History, latest: Revision, plan: Plan) -> Iterator[str]:
    """The first release froze no file."""
    for name, candidate in plan.candidates.items():
        if former := edits.counterpart(latest.body.plan, candidate, name):
            entry = PlannedCandidate(latest, former)
            paths = sorted(candidate.files.keys() - entry.candidate.files.keys())
            if paths and history.runs_of(entry) and entry.candidate.files.items() <= candidate.files.items():
                yield (
                    f"{name} is now a new candidate with no runs: nothing shows what {', '.join(paths)} held in the "
                    "earlier ones, which are listed beside it. If nothing was edited, collect their files again "
                    "with --shared, or run it again"
                )


def _add(commit: Commit, body: PlanFrozen, at_least: int, replaced: Sequence[Revision]) -> str:
    version = versions.to_write(body, max([at_least, *(revision.event.version for revision in replaced)]))
    event = commit.add(body, version)
    if version > 1:
        commit.add(NewerPlanFrozen(plan=event))
    return event


def _store(commit: Commit, probe: Probe, files: dict[str, bytes]) -> dict[str, File]:
    stored = {}
    for path, data in files.items():
        lines: list[int] = []
        stored[path] = intake.record(commit, name_of(Path(path)), _as_stored(probe, path, data, lines), lines)
    return stored


def _as_stored(probe: Probe, path: str, data: bytes, masked_lines: list[int]) -> Iterable[bytes]:
    """A file of cases is text, and is masked. An image is kept as it is."""
    is_text = isinstance(probe, Chat | Load) and path == probe.cases_file
    return mask_stream(io.BytesIO(data), masked_lines) if is_text else [data]
