"""`evidence import`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn
from collectors.imports import documents, folders
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.wording import count
from ledger.write.writer import Writer


@click.command("import")
@click.argument("path", metavar="FILE|DIR", type=PATH)
@click.option("--as", "name", help="The import's name. Default: the file's stem, or the folder's name.")
@ledger_option
@json_option
def import_(path: Path, name: str | None, ledger: Path | None, as_json: bool) -> Exit:
    """Take in a document or an evidence folder that was made elsewhere, and check it.

    A document is a KINGDOM record or receipt, a workflow packet or a qualification, and `project` builds it again. Of
    a folder, the checksum files are audited. Nothing imported passes a gate, and no command in it is run. Exits 1,
    having recorded it, where it contradicts itself.

    \b
    Examples:
      evidence import upstream/profile.json --as kimi
      evidence import campaigns/2026-07 --as july
    """
    writer = Writer(LedgerFolder.find(ledger), Home())
    found = (_import_folder if path.is_dir() else _import_document)(writer, path, name, as_json)
    return Exit.FAILED if found else Exit.HOLDS


def _import_document(writer: Writer, path: Path, name: str | None, as_json: bool) -> Sequence[str]:
    imported = documents.import_document(writer, path, name)
    body, discrepancies = imported.body, [str(each) for each in imported.discrepancies]
    if as_json:
        print_json(
            {
                "name": body.name,
                "event": imported.event,
                "changed": imported.changed,
                "kind": body.document,
                "path": body.path,
                "object": str(body.file.object),
                "discrepancies": discrepancies,
                "notes": imported.notes,
            }
        )
    else:
        done = "Imported" if imported.changed else "Nothing changed: the ledger already has"
        say(f"{done} this {body.document} as {body.name}. `evidence project` writes it to {body.path}.")
        _tell(imported.notes, discrepancies)
    return discrepancies


def _import_folder(writer: Writer, path: Path, name: str | None, as_json: bool) -> Sequence[str]:
    imported = folders.import_folder(writer, path, name)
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
        _tell(imported.notes, discrepancies)
    return discrepancies


def _tell(notes: Sequence[str], discrepancies: Sequence[str]) -> None:
    for note in notes:
        warn(note, label="note")
    for discrepancy in discrepancies:
        warn(discrepancy, label="discrepancy")
