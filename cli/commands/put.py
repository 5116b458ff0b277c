"""`evidence put`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say
from ledger.actions import storing
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.write.writer import Writer


@click.command()
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@ledger_option
@json_option
def put(files: tuple[Path, ...], ledger: Path | None, as_json: bool) -> None:
    """Store and record files exactly as they are. Nothing is masked, and no fact is read.

    \b
    Example:
      evidence put profile.nsys-rep
    """
    stored = storing.put(Writer(LedgerFolder.find(ledger), Home()), files)
    if as_json:
        print_json({"objects": [str(ref) for ref in stored]})
    else:
        for ref, file in zip(stored, files, strict=True):
            say(f"{ref}  {file}")
