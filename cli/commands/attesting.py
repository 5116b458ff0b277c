"""proof and attest: what an auditor takes away that is smaller than a bundle."""

import json
from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say
from ledger.actions import outputs
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.index.index import open_index
from ledger.schemas import dsse
from ledger.verify import proofs
from ledger.verify.full_scan import full_scan
from ledger.verify.verification import verified_history
from ledger.wording import short
from ledger.write.writer import Writer
from projections.documents import attestation

_out_option = click.option("--out", type=PATH, metavar="FILE", help="Default: standard output.")


@click.command()
@click.argument("event")
@_out_option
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


@click.command()
@click.argument("candidate")
@_out_option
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
