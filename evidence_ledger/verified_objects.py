"""The stored files that a report quotes and plots, read with the collectors' parsers."""

import json
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

from pydantic import JsonValue

from collectors import text
from collectors.parsers.logs.lines import Record, messages, records
from collectors.parsers.logs.prompts import without_prompts
from collectors.parsers.telemetry.series import Series, read_series, span_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.plan.sources import Scope, Source
from projections.report.stored import StoredLine


@dataclass(frozen=True)
class VerifiedObjects:
    """The collectors' readers, over a ledger whose objects have just been checked."""

    folder: LedgerFolder

    def lines(self, ref: ObjectRef, numbers: Set[int], is_log: bool) -> Mapping[int, StoredLine]:
        with self._open(ref) as stream:
            if is_log:
                return _messages(text.lines(stream), numbers)
            return {
                n: StoredLine(line.rstrip()) for n, line in islice(text.lines(stream), max(numbers)) if n in numbers
            }

    def document(self, ref: ObjectRef) -> JsonValue:
        with self._open(ref) as stream:
            try:
                document: JsonValue = json.loads("".join(text.decode(stream)))
            except (ValueError, RecursionError):
                raise InputError(f"{ref} is not JSON") from None
        return document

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


def _messages(lines: Iterable[Record], numbers: Set[int]) -> dict[int, StoredLine]:
    found, last = {}, max(numbers)
    number = 0
    for number, line in without_prompts(records(lines)):
        if number > last:
            break
        if number in numbers and (parts := list(messages(number, line, ""))):
            found[number] = StoredLine(parts[-1].message, parts[-1].process, parts[-1].level, parts[-1].time)
    return {each: found.get(each, StoredLine("")) for each in numbers if each <= number}
