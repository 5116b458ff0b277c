"""`evidence owner`."""

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.share import writers


@click.group()
def owner() -> None:
    """The key that auditors trust.

    \b
    Example:
      evidence owner rotate
    """


@owner.command()
@click.argument("heir", metavar="[WRITER]", required=False)
@ledger_option
@json_option
def rotate(heir: str | None, ledger: Handle, as_json: bool) -> None:
    """Hand the ledger to a new key made here, or to a listed writer. The old owner's log ends there."""
    done = writers.rotate_owner(ledger, heir)
    if as_json:
        print_json(done.output)
        return
    if done.private_key:
        say(f"The new key is {done.private_key}: back that up, and keep it private.")
        say("Give auditors the new key:")
    else:
        say("Give auditors the new key, once it has made a commit:")
    say(f"  {done.output.owner}")
