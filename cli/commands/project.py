"""`evidence project`."""

from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from ledger.actions import outputs
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.verify.verification import behind_own_key, verified_history
from ledger.wording import count
from projections.documents import catalog


@click.command()
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder of documents.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 with a diff where the folder has drifted.")
@click.option("--strict", is_flag=True, help="Write workflow packets in the strict dialect.")
@ledger_option
@json_option
def project(out: Path, check: bool, strict: bool, ledger: Path | None, as_json: bool) -> Exit:
    """Write each plan's documents, with a trace beside each, from verified events.

    The same events give the same bytes on every machine.

    \b
    Examples:
      evidence project --out results
      evidence project --out results --check
    """
    history = verified_history(LedgerFolder.find(ledger))
    for note in behind_own_key(history.state, Home()):
        warn(note)
    projection = catalog.project(history, strict)
    files = projection.files()
    if check:
        drift = outputs.drift(out, files, catalog.FILE_NAMES)
        if as_json:
            print_json({"files": list(files), "drift": drift})
        else:
            for line in "".join(drift.values()).split("\n")[:-1]:
                say(line)
            say(f"Drift in {count(len(drift), 'file')}." if drift else f"No drift in {count(len(files), 'file')}.")
        return Exit.FAILED if drift else Exit.HOLDS
    removed = outputs.write(out, files, catalog.FILE_NAMES)
    if as_json:
        print_json({"files": list(files), "removed": removed, "left_out": projection.left_out})
    else:
        for line in (*(f"wrote {out / name}" for name in files), *(f"removed {out / name}" for name in removed)):
            say(line)
        for name, reasons in projection.left_out.items():
            for reason in reasons:
                say(f"{'in' if name in files else 'left out'} {name}: {reason}")
        if not files:
            say("Nothing to write: the ledger has no plan yet.")
    return Exit.HOLDS
