"""`evidence append`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.plumbing import append as operation
from ledger.wording import count


@click.command()
@click.argument("file", type=PATH, default="-")
@ledger_option
@json_option
def append(file: Path, ledger: Handle, as_json: bool) -> None:
    """Commit events of your own kinds from JSON Lines, all or none. With no FILE, read standard input.

    \b
    Example:
      echo '{"kind": "x.note", "body": {"text": "fans at full speed"}}' | evidence append
    """
    piped = str(file) == "-"
    with nullcontext(sys.stdin.buffer) if piped else file.open("rb") as stream:
        output = operation.append(ledger, stream, "standard input" if piped else str(file))
    if as_json:
        print_json(output)
    else:
        say(f"Committed {count(output.events, 'event')}.")
