"""`evidence status`."""

from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views import status_view
from cli.views.terminal import print_json
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import status as operation


@click.command()
@click.argument("plans", metavar="[PLAN]...", nargs=-1)
@click.option("--since", type=PATH, metavar="PIN", help="Also what has changed since `verify --pin` wrote this file.")
@ledger_option
@json_option
def status(plans: tuple[str, ...], since: Path | None, ledger: Handle, as_json: bool) -> Exit:
    """Show one line for each candidate, ranked by its plan's objective.

    It exits 0 whatever the verdicts are; `evidence gates` is for CI.

    \b
    Examples:
      evidence status
      evidence status 'tuning/grid-*'
      evidence status --since seen.pin
    """
    output = operation.status(ledger, plans, since)
    if as_json:
        print_json(output)
    else:
        status_view.show(output)
    return Exit.HOLDS
