"""`evidence bundle`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from collectors.privacy.identifiers import identifiers
from ledger.actions import bundling
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.base import ObjectRef
from ledger.verify.verification import verified_scan
from ledger.wording import count, first_few
from ledger.write.writer import Writer
from projections.documents.catalog import events_without_subjects

_SHOWN = 20


@click.command()
@click.argument("candidates", metavar="CANDIDATE...", nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="FILE", help="The zip file to write.")
@click.option("--dry-run", is_flag=True, help="Only list what it would give away.")
@ledger_option
@json_option
def bundle(candidates: tuple[str, ...], out: Path | None, dry_run: bool, ledger: Path | None, as_json: bool) -> None:
    """Pack all that an auditor needs for some candidates, with proof that no run of theirs was left out.

    First it lists the host names, addresses, home paths and device UUIDs that the files in it hold.

    \b
    Example:
      evidence bundle fp8-128k --out fp8-128k.zip
      evidence verify fp8-128k.zip --trust "$OWNER_KEY" --deep
    """
    if not out and not dry_run:
        raise click.UsageError("Missing option '--out'.")
    folder = LedgerFolder.find(ledger)
    writer = None if dry_run else Writer(folder, Home())
    if out:
        bundling.check_destination(folder, out)
    held = bundling.contents(verified_scan(folder), candidates, events_without_subjects)
    found = identifiers(_opened(folder, held.objects))
    for kind, values in found.items():
        if values:
            warn(first_few(values, _SHOWN), label=f"{kind} in it")
    event = bundling.bundle(writer, candidates, events_without_subjects, out) if writer and out else None
    if as_json:
        told = {kind.lower().replace(" ", "_"): values for kind, values in found.items()}
        print_json(
            {"event": event, "candidates": list(held.entries), "objects": len(held.objects), "identifiers": told}
        )
    else:
        what = f"{', '.join(held.entries)}, with {count(len(held.objects), 'object')}"
        say(f"Wrote {out}: {what}." if event else f"{out or 'The bundle'} would hold {what}.")


def _opened(folder: LedgerFolder, objects: Iterable[ObjectRef]) -> Iterator[BinaryIO]:
    for ref in objects:
        with folder.objects.path(ref.blake3).open("rb") as stream:
            yield stream
