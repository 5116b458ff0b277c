"""Importing a document: its bytes become an object, and each of its values a declared fact that cites its pointer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from collectors.imports import companions, names
from collectors.imports.companions import FoundFile, ReceiptSource
from collectors.imports.examining import (
    DISCREPANCIES_KEPT,
    RULES,
    Document,
    examine,
    kind_with,
    recordable,
)
from collectors.privacy.credentials import mask_text
from ledger import limits, strict_json
from ledger.errors import InputError, LimitError
from ledger.events.bodies.documents import DOCUMENTS, Declared, Discrepancy, DocumentImported, FactsDeclared
from ledger.index.index import open_index
from ledger.state.imported_documents import fingerprint_of, take_apart
from ledger.write.writer import Writer

MOST_VALUES = 200_000
_MOST_PARTS = 64
_PART_BYTES = limits.BODY_BYTES - 1024  # the rest of the body takes far less


@dataclass(frozen=True)
class ImportedDocument:
    event: str
    body: DocumentImported
    changed: bool
    discrepancies: Sequence[Discrepancy]
    notes: Sequence[str]


def import_document(writer: Writer, path: Path, given_name: str | None) -> ImportedDocument:
    """The file is examined as it was found. Its facts are those of the stored copy, in which credentials are masked."""
    name = names.name_for(path, given_name)
    try:
        found = FoundFile.at(path)
        document = Document.of(found.data)
        stored = _as_stored(found) if found.masked_lines else document
        parts, fingerprint = _parts(stored.value), fingerprint_of(stored.value)
        with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
            names.check_free(index, name)
            earlier = index.history([DOCUMENTS]).of(DocumentImported)
            here = [each for each in earlier if each.body.name == name]
            copy = next((each for each in here if each.body.fingerprint == fingerprint), None)
            beside = companions.records_beside(writer.folder, document, [e.body for e in here if e is not copy])
            source = companions.source_of(commit, writer.folder, path, document, beside, [e.body for e in earlier])
            examined = examine(document, source.data if source else None, [record for _, record in beside])
            discrepancies = [recordable(each) for each in examined.discrepancies]
            notes = [*examined.notes, *_remarks(found, source)]
            if copy:
                return ImportedDocument(copy.id, copy.body, False, discrepancies, notes)
            body = DocumentImported(
                name=name,
                document=kind_with(document, source.data if source else None),
                file=found.store(commit),
                fingerprint=fingerprint,
                parts=len(parts),
                rules=RULES,
                discrepancies=discrepancies[:DISCREPANCIES_KEPT],
                source=source.file if source else None,
                beside=[] if document.kind == "receipt" else [file for file, _ in beside],
            )
            if any(each.body.document == body.document for each in here):
                raise InputError(f"'{name}' already has another {body.document}; choose a name with `--as NAME`")
            event = commit.add(body)
            for number, facts in enumerate(parts):
                commit.add(FactsDeclared(document=event, part=number, facts=facts))
            return ImportedDocument(event, body, True, discrepancies, notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _as_stored(found: FoundFile) -> Document:
    try:
        return Document.of(found.masked)
    except InputError:
        line = found.masked_lines[0]
        raise InputError(f"line {line}: a credential cannot be masked without breaking the JSON; take it out") from None


def _parts(value: Any) -> list[list[Declared]]:
    parts: list[list[Declared]] = [[]]
    room = _PART_BYTES
    for number, fact in enumerate(take_apart(value)):
        size = len(strict_json.dumps(dict(fact))) + 1
        if size > _PART_BYTES:
            raise LimitError(f"{mask_text(fact.pointer)[:200]}: a value and its pointer must stay under 1 MiB")
        if size > room:
            parts.append([])
            room = _PART_BYTES
        parts[-1].append(fact)
        room -= size
        if number >= MOST_VALUES or len(parts) > _MOST_PARTS:
            raise LimitError(f"it has more than {MOST_VALUES:,} values, or {_MOST_PARTS} MiB of values and pointers")
    return parts


def _remarks(found: FoundFile, source: ReceiptSource | None) -> Iterator[str]:
    if source:
        yield f"checked against {source.file}"
    if found.masked_lines:
        yield f"credentials were masked, first on line {found.masked_lines[0]}, so the stored document is another"
