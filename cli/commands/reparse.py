"""`evidence reparse`."""

from pathlib import Path

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say, table
from collectors.ingest import reparsing
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.wording import short
from ledger.write.writer import Writer
from projections.documents.amendments import fact_changes


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@ledger_option
@json_option
def reparse(candidates: tuple[str, ...], ledger: Path | None, as_json: bool) -> None:
    """Read stored files again where a parser is newer, or the plan defines their source anew.

    The new facts supersede the old, which stay in the ledger. No upgrade changes a verdict until you do this.

    \b
    Example:
      evidence reparse
    """
    done = reparsing.reparse(Writer(LedgerFolder.find(ledger), Home()), candidates)
    changed = [(each, fact_changes(each.before.facts if each.before else [], each.after.facts)) for each in done]
    if as_json:
        reparsed = [
            {
                "candidate": each.entry.name,
                "run": each.after.run,
                "role": each.after.role,
                "changes": [change.stored() for change in changes],
            }
            for each, changes in changed
        ]
        print_json({"reparsed": reparsed})
        return
    for each, changes in changed:
        say(f"Read the {each.after.role} of {each.entry.name}'s run {short(each.after.run)} again:")
        table([(change.name, change.in_words()) for change in changes] or [("no value changed",)], indent=2)
    if not done:
        say("Nothing changed: every fact comes from the present parsers and definitions.")
