"""Whether each imported folder's checksums audit as they were recorded."""

from collections.abc import Sequence

from collectors.imports.checksums import audit
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.files import FolderEntry
from ledger.events.event import Signed
from ledger.state.history import History


def rederive(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    """The recorded states that the stored bytes do not give, and those that masking keeps from being settled."""
    imports: dict[str, list[Signed[FolderEntry]]] = {}
    for entry in history.of(FolderEntry):
        imports.setdefault(entry.body.folder, []).append(entry)
    erased = history.state.erased_objects
    whole = [
        entries for entries in imports.values() if not any(erased.intersection(each.body.objects()) for each in entries)
    ]
    # With an entry's body redacted, the rest of its folder would seem to have been audited wrongly.
    audits = [] if FolderEntry.kind in history.erased_kinds else [_audit_again(folder, entries) for entries in whole]
    return [line for wrong, _ in audits for line in wrong], [line for _, unsettled in audits for line in unsettled]


def _audit_again(folder: LedgerFolder, entries: Sequence[Signed[FolderEntry]]) -> tuple[list[str], list[str]]:
    files = {entry.body.path: entry.body.file for entry in entries if entry.body.file}
    derived = dict(audit(files, lambda relative: folder.open_object(files[relative].object)).entries)
    wrong, unsettled = [], []
    for entry in entries:
        place, body, state = entry.event.place, entry.body, derived.pop(entry.body.path, None)
        if body.file and body.file.masked_lines:
            unsettled.append(f"{place}: could not be checked: {body.path} was masked after its checksum was audited")
        elif state != body.state:
            wrong.append(f"{place}: {body.path} is recorded as {body.state}, and its bytes give {state}")
    place = entries[-1].event.place
    return [*wrong, *(f"{place}: the folder's entry for {path} is left out" for path in derived)], unsettled
