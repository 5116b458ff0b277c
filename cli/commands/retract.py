"""`evidence retract`."""

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.decide import retract as operation
from ledger.wording import short


@click.command()
@click.argument("run")
@click.option("--reason", required=True, help="Why. Every output shows it.")
@ledger_option
@json_option
def retract(run: str, reason: str, ledger: Handle, as_json: bool) -> None:
    """Withdraw a run, or a pruning by its id. It stops counting, and stays in every output with your reason.

    \b
    Example:
      evidence retract 3f9a12c4 --reason "another job held the GPU"
    """
    done = operation.retract(ledger, run, reason)
    named = f"{done.retraction.what} {short(done.retraction.target)}"
    if as_json:
        print_json(done.output)
    elif done.output.changed:
        say(f"Retracted {named}.")
    else:
        say(f"Nothing changed: {named} is already retracted: {done.retraction.reason}")
