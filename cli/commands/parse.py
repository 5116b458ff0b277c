"""`evidence parse`."""

from pathlib import Path
from typing import Any

import click

from cli.options import PATH, Exit, json_option, scope_options
from cli.views import fact_view
from cli.views.terminal import print_json, say, table, warn, warn_of_file
from collectors.parsers import formats
from evidence_ledger.judge import parse as operation
from ledger.wording import count, spell

_LEADING = ("max_concurrency", "request_rate", "completed", "failed")


@click.command()
@click.argument("file", type=PATH)
@click.option(
    "--format", "named", type=click.Choice(sorted(formats.FORMATS), case_sensitive=False), help="Default: recognised."
)
@click.option("--columns", metavar="A,B,...", help="The columns of a GPU file that has no header.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark of a GPU file.")
@scope_options
@json_option
def parse(file: Path, named: str | None, columns: str | None, as_json: bool, **options: Any) -> Exit:
    """Print the facts in a file, each with the place it was read from. Needs no ledger.

    Of several starts in a log, or results in a file, it prints the last. Figures are rounded, and exact in --json.
    Exits 1 where the file contradicts itself.

    \b
    Example:
      evidence parse vllm.log
    """
    names = [name.strip() for name in columns.split(",")] if columns else []
    output = operation.parse(file, named, names, **options)
    if as_json:
        print_json(output)
    else:
        _show(file, output)
    return Exit.of(output.outcome)


def _show(file: Path, output: operation.ParseOutput) -> None:
    starts = f", {count(output.startups, 'start')}" if output.startups else ""
    say(f"{file.name}: {output.format}{starts}", bold=True)
    for at, start in enumerate(output.starts[:-1], 1):
        outcome = [
            str(fact.value) for name, fact in start.facts.items() if name in ("engine.outcome", "engine.failure")
        ]
        say(f"start {at}, from line {start.line}: {', '.join(outcome)}")
    if output.startups > 1:
        say(f"start {output.startups}, from line {output.starts[-1].line}:")
    for at, result in enumerate(output.results[:-1], 1):
        leading = (f"{name} {spell(result.facts[name].value)}" for name in _LEADING if name in result.facts)
        say(f"result {at}, from line {result.line}: {', '.join(leading)}")
    if len(output.results) > 1:
        say(f"result {len(output.results)}, from line {output.results[-1].line}:")
    table([(name, _place(fact), fact_view.value_of(name, fact.value)) for name, fact in output.facts.items()], indent=2)
    if formats.FORMATS[output.format].is_generic:
        warn("plain JSON has the facts that a plan selects from it, under [sources.ROLE.facts]", label="note")
    warn_of_file(output.notes, output.discrepancies)


def _place(fact: operation.ParsedFact) -> str:
    return f"line {fact.line}" if fact.line else fact.pointer or "/"
