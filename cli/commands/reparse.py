"""`evidence reparse`."""

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.decide import reparse as operation
from ledger.wording import short
from projections.documents import change_words


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@ledger_option
@json_option
def reparse(candidates: tuple[str, ...], ledger: Handle, as_json: bool) -> None:
    """Read stored files again where a parser is newer, or the plan defines their source anew.

    The new facts supersede the old, which stay in the ledger. No upgrade changes a fact until you do this.

    \b
    Example:
      evidence reparse
    """
    output = operation.reparse(ledger, candidates)
    if as_json:
        print_json(output)
        return
    for each in output.reparsed:
        say(f"Read the {each.role} of {each.candidate}'s run {short(each.run)} again:")
        table(change_words.rows(each.changes) or [("no value changed",)], indent=2)
    if output.reparsed:
        warn("this changes these candidates' gate states, so promote again any that was promoted", label="note")
    else:
        say("Nothing changed: every fact comes from the present parsers and definitions.")
