"""Whether each imported document's declared facts and discrepancies are those of its bytes."""

from itertools import zip_longest

from collectors.imports.examining import (
    DISCREPANCIES_KEPT,
    RULES,
    Document,
    examine,
    kind_with,
    recordable,
    stored_bytes,
)
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.documents import DocumentImported
from ledger.state.history import History
from ledger.state.imported_documents import Import, fingerprint_of, imports, take_apart


def rederive(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    """What is recorded of a document and is not what its bytes give, and what cannot be settled."""
    wrong, unsettled = [], []
    for each in imports(history):
        place, body = each.imported.event.place, each.imported.body
        if folder.object_problem(body.file.object) or not each.is_whole:
            unsettled.append(f"{place}: could not be checked: the bytes or some of the facts of {body.path} are absent")
            continue
        try:
            document = Document.of(stored_bytes(folder, body.file))
            _check_facts(each, document)
            if body.rules != RULES or any(f.masked_lines or folder.object_problem(f.object) for f in body.files):
                unsettled.append(
                    f"{place}: could not be checked: {body.path} was examined under other rules or in other bytes"
                )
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
    source = stored_bytes(folder, body.source) if body.source else None
    if body.document != kind_with(document, source):
        raise InputError(f"it is no {body.document}")
    examined = examine(document, source, [Document.of(stored_bytes(folder, file)) for file in body.beside])
    derived = [recordable(each).pointer for each in examined.discrepancies[:DISCREPANCIES_KEPT]]
    if derived != [each.pointer for each in body.discrepancies]:
        raise InputError("its discrepancies are others")
