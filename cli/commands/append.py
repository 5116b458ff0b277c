"""`evidence append`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say
from collectors.ingest import appending
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.wording import count
from ledger.write.writer import Writer


@click.command()
@click.argument("file", type=PATH, default="-")
@ledger_option
@json_option
def append(file: Path, ledger: Path | None, as_json: bool) -> None:
    """Commit events of your own kinds from JSON Lines, all or none. With no FILE, read standard input.

    \b
    Example:
      echo '{"kind": "x.note", "body": {"text": "fans at full speed"}}' | evidence append
    """
    writer, piped = Writer(LedgerFolder.find(ledger), Home()), str(file) == "-"
    with nullcontext(sys.stdin.buffer) if piped else file.open("rb") as stream:
        events = appending.append(writer, stream, "standard input" if piped else str(file))
    if as_json:
        print_json({"events": events})
    else:
        say(f"Committed {count(events, 'event')}.")
