"""`evidence log`."""

import json
import re
import sys
from itertools import groupby

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import say
from evidence_ledger.base.handle import Handle
from evidence_ledger.plumbing import log as operation
from ledger.events.bodies.trust import ORIGIN_PATTERN, AdminEvent, WriterAdded
from ledger.events.event import Event
from ledger.state.trust import Trust
from ledger.wording import short

_LOG_OR_KEY = re.compile(rf"({ORIGIN_PATTERN})(?:\+[0-9a-f]{{8}}\+[A-Za-z0-9+/=]+)?")


@click.command()
@click.argument("candidate", required=False)
@click.option("--kind", default="*", metavar="PATTERN", help="Only these kinds, such as 'run.*'.")
@ledger_option
@json_option
def log(candidate: str | None, kind: str, ledger: Handle, as_json: bool) -> None:
    """List the events, log by log and oldest first: all of them, or those about a candidate, a plan or a pattern.

    \b
    Example:
      evidence log fp8-128k --kind 'run.*'
    """
    found = operation.log(ledger, candidate, kind)
    if as_json:
        sys.stdout.write('{"events": [')
        for at, (event, objection) in enumerate(found.events):
            sys.stdout.write(
                (",\n" if at else "\n") + json.dumps(operation.LoggedEvent.of(event, objection, found.state).as_json())
            )
        sys.stdout.write("\n]}\n")
        return
    trust = found.state.trust
    for origin, group in groupby(found.events, key=lambda each: each[0].log):
        if len(found.state.scans) > 1:
            say(f"{origin}, {trust.logs[origin].role}: {trust.label(origin)}", bold=True)
        for event, objection in group:
            summary = _summary(event, trust) + (f" (ignored: {objection})" if objection else "")
            say(f"{event.number:>5}  {short(event.id)}  {event.time[:19]}Z  {event.kind:18}  {summary}".rstrip())


def _summary(event: Event, trust: Trust) -> str:
    """A log that it names by its key or origin is followed by its writer, unless this event gives that name."""
    if isinstance(event.body, AdminEvent) and not isinstance(event.body, WriterAdded):
        return _LOG_OR_KEY.sub(lambda named: f"{named[0]} ({trust.label(named[1])})", event.body.summary(), count=1)
    if event.body:
        return event.body.summary()
    return "(no body)" if event.content is None else json.dumps(event.shown, ensure_ascii=False)[:100]
