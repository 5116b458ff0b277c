"""`evidence attest`."""

import json
from pathlib import Path

import click

from cli.options import json_option, ledger_option, out_option
from cli.views.terminal import print_json, say
from ledger.actions import outputs
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.schemas import dsse
from ledger.verify.verification import verified_history
from ledger.write.writer import Writer
from projections.documents import attestation


@click.command()
@click.argument("candidate")
@out_option
@ledger_option
@json_option
def attest(candidate: str, out: Path | None, ledger: Path | None, as_json: bool) -> None:
    """Sign a candidate's verdict, with its retractions and amendments, as an in-toto statement in a DSSE envelope.

    \b
    Example:
      evidence attest fp8-128k --out fp8-128k.intoto.json
    """
    writer = Writer(LedgerFolder.find(ledger), Home())
    with writer.signing() as (verifier, key):
        history = verified_history(writer.folder)
        statement = attestation.statement(history, history.entry(candidate))
        envelope = dsse.envelope(attestation.PAYLOAD_TYPE, json.dumps(statement).encode(), str(verifier), key)
    if out:
        outputs.write_file(out, json.dumps(envelope).encode() + b"\n")
    if out and not as_json:
        say(f"Wrote {out}: {statement['predicate']['result']}, signed by {verifier}.")
    else:
        print_json(envelope)
