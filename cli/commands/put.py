"""`evidence put`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.plumbing import objects


@click.command()
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@ledger_option
@json_option
def put(files: tuple[Path, ...], ledger: Handle, as_json: bool) -> None:
    """Store and record files exactly as they are. Nothing is masked, and no fact is read.

    \b
    Example:
      evidence put profile.nsys-rep
    """
    output = objects.put(ledger, files)
    if as_json:
        print_json(output)
    else:
        for digest, file in zip(output.objects, files, strict=True):
            say(f"{digest}  {file}")
