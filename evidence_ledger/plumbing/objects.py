"""Storing files as they are, and getting them back."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from ledger.actions import storing


class PutOutput(Output):
    """`evidence put --json`."""

    objects: list[str]


def put(ledger: Handle, files: Sequence[Path]) -> PutOutput:
    return PutOutput(objects=[str(ref) for ref in storing.put(ledger.writer, files)])


def open_object(ledger: Handle, digest: str) -> BinaryIO:
    """By its digest or a unique prefix, once its bytes have been checked."""
    return storing.stored_path(ledger.folder, ledger.home, digest).open("rb")
