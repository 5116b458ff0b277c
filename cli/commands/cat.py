"""`evidence cat`."""

import shutil
import sys

import click

from cli.options import ledger_option
from evidence_ledger.base.handle import Handle
from evidence_ledger.plumbing import objects


@click.command()
@click.argument("digest", metavar="OBJECT")
@ledger_option
def cat(digest: str, ledger: Handle) -> None:
    """Print an object's bytes, after checking them against its digest. A unique prefix will do.

    \b
    Example:
      evidence cat blake3:5d41c0aa | less
    """
    with objects.open_object(ledger, digest) as stream:
        shutil.copyfileobj(stream, sys.stdout.buffer)
