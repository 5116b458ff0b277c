"""init, plan and collect."""

from pathlib import Path
from typing import Any

import click

from cli.options import PATH, Exit, json_option, ledger_option, scope_options
from cli.views.terminal import print_json, say, table, warn
from collectors.ingest import collecting
from collectors.ingest.observation import Observation
from collectors.plans import checks, freezing, reading
from ledger.disk.folder import FOLDER_NAME, LedgerFolder, home_expanded, named_ledger
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.index.index import owner_of
from ledger.plan.sources import Scope
from ledger.wording import count, first_few, plural, short
from ledger.write import creation
from ledger.write.writer import Writer
from projections.documents.amendments import changes


@click.command()
@ledger_option
@json_option
def init(ledger: Path | None, as_json: bool) -> None:
    """Make a ledger in ./evidence, and a signing key if you have none.

    Where the ledger exists, this changes nothing and prints its owner.

    \b
    Example:
      evidence init
    """
    path, home = named_ledger(ledger) or Path(FOLDER_NAME), Home()
    existed = creation.exists(path)
    folder = creation.create(path, home)
    owner = owner_of(folder, home)
    if as_json:
        print_json({"ledger": str(folder.path), "id": folder.id, "owner": str(owner), "created": not existed})
        return
    say(f"{path} is already a ledger." if existed else f"Made the ledger {path}.")
    if not existed and home.key_path.exists():
        say(f"It is signed with {home.key_path}: back that up, and keep it private.")
    say("An auditor needs only the owner's verifier key:")
    say(f"  {owner}")


@click.command()
@click.argument("file", type=PATH)
@ledger_option
@json_option
def plan(file: Path, ledger: Path | None, as_json: bool) -> None:
    """Freeze a plan: its candidates, sources and gates.

    Given again with changes, it amends the plan. Once there is evidence, every output shows the amendment.

    \b
    Example:
      evidence plan plan.toml
    """
    frozen = freezing.freeze(Writer(LedgerFolder.find(ledger), Home()), reading.load(file))
    report_plan(frozen, as_json)


def report_plan(frozen: freezing.Frozen, as_json: bool) -> None:
    plan, masked_lines = frozen.body.plan, frozen.body.file.masked_lines
    changed = changes(frozen.earlier, frozen.body) if frozen.earlier else []
    for warning in checks.warnings(plan):
        warn(warning)
    if masked_lines:
        warn(f"credentials were masked on {_lines(masked_lines)} of the stored plan", label="note")
    if as_json:
        print_json(
            {
                "plan": plan.name,
                "event": frozen.event,
                "changed": frozen.changed,
                "candidates": {name: {"id": candidate.id} for name, candidate in plan.candidates.items()},
                "changes": [change.stored() for change in changed],
            }
        )
    elif not frozen.changed:
        say(f"The plan {plan.name} is unchanged.")
    elif changed:
        say(f"Amended the plan {plan.name}:")
        table([(change.name, change.in_words()) for change in changed], indent=2)
    else:
        say(
            f"Froze the plan {plan.name}: {count(len(plan.candidates), 'candidate')}, {count(len(plan.gates), 'gate')}."
        )


@click.command()
@click.argument("candidate")
@click.argument("files", metavar="ROLE=FILE...", nargs=-1, required=True)
@click.option("--run", "into", metavar="ID", help="Add new roles to this run.")
@click.option("--shared", is_flag=True, help="Accept a result that is also another candidate's evidence.")
@scope_options
@ledger_option
@json_option
def collect(
    candidate: str,
    files: tuple[str, ...],
    into: str | None,
    shared: bool,
    ledger: Path | None,
    as_json: bool,
    **scope: Any,
) -> Exit:
    """Record one run of a candidate from files, all or nothing.

    A role is `log`, `gpu` or one of the plan's sources. Each start in a log is a run, and the other files belong to
    the last. The same files again change nothing. Exits 1, having recorded it, where a file contradicts itself.

    \b
    Example:
      evidence collect fp8-128k log=vllm.log gpu=nvidia-smi.csv bench=result.json
    """
    paths = _by_role(files)
    writer = Writer(LedgerFolder.find(ledger), Home())
    collected = collecting.collect(writer, candidate, paths, Scope(**scope), into, shared)
    observations = [observation for added in collected.added.values() for observation in added]
    discrepancies = [f"{each.file.name}: {text}" for each in observations for text in each.reading.discrepancies]
    if as_json:
        runs = {run: {each.role: _described(each) for each in added} for run, added in collected.added.items()}
        print_json({"run": collected.run, "changed": bool(runs), "runs": runs, "discrepancies": discrepancies})
    elif collected.added:
        for run, added in collected.added.items():
            say(f"Recorded run {short(run)} of {collected.entry.name}:")
            table([(each.role, each.file.name, _summary(each)) for each in added], indent=2)
    else:
        retracted = ", which is retracted" if collected.retracted else ""
        say(f"Nothing changed: these files are already run {short(collected.run)}{retracted}.")
    for note in dict.fromkeys(note for each in observations for note in _notes(each)):
        warn(note, label="note")
    for discrepancy in discrepancies:
        warn(discrepancy, label="discrepancy")
    return Exit.FAILED if discrepancies else Exit.HOLDS


def _by_role(arguments: tuple[str, ...]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for argument in arguments:
        role, _, path = argument.partition("=")
        if not role or not path:
            raise InputError(f"'{argument}' is not ROLE=FILE, as in log=vllm.log")
        if role in paths:
            raise InputError(f"the role '{role}' is given twice, and a run has one file for each role")
        paths[role] = home_expanded(path)
    return paths


def _described(observation: Observation) -> dict[str, Any]:
    return {
        "object": str(observation.file.object),
        "facts": len(observation.reading.facts),
        "masked_lines": observation.file.masked_lines,
        "notes": list(observation.reading.notes),
        "shared": observation.shared,
    }


def _summary(observation: Observation) -> str:
    values = {fact.name: fact.value for fact in observation.reading.facts}
    outcome = [f"{name[7:]} {values[name]}" for name in ("engine.outcome", "engine.failure") if name in values]
    return ", ".join([count(len(values), "fact"), *outcome])


def _notes(observation: Observation) -> list[str]:
    notes = list(observation.reading.notes)
    if observation.file.masked_lines:
        notes.append(f"credentials were masked on {_lines(observation.file.masked_lines)}")
    if observation.shared:
        notes.append("it is another candidate's evidence too, and this run is marked as sharing it")
    return [f"{observation.file.name}: {note}" for note in notes]


def _lines(numbers: list[int]) -> str:
    return f"{plural('line', len(numbers))} {first_few(numbers, 8)}"
