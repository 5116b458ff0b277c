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
      evidence owner add-recovery KEY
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


@owner.command("add-recovery")
@click.argument("key")
@ledger_option
@json_option
def add_recovery(key: str, ledger: Handle, as_json: bool) -> None:
    """List a key that can take the ledger over if the owner's is lost. `evidence writer new` makes one."""
    output = writers.add_recovery(ledger, key)
    if as_json:
        print_json(output)
    else:
        added = "Added" if output.changed else "Nothing changed: the ledger already has"
        say(f"{added} {output.log} as a recovery key. Keep it offline: whoever holds it can become the owner.")


@owner.command()
@click.option("--at", "size", type=click.IntRange(min=0), metavar="SIZE", help="Count only this many of its events.")
@click.option("--log", metavar="LOG", help="End this earlier owner's log instead, as when a thief has rotated since.")
@ledger_option
@json_option
def recover(size: int | None, log: str | None, ledger: Handle, as_json: bool) -> None:
    """End the owner's log as it stands in this copy, and become the owner. The recovery key goes in EVIDENCE_KEY."""
    output = writers.recover(ledger, size, log)
    if as_json:
        print_json(output)
        return
    say("The recovery key now owns the ledger. Give auditors this key in place of the lost one:")
    say(f"  {output.owner}")
    say("It cannot recover twice, so add another with `evidence owner add-recovery`.")
