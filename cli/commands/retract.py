"""`evidence retract`."""

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.decide import retract as operation
from ledger.wording import short


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--reason", required=True, help="Why. Every output shows it.")
@ledger_option
@json_option
def retract(runs: tuple[str, ...], reason: str, ledger: Handle, as_json: bool) -> None:
    """Withdraw runs, or prunings by their ids. Each stops counting, and stays in every output with your reason.

    It takes an approver. If one id is wrong, nothing is retracted.

    \b
    Example:
      evidence retract 3f9a12c4 77b0e5d1 --reason "another job held the GPU"
    """
    done = operation.retract(ledger, runs, reason)
    if as_json:
        print_json(done.output)
        return
    for each in done.retractions:
        named = f"{each.what} {short(each.target)}"
        say(f"Retracted {named}." if each.changed else f"Nothing changed: {named} is already retracted: {each.reason}")
