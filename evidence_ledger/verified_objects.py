"""The stored files that a report quotes and plots, read with the collectors' parsers."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import BinaryIO

from pydantic import JsonValue

from collectors.parsers.excerpts import read_document, read_lines, read_messages
from collectors.parsers.excerpts.exhibits import exhibit
from collectors.parsers.excerpts.workings import workings
from collectors.parsers.formats import layout_of
from collectors.parsers.telemetry.series import Series, read_series, span_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.runs import FactsObserved
from ledger.events.excerpts import Layout, StoredLine
from ledger.events.exhibits import Exhibit, Question
from ledger.plan.sources import Scope, Source


@dataclass(frozen=True)
class VerifiedObjects:
    """The collectors' readers, over a ledger whose objects have just been checked."""

    folder: LedgerFolder

    def layout(self, format: str) -> Layout | None:
        return layout_of(format)

    def lines(self, ref: ObjectRef, numbers: Set[int], is_log: bool) -> Mapping[int, StoredLine]:
        with self._open(ref) as stream:
            return read_messages(stream, numbers) if is_log else read_lines(stream, numbers)

    def document(self, ref: ObjectRef) -> JsonValue:
        with self._open(ref) as stream:
            return read_document(stream)

    def exhibit(self, question: Question) -> Exhibit | None:
        with self._open(question.reading.file.object) as stream:
            return exhibit(stream, question)

    def workings(self, reading: FactsObserved) -> Mapping[str, Exhibit]:
        with self._open(reading.file.object) as stream:
            return workings(stream, reading)

    def series(self, ref: ObjectRef, source: Source, names: Sequence[str]) -> Mapping[str, Series]:
        with self._open(ref) as stream:
            return read_series(stream, source, names)

    def span(self, scope: Scope) -> tuple[float, float]:
        return span_of(scope)

    def _open(self, ref: ObjectRef) -> BinaryIO:
        try:
            return self.folder.objects.path(ref.blake3).open("rb")
        except FileNotFoundError:
            raise InputError(f"{ref} is absent") from None
