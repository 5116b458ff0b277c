"""Naming candidates by a plan's file, so that a script follows the file from one plan to the next."""

from collections.abc import Sequence
from pathlib import Path

from collectors.plans import freezing, reading
from evidence_ledger.base.handle import Handle
from ledger.errors import InputError


def labels_in(ledger: Handle, file: Path, names: Sequence[str]) -> list[str]:
    """Of these candidates of the file, or all. Any other plan of its name would answer for other recipes or gates."""
    loaded = reading.load(file, with_inputs=False)
    name = loaded.plan.name
    ledger.refuse_conflict()
    with ledger.index() as index:
        history = index.history()
    history.require_readable(name)
    if name not in history.plans:
        raise InputError(f"{file}: the ledger has no plan {name}: `evidence run {file} --resume` records it")
    if not freezing.is_as_frozen(loaded, history.plans[name][-1].body):
        raise InputError(
            f"{file} differs from the plan {name} that the ledger has, so the verdicts are not about it: "
            f"give it a new `name` and run it, or amend the plan with `evidence plan {file}`"
        )
    return [f"{name}/{each.removeprefix(f'{name}/')}" for each in names] or [f"{name}/"]
