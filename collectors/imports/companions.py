"""A document's file, and the records that it is checked with: the rest of its set, and a receipt's source."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from collectors.imports.examining import Document, stored_bytes
from collectors.ingest import intake
from collectors.privacy.credentials import mask_stream
from ledger import limits
from ledger.actions.storing import name_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import LimitError
from ledger.events.bodies.base import File
from ledger.events.bodies.documents import RECEIPTS, RECORDS, DocumentImported
from ledger.write.commit import Commit

MOST_BYTES = 16 * limits.MIB


class FoundFile(NamedTuple):
    """A file as it lies on the disk, and as it will be stored."""

    name: str
    data: bytes
    masked: bytes
    masked_lines: list[int]

    @classmethod
    def at(cls, path: Path) -> "FoundFile":
        with path.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise LimitError(f"{path.name} is larger than the limit of {MOST_BYTES // limits.MIB} MiB for a document")
        lines: list[int] = []
        return cls(name_of(path), data, b"".join(mask_stream(io.BytesIO(data), lines)), lines)

    def store(self, commit: Commit) -> File:
        return intake.record(commit, self.name, [self.masked], self.masked_lines)


class ReceiptSource(NamedTuple):
    file: File
    data: bytes


def _is_as_found(folder: LedgerFolder, file: File) -> bool:
    """A masked copy has other digests than the record had, so it can neither bear out nor contradict another."""
    return not file.masked_lines and not folder.object_problem(file.object)


def records_beside(
    folder: LedgerFolder, document: Document, others: Sequence[DocumentImported]
) -> list[tuple[File, Document]]:
    """The KINGDOM records and receipts among a name's other imports, if this document is one."""
    kinds = (*RECORDS, *RECEIPTS)
    files = [each.file for each in others if document.kind in kinds and each.document in kinds]
    return [(file, Document.of(stored_bytes(folder, file))) for file in files if _is_as_found(folder, file)]


def source_of(
    commit: Commit,
    folder: LedgerFolder,
    path: Path,
    receipt: Document,
    beside: Sequence[tuple[File, Document]],
    imported: Sequence[DocumentImported],
) -> ReceiptSource | None:
    """A receipt's record under the same name, else its bytes under any name, else the file it is named for."""
    if receipt.kind != "receipt" or receipt.problems:
        return None
    for file, record in beside:
        if record.kind in RECORDS and receipt.is_receipt_of(record):
            return ReceiptSource(file, record.data)
    for file in (each.file for each in imported):
        if receipt.value["source"]["sha256"] == f"sha256:{file.object.sha256}" and _is_as_found(folder, file):
            return ReceiptSource(file, stored_bytes(folder, file))
    if path.name.endswith(".receipt.json"):
        here, name = path.absolute().parent, path.name.removesuffix(".receipt.json") + ".json"
        for neighbour in (here / name, *([here.parent / name] if here.name == "receipts" else [])):
            if neighbour.is_file():
                found = FoundFile.at(neighbour)
                return ReceiptSource(found.store(commit), found.data)
    return None
