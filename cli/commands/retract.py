"""`evidence retract`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from collectors.privacy.credentials import mask_text
from ledger.actions import retraction
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.wording import short
from ledger.write.writer import Writer


@click.command()
@click.argument("run")
@click.option("--reason", required=True, help="Why. Every output shows it.")
@ledger_option
@json_option
def retract(run: str, reason: str, ledger: Path | None, as_json: bool) -> None:
    """Withdraw a run, or a pruning by its id. It stops counting, and stays in every output with your reason.

    \b
    Example:
      evidence retract 3f9a12c4 --reason "another job held the GPU"
    """
    done = retraction.retract(Writer(LedgerFolder.find(ledger), Home()), run, mask_text(reason))
    if as_json:
        print_json({done.what: done.target, "event": done.event, "changed": done.changed})
    elif done.changed:
        say(f"Retracted {done.what} {short(done.target)}.")
    else:
        say(f"Nothing changed: {done.what} {short(done.target)} is already retracted: {done.reason}")
