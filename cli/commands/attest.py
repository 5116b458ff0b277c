"""`evidence attest`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option, out_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import attest as operation


@click.command()
@click.argument("candidate")
@out_option
@ledger_option
@json_option
def attest(candidate: str, out: Path | None, ledger: Handle, as_json: bool) -> None:
    """Sign a candidate's verdict, with its retractions and amendments, as an in-toto statement in a DSSE envelope.

    \b
    Examples:
      evidence attest fp8-128k --out fp8-128k.intoto.json
      evidence verify fp8-128k.intoto.json --trust "$OWNER_KEY"
    """
    done = operation.attest(ledger, candidate, out)
    if out and not as_json:
        say(f"Wrote {out}: {done.result}, signed by {done.signer}.")
        say(f"For cosign, this prints that key as PEM: evidence writer pem {done.key}")
    else:
        print_json(done.output.stored())
