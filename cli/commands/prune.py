"""`evidence prune`."""

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.decide import prune as operation
from ledger.wording import short


@click.command()
@click.argument("candidate")
@click.option("--reason", required=True, help="Why. Every output shows it.")
@ledger_option
@json_option
def prune(candidate: str, reason: str, ledger: Handle, as_json: bool) -> None:
    """Rule a candidate out without running it. `run` then skips it, and `retract` undoes this.

    \b
    Examples:
      evidence prune bf16-256k --reason "the weights alone exceed the card"
      evidence prune 'grid-*-fp8' --reason "this card has no fp8"
    """
    done = operation.prune(ledger, candidate, reason)
    if as_json:
        print_json(done)
    else:
        for name, event in done.events.items():
            say(f"Pruned {name}. `evidence retract {short(event)}` undoes that.")
