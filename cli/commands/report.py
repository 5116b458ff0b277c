"""`evidence report`."""

from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from evidence_ledger.verified_objects import VerifiedObjects
from ledger.actions import outputs
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.verify.verification import behind_own_key, verified_history
from projections.report.page import render


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The HTML file.")
@ledger_option
@json_option
def report(candidates: tuple[str, ...], out: Path, ledger: Path | None, as_json: bool) -> Exit:
    """Write one HTML page, from verified events, in which every value opens its evidence.

    The page needs no server and makes no request. The same ledger gives the same bytes.

    \b
    Examples:
      evidence report --out report.html
      evidence report fp8-128k --ledger bundle.zip --out report.html
    """
    folder = LedgerFolder.find(ledger)
    if out.is_dir():
        raise InputError(f"{out} is a folder: give --out a file's name, such as {out / 'report.html'}")
    if out.resolve().is_relative_to(folder.path.resolve()):
        raise InputError(f"{out} would overwrite the ledger or lie in it: give --out another place")
    history = verified_history(folder)
    entries = history.select(candidates)
    page = render(history, entries, VerifiedObjects(folder))
    outputs.write_file(out, page)
    for note in (*history.state.notes, *behind_own_key(history.state, Home())):
        warn(note)
    if as_json:
        print_json({"file": str(out.absolute()), "bytes": len(page), "candidates": list(entries)})
    else:
        say(f"wrote {out.absolute()}")
    return Exit.HOLDS
