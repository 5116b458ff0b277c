"""`evidence plan`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say, table
from evidence_ledger.base.handle import Handle
from evidence_ledger.record import plan as operation
from ledger.wording import count
from projections.documents import change_words


@click.command()
@click.argument("file", type=PATH)
@ledger_option
@json_option
def plan(file: Path, ledger: Handle, as_json: bool) -> None:
    """Freeze a plan: its candidates, sources and gates.

    Given again with changes, it amends the plan. Once there is evidence, every output shows the amendment.

    \b
    Example:
      evidence plan plan.toml
    """
    done = operation.plan(ledger, file)
    if as_json:
        print_json(done.output)
    elif not done.output.changed:
        say(f"The plan {done.plan.name} is unchanged.")
    elif done.changes:
        say(f"Amended the plan {done.plan.name}:")
        table(change_words.rows(done.changes), indent=2)
    else:
        contents = f"{count(len(done.plan.candidates), 'candidate')}, {count(len(done.plan.gates), 'gate')}"
        say(f"Froze the plan {done.plan.name}: {contents}.")
