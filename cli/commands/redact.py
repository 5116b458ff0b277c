"""`evidence redact`."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views import activity
from cli.views.terminal import print_json, say, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.decide import leaks
from evidence_ledger.decide import redact as operation
from ledger.wording import count, short

_ELSEWHERE = (
    "Git history, other clones and bundles already sent still hold these bytes. A remote holds them until you push. "
    "If they were a credential, change it."
)


@click.command()
@click.argument("what", metavar="[OBJECT|EVENT]", nargs=-1)  # click would print one that is too many
@click.option("--reason", help="Why. It is public, and cannot be erased: do not repeat the secret.")
@click.option(
    "--replace", "cleaned", type=PATH, metavar="FILE", help="A cleaned copy. Facts that it repeats keep standing."
)
@click.option(
    "--containing", type=PATH, metavar="FILE", help="Erase all that holds the text in FILE. With -, type or pipe it in."
)
@click.option("--mask", is_flag=True, help="With --containing: keep copies with the text masked, and so their passes.")
@click.option("--list", "only_list", is_flag=True, help="With --containing: only list the places. Exits 1 if any.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@ledger_option
@json_option
def redact(
    what: tuple[str, ...],
    reason: str | None,
    cleaned: Path | None,
    containing: Path | None,
    mask: bool,
    only_list: bool,
    yes: bool,
    ledger: Handle,
    as_json: bool,
) -> Exit:
    """Erase an object or an event's body and record who did, after showing what will stop passing.

    It can never improve a verdict: failures stand, and passes go unless a cleaned copy gives the same facts.
    With --containing it searches again afterwards, and exits 1 if the text remains, or 3 if it may.

    \b
    Examples:
      evidence redact blake3:5d41c0aa --reason "a customer's prompt" --replace cleaned.log
      evidence redact --containing - --mask --reason "a leaked token"
    """
    if containing and (what or cleaned):
        raise click.UsageError("--containing takes one file, and goes with no other argument and no --replace.")
    if not containing and (len(what) != 1 or mask or only_list):
        raise click.UsageError("Give one object or event, or --containing FILE, which --mask and --list need.")
    if reason is None and not only_list:
        raise click.UsageError("Missing option '--reason'.")

    def confirm() -> bool:
        return yes or _asked()

    if not containing:
        output = operation.redact(ledger, what[0], reason or "", cleaned, confirm)
    else:
        secret = leaks.read_secret(_typed() if containing == Path("-") else containing)
        output = leaks.find(ledger, secret) if only_list else leaks.redact(ledger, secret, reason or "", mask, confirm)
    has_erased = not containing or (output.found and not only_list)
    if as_json:
        print_json(output)
        if has_erased:
            warn(_ELSEWHERE, label="note")
    else:
        for line in _places(output, only_list) if containing else [_erased(output)]:
            say(line)
        for address in output.copies_left:
            say(f"But {operation.copy_left_in_words(address)}")
        if has_erased:
            say(_ELSEWHERE)
    return Exit.of(output.outcome) if containing else Exit.HOLDS


def _erased(output: operation.RedactOutput) -> str:
    return (
        f"Erased. The redaction is recorded as event {short(output.event)}."
        if output.event
        else "That was redacted already."
    )


def _places(output: operation.RedactOutput, only_list: bool) -> Iterator[str]:
    if output.tombstones:
        yield f"Erased, and recorded as {count(len(output.tombstones), 'redaction')}."
    for original, copy in output.masked.items():
        yield f"The masked copy of {original[:19]} is {copy[:19]}."
    if output.remaining:
        yield f"The text is {'' if only_list else 'still '}in {count(len(output.remaining), 'place')}:"
    else:
        searched = "that could be searched " if output.unsearched else ""
        yield f"Nothing in the ledger's folder {searched}holds the text{' now' if output.found else ''}."
    for holder in output.remaining:
        yield f"  {leaks.in_words(holder)}"
    for holder in output.unsearched:
        yield f"Not searched in full: {leaks.in_words(holder)}"


def _typed() -> IO[bytes]:
    if sys.stdin is None:
        raise click.UsageError("Standard input is closed.")
    if not sys.stdin.isatty():
        return sys.stdin.buffer
    return io.BytesIO(click.prompt("The text to look for", hide_input=True, err=True).encode())


def _asked() -> bool:
    activity.clear()
    return sys.stdin.isatty() and click.confirm("Erase it for good?", err=True)
