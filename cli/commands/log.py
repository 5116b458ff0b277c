"""`evidence log`."""

import json
import sys
from itertools import groupby
from pathlib import Path

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import say
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.event import Event
from ledger.index.index import listing, open_index
from ledger.wording import short


@click.command()
@click.argument("candidate", required=False)
@click.option("--kind", default="*", metavar="PATTERN", help="Only these kinds, such as 'run.*'.")
@ledger_option
@json_option
def log(candidate: str | None, kind: str, ledger: Path | None, as_json: bool) -> None:
    """List the events, log by log and oldest first: all of them, or those about one candidate.

    \b
    Example:
      evidence log fp8-128k --kind 'run.*'
    """
    folder, home = LedgerFolder.find(ledger), Home()
    with open_index(folder, home) as index:  # this also brings damage to light before anything is printed
        found = index.state()
        subject = index.history().entry(candidate).candidate.id if candidate else None
    events = (each for each in listing(folder, home, kind) if subject is None or subject in each[0].subjects)
    if as_json:
        sys.stdout.write('{"events": [')
        for at, (event, objection) in enumerate(events):
            header = {"id": event.id, "log": event.log, "index": event.number, "kind": event.kind, "time": event.time}
            described = {**header, "subjects": event.subjects, "body": event.shown, "counts": not objection}
            sys.stdout.write((",\n" if at else "\n") + json.dumps(described))
        sys.stdout.write("\n]}\n")
        return
    for origin, group in groupby(events, key=lambda each: each[0].log):
        if len(found.scans) > 1:
            say(f"{origin}, {found.trust.logs[origin].role}", bold=True)
        for event, objection in group:
            summary = _summary(event) + (f" (counts for nothing: {objection})" if objection else "")
            say(f"{event.number:>5}  {short(event.id)}  {event.time[:19]}Z  {event.kind:18}  {summary}".rstrip())


def _summary(event: Event) -> str:
    if event.body:
        return event.body.summary()
    return "(no body)" if event.content is None else json.dumps(event.shown, ensure_ascii=False)[:100]
