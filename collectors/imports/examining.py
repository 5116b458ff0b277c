"""What kind of document some bytes are, and where it contradicts itself or the records beside it."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from collectors.parsers.results import json_values
from collectors.privacy.credentials import mask_text
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.documents import (
    ATTESTATIONS,
    Discrepancy,
)
from ledger.schemas import kingdom, qualification, workflow

RULES = 1
"""Raised whenever the same bytes may give other discrepancies."""

_COMPANIONS = {
    "kingdom.model-release-launch-index/v1": "launch-index",
    "kingdom.ed25519-verifier-policy/v1": "verifier-policy",
}
_SCHEMA_ID = "/exchange/model-release/schema.v1.json"
_ONE_IN_A_SET = {"model-release": "release", "execution-profile": "profile"}


@dataclass(frozen=True)
class Document:
    data: bytes
    value: dict[str, Any]
    kind: str

    @classmethod
    def of(cls, data: bytes) -> "Document":
        value = json_values.read(io.BytesIO(data), several="import one document at a time")
        try:
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise InputError("it holds NaN, an infinite number or half a surrogate pair, which JSON has not") from None
        return cls(data, value, _kind_of(value))

    @cached_property
    def problems(self) -> list[kingdom.Problem]:
        """Of a KINGDOM record by itself. Its bytes have rules too."""
        try:
            kingdom.parse(self.data)
        except InputError as error:
            return [kingdom.Problem("", str(error)), *kingdom.check(self.value)]
        return kingdom.check(self.value)

    @property
    def measure(self) -> dict[str, Any]:
        return {"bytes": len(self.data), "sha256": f"sha256:{hashlib.sha256(self.data).hexdigest()}"}

    def is_receipt_of(self, record: "Document") -> bool:
        """Of two that stand under one name, where there is one release and one profile."""
        return self.kind == "receipt" and (
            self.value.get("source") == record.measure
            or self.value.get("content_digest") == kingdom.digest(record.value)
            or self.object_kind == record.kind
        )

    @property
    def object_kind(self) -> str | None:
        """Of a receipt for a release or a profile."""
        return _ONE_IN_A_SET.get(str(self.value.get("object_kind")))


def _kind_of(value: Any) -> str:
    if not isinstance(value, dict):
        raise InputError("it is not a JSON object, so it is no document that can be imported")
    if kind := kingdom.kind_of(value):
        predicate = value.get("predicate_type")
        return str(predicate) if kind == "attestation" and predicate in ATTESTATIONS else kind
    if companion := _COMPANIONS.get(str(value.get("schema"))):
        return companion
    if str(value.get("$id")).endswith(_SCHEMA_ID):
        return "schema"
    if workflow.is_packet(value):
        return "packet"
    if qualification.is_qualification(value):
        return "qualification"
    stated = value.get("schema_version", value.get("schema"))
    raise InputError(
        ("it names no schema" if stated is None else f"its schema is {json_values.brief(stated)}")
        + f", and `import` takes KINGDOM v1 records, {workflow.SCHEMA} packets and qualifications of schema 2; "
        + "`evidence collect` reads a result, and `evidence put` stores any file"
    )


@dataclass(frozen=True)
class Examination:
    discrepancies: list[Discrepancy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be checked."""


def examine(document: Document, source: bytes | None, beside: Sequence[Document]) -> Examination:
    """`source` is the record that a receipt is for, and `beside` are the other records under the same name."""
    if document.kind == "packet":
        return Examination(workflow.check(document.value))
    if document.kind == "qualification":
        found = qualification.check(document.value)
        return Examination(found, [] if found else list(qualification.unchecked(document.value)))
    if not kingdom.kind_of(document.value):
        return Examination(notes=["it is no record, so nothing that it lists or says is checked"])
    if document.problems:
        return Examination(_discrepancies(document.problems))
    if document.kind == "receipt":
        if source is None:
            return Examination(notes=["unchecked: the record that it is for is neither imported nor beside it"])
        return Examination(_discrepancies(kingdom.check_receipt(document.value, source)))
    receipts = [
        kingdom.Problem("", f"the receipt under this name differs at {problem}")
        for receipt in beside
        if receipt.is_receipt_of(document) and not receipt.problems
        for problem in kingdom.check_receipt(receipt.value, document.data)
    ]
    valid = {each.kind: each.value for each in (*beside, document) if each.kind != "receipt" and not each.problems}
    notes = ["its signature is not verified"] if document.kind == "signature" else []
    if document.kind == "correction":
        return Examination(_discrepancies(receipts), ["it is not checked against the two releases that it names"])
    if absent := [kind for kind in _ONE_IN_A_SET.values() if kind not in valid]:
        notes.append(f"not checked as a set: no valid {' or '.join(absent)} is imported under this name")
        return Examination(_discrepancies(receipts), notes)
    return Examination(_discrepancies([*_set_problems(document.kind, valid), *receipts]), notes)


def _set_problems(kind: str, records: dict[str, dict[str, Any]]) -> Iterator[kingdom.Problem]:
    """An attestation answers for itself. A release or a profile is what the others name, so it is told of theirs."""
    attestations = [each for each in ATTESTATIONS if each in records and each != "correction"]
    places = {"release": "/release", "profile": "/profile"}
    places |= {each: f"/attestations/{at}" for at, each in enumerate(attestations)}
    problems = kingdom.check_set(records["release"], records["profile"], [records[each] for each in attestations])
    for pointer, message in problems:
        owner = next(each for each, place in places.items() if f"{pointer}/".startswith(f"{place}/"))
        within = pointer.removeprefix(places[owner])
        if owner == kind:
            yield kingdom.Problem(within, message)
        elif kind not in attestations:
            yield kingdom.Problem("", f"the {owner} under this name differs at {within}: {message}")


def _discrepancies(problems: Iterable[kingdom.Problem]) -> list[Discrepancy]:
    return [Discrepancy(pointer=pointer, message=message) for pointer, message in problems]


def stored_bytes(folder: LedgerFolder, file: File) -> bytes:
    with folder.open_object(file.object) as stream:
        return stream.read()


def kind_with(document: Document, source: bytes | None) -> str:
    """A set has several attestations, and only its source tells which of them a receipt is for."""
    if document.kind != "receipt":
        return document.kind
    if document.value.get("object_kind") != "attestation":
        return f"{document.object_kind}-receipt" if document.object_kind else "receipt"
    with suppress(InputError):
        if source and (kind := Document.of(source).kind) in ATTESTATIONS:
            return f"{kind}-receipt"
    return "attestation-receipt"


DISCREPANCIES_KEPT = 100


def recordable(discrepancy: Discrepancy) -> Discrepancy:
    return Discrepancy(pointer=mask_text(discrepancy.pointer)[:500], message=mask_text(discrepancy.message)[:500])
