"""Taking in a document or an evidence folder that was made elsewhere."""

from pathlib import Path

from collectors.imports import checksums, documents, folders
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output, failed_if


class _Imported(Output):
    name: str
    event: str
    changed: bool
    discrepancies: list[str]
    notes: list[str]

    @property
    def outcome(self) -> Outcome:
        return failed_if(self.discrepancies)


class ImportDocumentOutput(_Imported):
    """`evidence import FILE --json`. `path` is where `evidence project` writes the document."""

    kind: str
    path: str
    object: str


class ImportFolderOutput(_Imported):
    """`evidence import DIR --json`. `entries` and `objects` are by path within the folder."""

    entries: dict[str, checksums.State]
    objects: dict[str, str]


def import_(ledger: Handle, path: Path, name: str | None) -> ImportDocumentOutput | ImportFolderOutput:
    if path.is_dir():
        folder = folders.import_folder(ledger.writer, path, name)
        return ImportFolderOutput(
            name=folder.name,
            event=folder.event,
            changed=folder.changed,
            discrepancies=folder.audit.discrepancies,
            notes=list(folder.notes),
            entries=folder.audit.entries,
            objects={relative: str(file.object) for relative, file in folder.files.items()},
        )
    document = documents.import_document(ledger.writer, path, name)
    return ImportDocumentOutput(
        name=document.body.name,
        event=document.event,
        changed=document.changed,
        discrepancies=[str(each) for each in document.discrepancies],
        notes=list(document.notes),
        kind=document.body.document,
        path=document.body.path,
        object=str(document.body.file.object),
    )
