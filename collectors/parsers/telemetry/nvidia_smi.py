"""The format of all that nvidia-smi writes: the CSV of `--query-gpu`, the plain table, and `dmon`."""

from dataclasses import replace
from typing import BinaryIO

from collectors.parsers.telemetry import forms, smi_dmon, smi_plain
from collectors.parsers.telemetry.rows import Reader
from collectors.parsers.telemetry.smi_table import find_header, is_bare_row
from collectors.parsers.telemetry.tallies import gpu_format
from ledger.errors import InputError
from ledger.plan.sources import Source


def recognises(head: str) -> bool:
    return _begins_as_csv(head) or bool(smi_plain.SIGN.search(head) or smi_dmon.SIGN.search(head))


def _begins_as_csv(head: str) -> bool:
    """A file without a header is recognised too, so that its reader is told to name the columns."""
    lines = [line for line in head.splitlines()[:200] if line.strip()][:30]
    if not lines or lines[0].lstrip().startswith(("{", "[")):
        return False
    return any(map(find_header, lines)) or is_bare_row(lines[0])


def _reader_for(stream: BinaryIO, source: Source) -> Reader:
    reader = forms.reader_for(stream, source)
    if reader.format != source.format:
        raise InputError("nvidia-smi did not write it")
    return reader


_ANY = gpu_format("nvidia-smi", 2, _reader_for, recognises)
FORMAT = replace(_ANY, layout="table", options=_ANY.options | {"columns", "decimal"})
