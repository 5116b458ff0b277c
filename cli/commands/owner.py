"""`evidence owner`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from ledger.actions import keys
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.write.writer import Writer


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
def rotate(heir: str | None, ledger: Path | None, as_json: bool) -> None:
    """Hand the ledger to a new key made here, or to a listed writer. The old owner's log ends there."""
    home = Home()
    key = keys.rotate(Writer(LedgerFolder.find(ledger), home), heir)
    if as_json:
        print_json({"owner": str(key)})
        return
    if not heir:
        say(f"The new key is {home.key_path_of(key.name)}: back that up, and keep it private.")
    say(f"Give auditors the new key{', once it has made a commit' * bool(heir)}:")
    say(f"  {key}")
