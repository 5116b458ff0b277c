"""`evidence redact`."""

import sys
from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from collectors.ingest import redacting
from collectors.privacy.credentials import mask_text
from ledger.actions.retraction import required_reason
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.wording import count, short
from ledger.write.writer import Writer
from projections.documents.explanation import gates_resting_on

_ELSEWHERE = (
    "Git history, other clones and bundles already sent still hold these bytes. A remote holds them until you push. "
    "If they were a credential, change it."
)


@click.command()
@click.argument("what", metavar="OBJECT|EVENT")
@click.option("--reason", required=True, help="Why. It is public, and cannot be erased: do not repeat the secret.")
@click.option(
    "--replace", "cleaned", type=PATH, metavar="FILE", help="A cleaned copy. Facts that it repeats keep standing."
)
@click.option("--yes", is_flag=True, help="Do not ask.")
@ledger_option
@json_option
def redact(what: str, reason: str, cleaned: Path | None, yes: bool, ledger: Path | None, as_json: bool) -> None:
    """Erase an object or an event's body behind a signed tombstone, after showing what rests on it.

    It can never improve a verdict: failures stand, and passes go unless a cleaned copy gives the same facts.

    \b
    Example:
      evidence redact blake3:5d41c0aa --reason "a customer's prompt" --replace cleaned.log
    """
    folder, home, reason = LedgerFolder.find(ledger), Home(), required_reason(mask_text(reason))
    writer, target = Writer(folder, home), redacting.target_of(folder, home, what)
    writer.require("approver", "redact")
    gates = gates_resting_on(target.history, target.dependants)
    named = (
        f"the body of the {target.event.kind} event {short(target.event.id)}"
        if target.event
        else str(target.objects[0])
    )
    others = (
        f", with {count(len(target.objects) - 1, 'piece')} of it that a live run kept" if target.objects[1:] else ""
    )
    warn(named + others, label="to be erased")
    warn(
        ", ".join(f"{label} ({', '.join(names) or 'no gate'})" for label, names in gates.items()) or "no gate",
        label="resting on it",
    )
    if not yes and not (sys.stdin.isatty() and click.confirm("Erase it for good?", err=True)):
        raise InputError("nothing was erased; --yes goes ahead without asking")

    done = redacting.redact(writer, target, reason, cleaned)
    for event, facts in done.lost.items():
        names = ", ".join(facts)
        warn(f"the cleaned copy does not repeat {names}, so these pass nothing; event {short(event)} still holds them")
    if target.objects and target.dependants:
        warn("values that were read from it stay in their events, which `evidence log` lists", label="note")
    for waiting in done.waiting:
        warn(f"{waiting.place}: it counts as erased, and its own writer's next commit cuts it out", label="note")
    if as_json:
        erased = [target.event.id] if target.event else list(map(str, target.objects))
        waits = [event.id for event in done.waiting]
        print_json({"event": done.tombstone, "erased": erased, "gates": gates, "lost": done.lost, "waiting": waits})
        warn(_ELSEWHERE, label="note")
    else:
        say(
            f"Erased. The tombstone is event {short(done.tombstone)}."
            if done.tombstone
            else "That was redacted already."
        )
        say(_ELSEWHERE)
