"""`evidence proof`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option, out_option
from cli.views.terminal import print_json, say
from ledger.actions import outputs
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.index.index import open_index
from ledger.verify import proofs
from ledger.verify.full_scan import full_scan
from ledger.wording import short


@click.command()
@click.argument("event")
@out_option
@ledger_option
@json_option
def proof(event: str, out: Path | None, ledger: Path | None, as_json: bool) -> None:
    """Write one event with a C2SP tlog-proof, which `verify` checks with nothing but the owner's key.

    It is an excerpt: it cannot show that nothing else happened. A bundle can.

    \b
    Example:
      evidence proof 0227edf0 --out start.tlog-proof
    """
    folder = LedgerFolder.find(ledger)
    with open_index(folder, Home()) as index:
        target = index.event(event)
    text = proofs.prove(full_scan(folder), target)
    if out:
        outputs.write_file(out, text.encode())
    if as_json:
        print_json({"event": target.id, "proof": text})
    elif out:
        say(f"Wrote {out}, an excerpt that proves the {target.kind} event {short(target.id)}.")
    else:
        click.echo(text.encode(), nl=False)
