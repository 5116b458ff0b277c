"""`evidence collect`."""

from pathlib import Path
from typing import Any

import click

from cli.options import Exit, json_option, ledger_option, scope_options
from cli.views.terminal import print_json, say, table, warn
from collectors.ingest import collecting
from collectors.ingest.observation import Observation
from ledger.disk.folder import LedgerFolder, home_expanded
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.plan.sources import Scope
from ledger.wording import count, first_few, plural, short
from ledger.write.writer import Writer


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
