"""A load record's format. Its reader is loaded only where there is one, so an auditor has less to trust."""

from typing import BinaryIO

from collectors.parsers.base import Format, ParseResult
from ledger.plan.sources import Source


def _parse(stream: BinaryIO, source: Source) -> list[ParseResult]:
    from collectors.parsers.records import load_record

    return [load_record.parse(stream)]


FORMAT = Format("load", 1, _parse, recognises=lambda head: False, layout="json-lines")
