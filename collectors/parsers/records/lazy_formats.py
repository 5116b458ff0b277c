"""The formats whose readers are loaded only where there is such a record, so an auditor has less to trust."""

from typing import BinaryIO

from collectors.parsers.base import Format, ParseResult
from ledger.plan.sources import Source


def _probe(stream: BinaryIO, source: Source) -> list[ParseResult]:
    from collectors.parsers.records import probe_record

    return probe_record.parse(stream, source)


def _load(stream: BinaryIO, source: Source) -> list[ParseResult]:
    from collectors.parsers.records import load_record

    return [load_record.parse(stream)]


def _drift(stream: BinaryIO, source: Source) -> list[ParseResult]:
    from collectors.parsers.records import drift_record

    return [drift_record.parse(stream)]


FORMATS = [
    Format("probe", 2, _probe, recognises=lambda head: False, layout="json-lines"),
    Format("load", 1, _load, recognises=lambda head: False, layout="json-lines"),
    Format("drift", 1, _drift, recognises=lambda head: False, layout="json-lines"),
]
