"""`evidence writer`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import click

from cli.options import json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn
from collectors.privacy.credentials import mask_text
from ledger.actions import keys
from ledger.actions.retraction import required_reason
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.index.index import open_index
from ledger.write import creation
from ledger.write.writer import Writer


@click.group()
def writer() -> None:
    """The keys that may write. Each has its own log, so machines append offline and merge without conflict.

    \b
    Example:
      evidence writer new                      # on the new machine
      evidence writer add KEY --name bench-2   # by the owner
    """


@writer.command()
@ledger_option
@json_option
def new(ledger: Path | None, as_json: bool) -> None:
    """Make a key and a log on this machine, and print what the owner needs."""
    home = Home()
    key = creation.open_log(LedgerFolder.find(ledger), home)
    if as_json:
        print_json({"key": str(key), "log": key.name, "private_key": str(home.key_path_of(key.name))})
    else:
        say(f"Made the log {key.name}. Its private key is {home.key_path_of(key.name)}.")
        say("Commit or push the ledger, and have its owner run:")
        say(f"  evidence writer add {key}")


@writer.command()
@click.argument("key")
@click.option("--role", type=click.Choice(["operator", "approver"]), default="operator", show_default=True)
@click.option("--name", help="What to call this writer. It is public, and cannot be erased.")
@ledger_option
@json_option
def add(key: str, role: Literal["operator", "approver"], name: str | None, ledger: Path | None, as_json: bool) -> None:
    """List a writer's key. An operator records; an approver may also retract, amend, redact and decide."""
    folder, verifier = LedgerFolder.find(ledger), keys.parse_key(key)
    changed = keys.add(Writer(folder, Home()), verifier, role, mask_text(name or "").strip() or None)
    if as_json:
        print_json({"log": verifier.name, "role": role, "changed": changed})
    else:
        say(f"{'Added' if changed else 'Nothing changed: the ledger already has'} {verifier.name} as {role}.")
    if not folder.log(verifier.name).is_there():
        warn("that log is not in this copy yet, and until it is merged or pulled, nothing can be qualified here")


@writer.command("list")
@ledger_option
@json_option
def list_(ledger: Path | None, as_json: bool) -> None:
    """Show each log with its role, size and state."""
    folder, home = LedgerFolder.find(ledger), Home()
    with open_index(folder, home) as index:
        found = index.state()
    heads, forked = found.heads, {fork.event.id for fork in found.forks}
    listed = [
        {
            "log": origin,
            "key": str(each.key),
            "name": each.name,
            "role": each.role,
            "events": heads[origin].size if origin in heads else None,
            "closed_at": each.counted,
            "forked": each.listed_by.id in forked,
            "yours": home.private_key(each.key) is not None,
        }
        for origin, each in found.trust.logs.items()
    ]
    unlisted = [log.origin for log in folder.logs() if log.origin not in found.trust.logs]
    if as_json:
        print_json({"owner": str(found.trust.owner), "writers": listed, "unlisted": unlisted})
        return
    rows = [[each["log"], each["role"], each["name"] or "", _state(each)] for each in listed]
    table([*rows, *([origin, "", "", "not listed, so it counts for nothing"] for origin in unlisted)])


def _state(listed: Mapping[str, object]) -> str:
    parts = {
        "absent" if listed["events"] is None else f"events: {listed['events']}": True,
        f"closed at {listed['closed_at']}": listed["closed_at"] is not None,
        "FORKED": listed["forked"],
        "yours": listed["yours"],
    }
    return ", ".join(part for part, applies in parts.items() if applies)


@writer.command()
@click.argument("which", metavar="WRITER")
@click.option("--reason", required=True, help="Why. It is public, and cannot be erased.")
@click.option("--at", "size", type=click.IntRange(min=0), metavar="SIZE", help="Count only this many of its events.")
@ledger_option
@json_option
def revoke(which: str, reason: str, size: int | None, ledger: Path | None, as_json: bool) -> None:
    """Close a writer's log as it stands in this copy. WRITER is a name, a key, or the start of a log's name.

    Later events count for nothing, but a failure among them keeps its candidate from qualifying until it is retracted.
    """
    before = keys.revoke(Writer(LedgerFolder.find(ledger), Home()), which, required_reason(mask_text(reason)), size)
    if as_json:
        print_json({"log": before.key.name, "changed": not before.closed_by})
    else:
        say(
            f"Nothing changed: {before.key.name} is already closed."
            if before.closed_by
            else f"Closed {before.key.name}."
        )
