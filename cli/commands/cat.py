"""`evidence cat`."""

import shutil
import sys
from pathlib import Path

import click

from cli.options import ledger_option
from ledger.actions import storing
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home


@click.command()
@click.argument("digest", metavar="OBJECT")
@ledger_option
def cat(digest: str, ledger: Path | None) -> None:
    """Print an object's bytes, after checking them against its digest. A unique prefix will do.

    \b
    Example:
      evidence cat blake3:5d41c0aa | less
    """
    folder = LedgerFolder.find(ledger)
    with storing.stored_path(folder, Home(), digest).open("rb") as stream:
        shutil.copyfileobj(stream, sys.stdout.buffer)
