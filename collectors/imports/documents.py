"""Importing a document: its bytes become an object, and each of its values a declared fact that cites its pointer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from collectors.credentials import mask_text
from collectors.imports import companions, names
from collectors.imports.companions import Found, Source
from collectors.imports.examining import RULES, Document, examine
from ledger import limits, strict_json
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError, LimitError
from ledger.events.bodies.documents import DOCUMENTS, Declared, Discrepancy, DocumentImported, FactsDeclared
from ledger.index.index import open_index
from ledger.state.history import History
from ledger.state.imported_documents import Import, fingerprint_of, imports, take_apart
from ledger.write.writer import Writer

MOST_VALUES = 200_000
_MOST_PARTS = 64
_PART_BYTES = limits.BODY_BYTES - 1024  # the rest of the body takes far less
_DISCREPANCIES_KEPT = 100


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
        found = Found.at(path)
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
            discrepancies = [_recordable(each) for each in examined.discrepancies]
            notes = [*examined.notes, *_remarks(found, source)]
            if copy:
                return ImportedDocument(copy.id, copy.body, False, discrepancies, notes)
            body = DocumentImported(
                name=name,
                document=companions.kind_with(document, source.data if source else None),
                file=found.store(commit),
                fingerprint=fingerprint,
                parts=len(parts),
                rules=RULES,
                discrepancies=discrepancies[:_DISCREPANCIES_KEPT],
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


def _as_stored(found: Found) -> Document:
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


def _recordable(discrepancy: Discrepancy) -> Discrepancy:
    return Discrepancy(pointer=mask_text(discrepancy.pointer)[:500], message=mask_text(discrepancy.message)[:500])


def _remarks(found: Found, source: Source | None) -> Iterator[str]:
    if source:
        yield f"checked against {source.file}"
    if found.masked_lines:
        yield f"credentials were masked, first on line {found.masked_lines[0]}, so the stored document is another"


def check_support(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    """What is recorded of a document and is not what its bytes give, and what cannot be settled."""
    wrong, unsettled = [], []
    for each in imports(history):
        place, body = each.imported.event.place, each.imported.body
        if folder.object_problem(body.file.object) or not each.is_whole:
            unsettled.append(f"{place}: not settled: the bytes or some of the facts of {body.path} are absent")
            continue
        try:
            document = Document.of(companions.read(folder, body.file))
            _check_facts(each, document)
            if body.rules != RULES or any(f.masked_lines or folder.object_problem(f.object) for f in body.files):
                unsettled.append(f"{place}: not settled: {body.path} was examined under other rules or in other bytes")
            else:
                _check_examination(folder, body, document)
        except InputError as error:
            wrong.append(f"{place}: {body.path} is not what {body.file.object} gives: {error}")
    return wrong, unsettled


def _check_facts(source: Import, document: Document) -> None:
    recorded = (fact for part in source.parts for fact in part.body.facts)
    for stated, given in zip_longest(recorded, take_apart(document.value)):
        if not (stated and given) or repr(dict(stated)) != repr(dict(given)):  # to `==`, 1, 1.0 and true are alike
            raise InputError(f"they differ at '{(given or stated).pointer}'")
    if source.imported.body.fingerprint != fingerprint_of(document.value):
        raise InputError("the fingerprint is another")


def _check_examination(folder: LedgerFolder, body: DocumentImported, document: Document) -> None:
    source = companions.read(folder, body.source) if body.source else None
    if body.document != companions.kind_with(document, source):
        raise InputError(f"it is no {body.document}")
    examined = examine(document, source, [Document.of(companions.read(folder, file)) for file in body.beside])
    derived = [_recordable(each).pointer for each in examined.discrepancies[:_DISCREPANCIES_KEPT]]
    if derived != [each.pointer for each in body.discrepancies]:
        raise InputError("its discrepancies are others")
