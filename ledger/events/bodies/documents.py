"""A document made elsewhere: its bytes, and each of its values as a declared fact."""

from collections.abc import Sequence

from pydantic import JsonValue, NonNegativeInt, PositiveInt

from ledger.events.bodies.base import Body, File, ObjectRef
from ledger.events.facts import Citation, Fact
from ledger.model import Digest, Model, Name
from ledger.wording import short

DOCUMENTS = "documents"
"""The topic of every `document.imported`."""

ATTESTATIONS = ("evaluation", "signature", "build-provenance", "correction", "deprecation", "attestation")
"""By their predicate. The last is for one whose predicate is unknown."""
RECORDS = ("release", "profile", *ATTESTATIONS)
RECEIPTS = (*(f"{record}-receipt" for record in RECORDS), "receipt")
DOCUMENT_KINDS = ("packet", "qualification", *RECORDS, *RECEIPTS, "launch-index", "verifier-policy", "schema")


class Discrepancy(Model):
    """Where a document contradicts itself or its format."""

    pointer: str
    message: str

    def __str__(self) -> str:
        return f"{self.pointer}: {self.message}" if self.pointer else self.message


class DocumentImported(Body):
    """Its values follow, in `parts` events."""

    kind = "document.imported"

    name: Name
    document: Name
    """What it is, which is also the stem of its projected file."""
    file: File
    fingerprint: Digest
    parts: PositiveInt
    rules: PositiveInt
    """The version of the checks that gave the discrepancies."""
    discrepancies: list[Discrepancy] = []
    source: File | None = None
    """Of a receipt, the record that it was checked against."""
    beside: list[File] = []
    """The records under the same name that it was checked with, as a set."""

    @property
    def path(self) -> str:
        return f"{self.name}/{self.document}.json"

    @property
    def files(self) -> list[File]:
        return [self.file, *filter(None, [self.source]), *self.beside]

    def objects(self) -> Sequence[ObjectRef]:
        return [file.object for file in self.files]

    def topics(self) -> Sequence[str]:
        return (DOCUMENTS,)

    def summary(self) -> str:
        return f"{self.path} from {self.file}"


class Declared(Model):
    """What a document has at a pointer. An array or object is given empty, and its members follow in their order."""

    pointer: str
    value: JsonValue

    def as_fact(self, document: str) -> Fact:
        return Fact(name=f"{document}#{self.pointer}", value=self.value, citations=[Citation(pointer=self.pointer)])


class FactsDeclared(Body):
    kind = "facts.declared"

    document: Digest
    part: NonNegativeInt
    facts: list[Declared]

    def summary(self) -> str:
        return f"document {short(self.document)}, part {self.part + 1}: {len(self.facts)}"
