"""`evidence plan`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn
from collectors.plans import checks, freezing, reading
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.wording import count, first_few, plural
from ledger.write.writer import Writer
from projections.documents.amendments import changes


@click.command()
@click.argument("file", type=PATH)
@ledger_option
@json_option
def plan(file: Path, ledger: Path | None, as_json: bool) -> None:
    """Freeze a plan: its candidates, sources and gates.

    Given again with changes, it amends the plan. Once there is evidence, every output shows the amendment.

    \b
    Example:
      evidence plan plan.toml
    """
    frozen = freezing.freeze(Writer(LedgerFolder.find(ledger), Home()), reading.load(file))
    report_plan(frozen, as_json)


def report_plan(frozen: freezing.Frozen, as_json: bool) -> None:
    plan, masked_lines = frozen.body.plan, frozen.body.file.masked_lines
    changed = changes(frozen.earlier, frozen.body) if frozen.earlier else []
    for warning in checks.warnings(plan):
        warn(warning)
    if masked_lines:
        warn(f"credentials were masked on {_lines(masked_lines)} of the stored plan", label="note")
    if as_json:
        print_json(
            {
                "plan": plan.name,
                "event": frozen.event,
                "changed": frozen.changed,
                "candidates": {name: {"id": candidate.id} for name, candidate in plan.candidates.items()},
                "changes": [change.stored() for change in changed],
            }
        )
    elif not frozen.changed:
        say(f"The plan {plan.name} is unchanged.")
    elif changed:
        say(f"Amended the plan {plan.name}:")
        table([(change.name, change.in_words()) for change in changed], indent=2)
    else:
        say(
            f"Froze the plan {plan.name}: {count(len(plan.candidates), 'candidate')}, {count(len(plan.gates), 'gate')}."
        )


def _lines(numbers: list[int]) -> str:
    return f"{plural('line', len(numbers))} {first_few(numbers, 8)}"
