"""`evidence export`."""

import sys
from pathlib import Path
from typing import get_args

import click

from cli.options import json_option, labels_of, ledger_option, out_option, plan_option
from cli.views import activity
from cli.views.terminal import print_json, say, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import export as operation
from ledger.wording import count, first_few

_TABLES = {"csv": "CSV", "sqlite": "SQLite"}


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option(
    "--format",
    type=click.Choice(get_args(operation.Format)),
    help="Default: by the ending of --out (.db, .sqlite, .sh, .yaml), else csv.",
)
@plan_option
@out_option
@ledger_option
@json_option
def export(
    candidates: tuple[str, ...],
    format: operation.Format | None,
    plan: Path | None,
    out: Path | None,
    ledger: Handle,
    as_json: bool,
) -> None:
    """Write every fact of every run as a table, or a recipe as a shell script or a Compose file.

    A CANDIDATE may be a plan's name or a pattern. In a recipe, credentials are left as variables.

    \b
    Examples:
      evidence export > facts.csv
      evidence export tuning --out tuning.db
      evidence export fp8-128k --out serve.sh
      evidence export fp8-128k --format compose
    """
    done = operation.export(ledger, labels_of(ledger, plan, candidates), format, out)
    for warning in done.warnings:
        warn(warning)
    if as_json:
        print_json(done)
    elif out and done.rows is not None:
        about = count(len(done.candidates), "candidate")
        say(f"Wrote {out}: {count(done.rows, 'row')} of facts about {about}, as {_TABLES[done.format]}.")
    elif out:
        say(f"Wrote {out}: {first_few([f'{name} ({verdict})' for name, verdict in done.candidates.items()], 8)}.")
    elif sys.stdout.isatty():
        for line in done.printed().split("\n")[:-1]:
            say(line)
    else:
        activity.clear()
        sys.stdout.buffer.write(done.printed().encode())
