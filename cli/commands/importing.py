"""import."""

from collections import Counter
from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.terminal import count, print_json, say, table, warn
from collectors.imports import folders
from ledger.errors import InputError
from ledger.folder import LedgerFolder
from ledger.home import Home
from ledger.writer import Writer


@click.command("import")
@click.argument("path", metavar="DIR", type=PATH)
@click.option("--as", "name", help="The import's name. Default: the folder's.")
@ledger_option
@json_option
def import_(path: Path, name: str | None, ledger: Path | None, as_json: bool) -> Exit:
    """Store an existing evidence folder, and audit its checksum files.

    The folder is left untouched, and nothing in it passes a gate. Exits 1, having recorded it, where a listed file is
    changed or missing.

    \b
    Example:
      evidence import campaigns/2026-07 --as july
    """
    if path.exists() and not path.is_dir():
        raise InputError(
            f"{path} is not a folder: `evidence collect` reads a file's facts, and `evidence put` stores it"
        )
    imported = folders.import_folder(Writer(LedgerFolder.find(ledger), Home()), path, name)
    entries, discrepancies = imported.audit.entries, imported.audit.discrepancies
    if as_json:
        objects = {relative: str(file.object) for relative, file in imported.files.items()}
        recorded = {"name": imported.name, "event": imported.event, "changed": imported.changed}
        print_json(
            {
                **recorded,
                "entries": entries,
                "discrepancies": discrepancies,
                "objects": objects,
                "notes": imported.notes,
            }
        )
    else:
        done = "Imported" if imported.changed else "Nothing changed: the ledger already has"
        say(f"{done} {count(len(imported.files), 'file')} as {imported.name}.")
        table([(state, relative) for relative, state in entries.items()], indent=2)
        states = Counter(entries.values())
        listed = len(entries) - states["unlisted"]
        say(f"{states['holds']} of {listed} listed files hold." if listed else "No checksum file lists any of them.")
        for note in imported.notes:
            warn(note, label="note")
        for discrepancy in discrepancies:
            warn(discrepancy, label="discrepancy")
    return Exit.FAILED if discrepancies else Exit.HOLDS
