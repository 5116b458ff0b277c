"""`evidence prune`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say
from collectors.privacy.credentials import mask_text
from ledger.actions.retraction import required_reason
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.decisions import CandidatePruned
from ledger.index.index import open_index
from ledger.wording import short
from ledger.write.writer import Writer


@click.command()
@click.argument("candidate")
@click.option("--reason", required=True, help="Why. Every output shows it.")
@ledger_option
@json_option
def prune(candidate: str, reason: str, ledger: Path | None, as_json: bool) -> None:
    """Rule a candidate out without running it. `run` then skips it, and `retract` undoes this.

    \b
    Example:
      evidence prune bf16-256k --reason "the weights alone exceed the card"
    """
    writer, reason = Writer(LedgerFolder.find(ledger), Home()), required_reason(mask_text(reason))
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        entry = index.history().entry(candidate)
        event = commit.add(CandidatePruned(candidate=entry.candidate.id, plan=entry.revision.id, reason=reason))
    if as_json:
        print_json({"event": event})
    else:
        say(f"Pruned {entry.name}. `evidence retract {short(event)}` undoes that.")
