"""`evidence collect`."""

from typing import Any

import click

from cli.options import Exit, json_option, ledger_option, scope_options
from cli.views.terminal import print_json, say, table, warn_of
from collectors.ingest.observation import Observation
from evidence_ledger.base.handle import Handle
from evidence_ledger.record import collect as operation
from ledger.plan.sources import Scope
from ledger.wording import count, short


@click.command()
@click.argument("candidate")
@click.argument("files", metavar="[ROLE=]FILE...", nargs=-1, required=True)
@click.option("--run", "into", metavar="ID", help="Add new roles to this run.")
@click.option("--shared", is_flag=True, help="Accept a result that is also another candidate's evidence.")
@scope_options
@ledger_option
@json_option
def collect(
    candidate: str, files: tuple[str, ...], into: str | None, shared: bool, ledger: Handle, as_json: bool, **scope: Any
) -> Exit:
    """Record one run of a candidate from files, all or nothing.

    A role is `log`, `gpu` or one of the plan's sources. Without one, a file gets the role that its format has in the
    plan. It may be compressed, and - is standard input. Each start in a log is a run, and the other files belong to
    the last. The same files again change nothing. Exits 1, having recorded it, where a file contradicts itself.

    \b
    Examples:
      evidence collect fp8-128k vllm.log.gz nvidia-smi.csv result.json
      docker logs vllm 2>&1 | evidence collect fp8-128k - long=result.json
    """
    done = operation.collect(ledger, candidate, files, Scope(**scope), into, shared)
    collected = done.collected
    if as_json:
        print_json(done.output)
    elif collected.added:
        for run, added in collected.added.items():
            say(f"Recorded run {short(run)} of {collected.entry.name}:")
            table([(each.role, each.file.name, _summary(each)) for each in added], indent=2)
    else:
        retracted = ", which is retracted" if collected.retracted else ""
        lead = "No new run" if collected.copies else "Nothing changed"
        say(f"{lead}: these files are already run {short(collected.run)}{retracted}.")
    warn_of(done.notes)
    return Exit.of(done.outcome)


def _summary(observation: Observation) -> str:
    values = {fact.name: fact.value for fact in observation.reading.facts}
    outcome = [f"{name[7:]} {values[name]}" for name in ("engine.outcome", "engine.failure") if name in values]
    return ", ".join([count(len(values), "fact"), *outcome])
