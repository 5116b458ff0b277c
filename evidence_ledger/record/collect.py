"""Recording a run from files."""

import os
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from collectors.ingest import collecting, intake
from collectors.ingest.observation import Observation
from collectors.plans import edits
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.notes import Note, masked_on
from evidence_ledger.base.output import Outcome, Output, failed_if
from ledger.disk.folder import home_expanded
from ledger.errors import InputError
from ledger.plan.sources import Scope


class CollectedFile(Output):
    object: str
    facts: int
    masked_lines: list[int]
    notes: list[str]
    shared: bool


class CollectOutput(Output):
    """`evidence collect --json`. `runs` has what was new, by run and then by role."""

    run: str
    changed: bool
    runs: dict[str, dict[str, CollectedFile]]
    discrepancies: list[str]


@dataclass(frozen=True)
class Collection:
    output: CollectOutput
    collected: collecting.Collected
    notes: Sequence[Note]
    outcome: Outcome


def collect(
    ledger: Handle,
    candidate: str,
    files: Sequence[str | tuple[str | None, Path]],
    scope: Scope,
    into: str | None,
    shared: bool,
) -> Collection:
    """A file is given as it was typed, or with its role. One that contradicts itself is recorded, and is `failed`."""
    if not files:
        raise InputError("a run needs at least one file, such as the server's log")
    with ledger.index() as index:
        plans = index.history()
    entry = plans.entry(candidate)
    edits.require_unchanged(entry, ledger.folder, ledger.home)
    given = [_typed(each, entry.sources("asserted")) if isinstance(each, str) else each for each in files]
    _require_apart(given)
    named, others = {role: path for role, path in given if role}, [path for role, path in given if not role]
    collected = collecting.collect(ledger.writer, plans, candidate, named, scope, into, shared, others)
    observations = [observation for added in collected.added.values() for observation in added]
    discrepancies = [f"{each.file.name}: {text}" for each in observations for text in each.reading.discrepancies]
    runs = {run: {each.role: _described(each) for each in added} for run, added in collected.added.items()}
    changed = bool(runs or collected.copies)
    output = CollectOutput(run=collected.run, changed=changed, runs=runs, discrepancies=discrepancies)
    notes = list(dict.fromkeys(note for each in observations for note in _notes(each)))
    notes += [
        Note(f"{file.name}: it tells nothing new, and is stored beside the runs as {file.object}", "note")
        for file in collected.copies
    ]
    notes += [Note(text, "discrepancy") for text in discrepancies]
    return Collection(output, collected, notes, failed_if(discrepancies))


def _typed(argument: str, roles: Container[str]) -> tuple[str | None, Path]:
    """`ROLE=FILE`, or a file alone. Its name may have the sign too: `vllm bench sweep` writes run=0.json."""
    role, equals, path = argument.partition("=")
    if not equals or (role not in roles and (os.sep in role or os.path.lexists(argument))):
        return None, home_expanded(argument)
    if not role or not path:
        raise InputError(f"'{argument}' is neither a file nor ROLE=FILE, as in log=vllm.log")
    return role, home_expanded(path)


def _require_apart(files: Sequence[tuple[str | None, Path]]) -> None:
    for role, times in Counter(role for role, _ in files if role).most_common(1):
        if times > 1:
            raise InputError(f"the role '{role}' is given twice, and a run has one file for each role")
    if [path for _, path in files].count(intake.STDIN) > 1:
        raise InputError("standard input can be read only once: give - for one file")
    for path in (path for role, path in files if not role and path != intake.STDIN and path.is_dir()):
        raise InputError(f"{path} is a folder: name its files, or let `evidence new --from {path}` sort them")


def _described(observation: Observation) -> CollectedFile:
    return CollectedFile(
        object=str(observation.file.object),
        facts=len(observation.reading.facts),
        masked_lines=observation.file.masked_lines,
        notes=list(observation.reading.notes),
        shared=observation.shared,
    )


def _notes(observation: Observation) -> list[Note]:
    texts = list(observation.reading.notes)
    if observation.file.masked_lines:
        texts.append(masked_on(observation.file.masked_lines))
    if observation.shared:
        texts.append("it is another candidate's evidence too, and this run is marked as sharing it")
    return [Note(f"{observation.file.name}: {text}", "note") for text in texts]
