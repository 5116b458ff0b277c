"""`evidence import`."""

from collections import Counter
from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn_of_file
from evidence_ledger.base.handle import Handle
from evidence_ledger.record import import_ as operation
from ledger.wording import count


@click.command("import")
@click.argument("path", metavar="FILE|DIR", type=PATH)
@click.option("--as", "name", help="The import's name. Default: the file's stem, or the folder's name.")
@ledger_option
@json_option
def import_(path: Path, name: str | None, ledger: Handle, as_json: bool) -> Exit:
    """Take in a document or an evidence folder that was made elsewhere, and check it.

    A document is a KINGDOM record or receipt, a workflow packet or a qualification, and `project` builds it again. Of
    a folder, the checksum files are audited. Nothing imported passes a gate, and no command in it is run. Exits 1,
    having recorded it, where it contradicts itself.

    \b
    Examples:
      evidence import upstream/profile.json --as kimi
      evidence import campaigns/2026-07 --as july
    """
    output = operation.import_(ledger, path, name)
    if as_json:
        print_json(output)
        return Exit.of(output.outcome)
    done = "Imported" if output.changed else "Nothing changed: the ledger already has"
    if isinstance(output, operation.ImportDocumentOutput):
        say(f"{done} this {output.kind} as {output.name}. `evidence project` writes it to {output.path}.")
    else:
        say(f"{done} {count(len(output.objects), 'file')} as {output.name}.")
        table([(state, relative) for relative, state in output.entries.items()], indent=2)
        states = Counter(output.entries.values())
        listed = len(output.entries) - states["unlisted"]
        say(f"{states['holds']} of {listed} listed files hold." if listed else "No checksum file lists any of them.")
    warn_of_file(output.notes, output.discrepancies)
    return Exit.of(output.outcome)
