"""Committing events of users' own kinds from JSON Lines."""

from typing import BinaryIO

from collectors.ingest import appending
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output


class AppendOutput(Output):
    """`evidence append --json`. `events` is a count."""

    events: int


def append(ledger: Handle, stream: BinaryIO, name: str) -> AppendOutput:
    """`name` is what an error calls the stream."""
    return AppendOutput(events=appending.append(ledger.writer, stream, name))
