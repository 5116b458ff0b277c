"""What `gates` and `run` print."""

import click

from cli.views import activity, gate_table
from cli.views.terminal import print_json, warn_of
from evidence_ledger.judge.gates import Judged


def show(judged: Judged, format: str) -> None:
    if format == "json":
        print_json(judged.output.as_json())
    elif format == "table":
        gate_table.show(judged.output)
    else:
        from cli.views.gate_formats import junit, markdown

        text = junit(judged.output) if format == "junit" else markdown(judged.output)
        activity.clear()
        click.echo(text.encode(errors="replace"))
    warn_of(judged.notes)
