"""`evidence init`."""

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.record import init as operation


@click.command()
@ledger_option
@json_option
def init(ledger: Handle, as_json: bool) -> None:
    """Make a ledger in ./evidence, and a signing key if you have none.

    Where the ledger exists, this changes nothing and prints its owner.

    \b
    Example:
      evidence init
    """
    done = operation.init(ledger)
    if as_json:
        print_json(done.output)
        return
    say(f"Made the ledger {done.path}." if done.output.created else f"{done.path} is already a ledger.")
    if done.output.created and ledger.home.key_path.exists():
        say(f"It is signed with {ledger.home.key_path}: back that up, and keep it private.")
    say("An auditor needs only the owner's verifier key:")
    say(f"  {done.output.owner}")
