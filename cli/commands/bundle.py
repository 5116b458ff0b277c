"""`evidence bundle`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import bundle as operation
from ledger.wording import count, first_few


@click.command()
@click.argument("candidates", metavar="CANDIDATE...", nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="FILE", help="The zip file to write.")
@click.option("--dry-run", is_flag=True, help="Only list what it would give away.")
@ledger_option
@json_option
def bundle(candidates: tuple[str, ...], out: Path | None, dry_run: bool, ledger: Handle, as_json: bool) -> None:
    """Pack all that an auditor needs for some candidates, with proof that no run of theirs was left out.

    First it lists the host names, addresses, home paths and device UUIDs that the files in it hold.
    It adds an event to the ledger, so commit or push that too. Make a report that goes with it first.

    \b
    Example:
      evidence bundle fp8-128k --out fp8-128k.zip
      evidence verify fp8-128k.zip --trust "$OWNER_KEY" --deep
    """
    if not out and not dry_run:
        raise click.UsageError("Missing option '--out'.")
    done = operation.bundle(ledger, candidates, out, dry_run)
    output = done.output
    if as_json:
        print_json(output)
    else:
        what = f"{first_few(done.names, 8)}, with {count(output.objects, 'object')}"
        written = f"Wrote {out}: {what}, signed by {output.signer}."
        say(written if output.event else f"{out or 'The bundle'} would hold {what}.")
