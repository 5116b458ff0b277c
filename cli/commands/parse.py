"""`evidence parse`."""

from pathlib import Path
from typing import Any

import click

from cli.options import PATH, Exit, json_option, scope_options
from cli.views.terminal import print_json, say, table, warn
from collectors.ingest import intake
from collectors.parsers import formats
from collectors.parsers.base import ParseResult
from ledger.errors import InputError
from ledger.events.facts import Fact
from ledger.plan.sources import Source
from ledger.wording import count, spell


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

    Of a log with several starts, it prints the last. Exits 1 where the file contradicts itself.

    \b
    Example:
      evidence parse vllm.log
    """
    with intake.as_stored(file) as stream:
        format = (
            formats.FORMATS[named] if named else formats.FORMATS["nvidia-smi"] if columns else formats.recognise(stream)
        )
        if format is None:
            raise InputError(f"cannot tell what {file} is: give --format, one of {', '.join(sorted(formats.FORMATS))}")
        source = Source(
            format=format.name, columns=[c.strip() for c in columns.split(",")] if columns else [], **options
        )
        formats.check_options(source)
        readings = formats.read(stream, source, None, str(file))
    last, startups = readings[-1], len(readings) if format.role == "log" else 0
    if as_json:
        starts = [{"line": start.first_line, "facts": _facts(start)} for start in readings[:startups]]
        told = {"notes": last.notes, "discrepancies": last.discrepancies}
        print_json({"format": format.name, "startups": startups, "facts": _facts(last), "starts": starts, **told})
    else:
        say(f"{file.name}: {format.name}" + f", {count(startups, 'start')}" * bool(startups), bold=True)
        for at, start in enumerate(readings[:-1], 1):
            outcome = ", ".join(str(f.value) for f in start.facts if f.name in ("engine.outcome", "engine.failure"))
            say(f"start {at}, from line {start.first_line}: {outcome}")
        if readings[1:]:
            say(f"start {startups}, from line {last.first_line}:")
        table([(fact.name, _place(fact), spell(fact.value)) for fact in last.facts], indent=2)
        if not format.facts:
            warn("plain JSON has the facts that a plan selects from it, under [sources.ROLE.facts]", label="note")
        for note in last.notes:
            warn(note, label="note")
        for discrepancy in last.discrepancies:
            warn(discrepancy, label="discrepancy")
    return Exit.FAILED if last.discrepancies else Exit.HOLDS


def _facts(reading: ParseResult) -> dict[str, Any]:
    return {fact.name: {"value": fact.value, "line": None, **fact.citations[0].stored()} for fact in reading.facts}


def _place(fact: Fact) -> str:
    citation = fact.citations[0]
    return f"line {citation.line}" if citation.line else citation.pointer or "/"
