"""`evidence init`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from ledger.disk.folder import FOLDER_NAME, named_ledger
from ledger.disk.home import Home
from ledger.index.index import owner_of
from ledger.write import creation


@click.command()
@ledger_option
@json_option
def init(ledger: Path | None, as_json: bool) -> None:
    """Make a ledger in ./evidence, and a signing key if you have none.

    Where the ledger exists, this changes nothing and prints its owner.

    \b
    Example:
      evidence init
    """
    path, home = named_ledger(ledger) or Path(FOLDER_NAME), Home()
    existed = creation.exists(path)
    folder = creation.create(path, home)
    owner = owner_of(folder, home)
    if as_json:
        print_json({"ledger": str(folder.path), "id": folder.id, "owner": str(owner), "created": not existed})
        return
    say(f"{path} is already a ledger." if existed else f"Made the ledger {path}.")
    if not existed and home.key_path.exists():
        say(f"It is signed with {home.key_path}: back that up, and keep it private.")
    say("An auditor needs only the owner's verifier key:")
    say(f"  {owner}")
