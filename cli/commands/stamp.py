"""`evidence stamp`."""

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.record import stamp as operation
from ledger.wording import short


@click.command()
@click.option("--tsa", required=True, metavar="URL", envvar="EVIDENCE_TSA", help="Default: $EVIDENCE_TSA.")
@ledger_option
@json_option
def stamp(tsa: str, ledger: Handle, as_json: bool) -> None:
    """Have an RFC 3161 authority timestamp every event log's checkpoint. It is sent only a digest.

    Stamp after `plan` and before `run`: the run's random prompts then depend on the reply, which shows that the plan
    came first. Stamp again afterwards, to show by when the results existed.

    \b
    Example:
      evidence stamp --tsa https://tsa.example.com/tsr
    """
    output = operation.stamp(ledger, tsa)
    if as_json:
        print_json(output)
        return
    say(f"Recorded stamp {short(output.event)}: {output.time}, by {output.authority}.")
    say("`evidence verify --tsa-root FILE` checks it against that authority's root. To check it with OpenSSL:")
    say(f"  {ledger.command} cat {output.data[:19]} > heads.json")
    say(f"  {ledger.command} cat {output.reply[:19]} > reply.tsr")
    say("  openssl ts -verify -data heads.json -in reply.tsr -CAfile FILE")
