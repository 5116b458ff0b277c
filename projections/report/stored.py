"""What the report needs of stored objects. The caller does the reading."""

from collections.abc import Mapping, Sequence, Set
from typing import Protocol

from pydantic import JsonValue

from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.runs import FactsObserved
from ledger.events.excerpts import Layout, StoredLine
from ledger.events.exhibits import Exhibit, Question
from ledger.plan.sources import Scope, Source

Points = tuple[Sequence[float], Sequence[float]]
"""Times in seconds, NaN where there is none, and values."""


class Stored(Protocol):
    """Each method raises InputError for bytes that cannot be read in that way."""

    def layout(self, format: str) -> Layout | None:
        """None for a format that this release does not know."""

    def lines(self, ref: ObjectRef, numbers: Set[int], is_log: bool) -> Mapping[int, StoredLine]:
        """A line that only continues a client's text is given empty. One past the file's end is left out."""

    def document(self, ref: ObjectRef) -> JsonValue: ...

    def exhibit(self, question: Question) -> Exhibit | None: ...

    def workings(self, reading: FactsObserved) -> Mapping[str, Exhibit]:
        """By fact, for those that are worked out from several records."""

    def series(self, ref: ObjectRef, source: Source, names: Sequence[str]) -> Mapping[str, Points]: ...

    def span(self, scope: Scope) -> tuple[float, float]:
        """A scope's window, on the clock of a series."""
