"""`evidence writer`."""

from collections import Counter

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say, table
from evidence_ledger.base.handle import Handle
from evidence_ledger.share import writers
from ledger.wording import count


@click.group()
def writer() -> None:
    """The keys that may write. Each has its own log, so machines append offline and merge without conflict.

    \b
    Example:
      evidence writer new                      # on the new machine
      evidence writer add KEY --name bench-2   # by the owner
      evidence writer add KEY --delegating     # for a secret that CI jobs share
    """


@writer.command()
@ledger_option
@json_option
def new(ledger: Handle, as_json: bool) -> None:
    """Make a key and a log on this machine, and print what the owner needs."""
    output = writers.new(ledger)
    if as_json:
        print_json(output)
    else:
        say(f"Made the key {output.key}")
        say(f"Its private half is in {output.private_key}")
        say("Commit or push the ledger, and have its owner run:")
        say(f"  evidence writer add {output.key}")


@writer.command()
@click.argument("key")
@click.option("--role", type=click.Choice(["operator", "approver"]), default="operator", show_default=True)
@click.option("--name", help="What to call this writer. It is public, and cannot be erased.")
@click.option("--delegating", is_flag=True, help="Each job with this key in EVIDENCE_KEY opens a log of its own.")
@ledger_option
@json_option
def add(key: str, role: writers.WriterRole, name: str | None, delegating: bool, ledger: Handle, as_json: bool) -> None:
    """List a writer's key. An operator records; an approver may also retract, amend, redact and decide."""
    output = writers.add(ledger, key, role, name, delegating)
    if as_json:
        print_json(output)
    else:
        say(f"{'Added' if output.changed else 'Nothing changed: the ledger already has'} {output.log} as {role}.")
        if output.delegating:
            say("Each job with this key in EVIDENCE_KEY opens a log of its own, once its branch has this change.")


@writer.command("list")
@click.option("--jobs", is_flag=True, help="Show each job's log too, and not only how many there are.")
@ledger_option
@json_option
def list_(jobs: bool, ledger: Handle, as_json: bool) -> None:
    """Show each log with its role, size and state."""
    output = writers.listed(ledger)
    if as_json:
        print_json(output)
        return
    under = Counter(each.under for each in output.writers)
    names = {each.log: each.name or ("the owner" if each.role == "owner" else each.log[:12]) for each in output.writers}
    rows = [
        [
            each.log,
            "recovery" if each.recovery else each.role,
            f"a job of {names[each.under]}" if each.under else each.name or "",
            _state(each, under[each.log]),
        ]
        for each in output.writers
        if jobs or each.forked or not each.under
    ]
    table([*rows, *([origin, "", "", "not listed, so it is ignored"] for origin in output.unlisted)])


def _state(listed: writers.ListedWriter, jobs: int) -> str:
    parts = {
        "absent" if listed.events is None else f"events: {listed.events}": True,
        "delegating": listed.delegating,
        f"jobs' logs: {jobs:,}": jobs > 0,
        f"closed at {listed.closed_at}": listed.closed_at is not None,
        "FORKED": listed.forked,
        "yours": listed.yours,
    }
    return ", ".join(part for part, applies in parts.items() if applies)


@writer.command()
@click.argument("which", metavar="[WRITER]", required=False)
@ledger_option
@json_option
def pem(which: str | None, ledger: Handle, as_json: bool) -> None:
    """Print a verifier key as PEM, for cosign or openssl. WRITER is a name or a key. Default: the owner."""
    output = writers.pem(ledger, which)
    if as_json:
        print_json(output)
    else:
        click.echo(output.pem, nl=False)


@writer.command()
@click.argument("which", metavar="WRITER")
@click.option("--reason", required=True, help="Why. It is public, and cannot be erased.")
@click.option("--at", "size", type=click.IntRange(min=0), metavar="SIZE", help="Count only this many of its events.")
@ledger_option
@json_option
def revoke(which: str, reason: str, size: int | None, ledger: Handle, as_json: bool) -> None:
    """Close a writer's log as it stands in this copy. WRITER is a name, a key, or the start of a log's name.

    The logs of its jobs are closed with it.
    Later events are ignored, but a failure among them keeps its candidate from qualifying until it is retracted.
    """
    output = writers.revoke(ledger, which, reason, size)
    if as_json:
        print_json(output)
    else:
        jobs = f", and {count(output.jobs, 'log')} of its jobs" if output.jobs else ""
        say(f"Closed {output.log}{jobs}." if output.changed else f"Nothing changed: {output.log} is already closed.")
