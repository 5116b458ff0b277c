"""The types and rules that every kind of record shares."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, field_validator

from ledger.model import Model
from ledger.schemas.kingdom.problem import Problem
from ledger.schemas.kingdom.words import is_pinned

SHORT_TEXT, TEXT, MOST_TEXTS, MOST_ITEMS = 200, 1000, 32, 64


def _no_repeats(items: list[Hashable]) -> list[Hashable]:
    if len(set(items)) < len(items):
        raise ValueError("an item is repeated")
    return items


def _real_time(text: str) -> str:
    datetime.fromisoformat(text)
    return text


def between(least: int, most: int) -> Any:
    return Field(min_length=least, max_length=most)


Distinct = AfterValidator(_no_repeats)
Short = Annotated[str, between(1, SHORT_TEXT)]
Text = Annotated[str, between(1, TEXT)]
Identifier = Annotated[str, Field(max_length=80, pattern=r"^[a-z0-9][a-z0-9._-]*$")]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
Locator = Annotated[str, Field(max_length=500, pattern=r"^(https://|urn:)\S+$")]
# One width and one zone, so that the order of the strings is the order of the times.
Timestamp = Annotated[
    str, Field(pattern=r"^[0-9]{4}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}Z$"), AfterValidator(_real_time)
]
Texts = Annotated[list[Text], between(0, MOST_TEXTS), Distinct]
Refs = Annotated[list[Identifier], between(1, MOST_TEXTS), Distinct]
Mutability = Literal["immutable", "mutable", "unknown"]


class Part(Model):
    @field_validator("*", mode="before")
    @classmethod
    def _not_null(cls, value: Any) -> Any:
        if value is None:
            raise ValueError("null is not a value of this format")
        return value


class Descriptor(Part):
    media_type: Short
    digest: Digest
    size: NonNegativeInt


class Evidence(Part):
    id: Identifier
    title: Short
    kind: Literal[
        "model-card",
        "system-card",
        "technical-report",
        "release-note",
        "repository",
        "license",
        "runtime-documentation",
        "evaluation-output",
        "signature-bundle",
        "fixture",
        "other",
    ]
    locator: Locator
    revision: Short
    retrieved_at: Timestamp
    mutability: Mutability
    assertor: Short
    content: Descriptor | None = None


class Record(Part):
    SCHEMA: ClassVar[str]
    KIND: ClassVar[str]
    NON_CLAIMS: ClassVar[tuple[str, ...]]

    schema_id: str = Field(alias="schema")
    kind: str
    non_claims: list[str]

    @classmethod
    def fixed(cls) -> dict[str, Any]:
        """The keys whose values the format dictates."""
        return {"schema": cls.SCHEMA, "kind": cls.KIND, "non_claims": list(cls.NON_CLAIMS)}

    def problems(self) -> Iterable[Problem]:
        """The broken rules that relate one field to another."""
        raise NotImplementedError


class Evidenced(Record):
    evidence: Annotated[list[Evidence], between(1, MOST_ITEMS)]

    def evidence_problems(self) -> Iterator[Problem]:
        yield from distinct("/evidence", self.evidence, "id")
        for at, item in enumerate(self.evidence):
            if item.mutability == "immutable":
                yield from pinned(f"/evidence/{at}/revision", item.revision)

    def backed(self, pointer: str, descriptor: Descriptor, refs: list[str]) -> Iterator[Problem]:
        if not any(item.id in refs and item.content == descriptor for item in self.evidence):
            yield Problem(pointer, "is not the content of the evidence that it refers to")


def distinct(pointer: str, items: Iterable[Part], key: str) -> Iterator[Problem]:
    seen = set()
    for at, item in enumerate(items):
        if (value := getattr(item, key)) in seen:
            yield Problem(f"{pointer}/{at}/{key}", f"'{value}' is repeated")
        seen.add(value)


def pinned(pointer: str, text: str | None, unless: Callable[[str], bool] = lambda _: False) -> Iterator[Problem]:
    if text is not None and not is_pinned(text) and not unless(text):
        yield Problem(pointer, f"'{text}' is not pinned: it names no one fixed thing")
