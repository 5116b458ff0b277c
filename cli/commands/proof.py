"""`evidence proof`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option, out_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import proof as operation
from ledger.wording import short


@click.command()
@click.argument("event")
@out_option
@ledger_option
@json_option
def proof(event: str, out: Path | None, ledger: Handle, as_json: bool) -> None:
    """Write one event with a C2SP tlog-proof, which `verify` checks with nothing but the owner's key.

    It is an excerpt: it cannot show that nothing else happened. A bundle can.

    \b
    Example:
      evidence proof 0227edf0 --out start.tlog-proof
    """
    done = operation.proof(ledger, event, out)
    if as_json:
        print_json(done.output)
    elif out:
        say(f"Wrote {out}, an excerpt that proves the {done.kind} event {short(done.output.event)}.")
    else:
        click.echo(done.output.proof.encode(), nl=False)
