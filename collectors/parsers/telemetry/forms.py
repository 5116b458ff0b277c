"""Which of its forms a GPU file has. A plan need not say, so its candidates may each bring another."""

import re
from typing import BinaryIO

from collectors.parsers.telemetry import dcgm, rocm_smi, smi_dmon, smi_plain
from collectors.parsers.telemetry.rows import Reader, printed_lines
from collectors.parsers.telemetry.smi_table import Table, find_header, is_bare_row
from ledger.errors import InputError
from ledger.plan.sources import Source

_SIGNS: dict[type[Reader], re.Pattern[str]] = {
    smi_plain.PlainTable: smi_plain.SIGN,
    smi_dmon.Dmon: smi_dmon.SIGN,
    dcgm.Scrapes: dcgm.SIGN,
    rocm_smi.RocmSmi: rocm_smi.SIGN,
}
_NAMED = {"dcgm": dcgm.Scrapes, "rocm-smi": rocm_smi.RocmSmi}


def reader_for(stream: BinaryIO, source: Source) -> Reader:
    """The format `nvidia-smi` is every plan's default, so it stands for any form. Leaves the stream at its start.

    A file with any of nvidia-smi's CSV in it is read as that. Of two other forms neither is chosen, for the other
    might hold the peak.
    """
    if source.format in _NAMED:
        return _NAMED[source.format]()
    stream.seek(0)
    found = {} if source.columns else _forms_in(stream)
    stream.seek(0)
    if len(found) > 1:
        first, second, *_ = (f"{form.title} on line {number}" for form, number in found.items())
        raise InputError(f"it has both {first} and {second}; give the one that covers the run a file of its own")
    return next(iter(found))() if found else Table(source.columns)


def _forms_in(stream: BinaryIO) -> dict[type[Reader], int]:
    found: dict[type[Reader], int] = {}
    for number, line, _ in printed_lines(stream):
        if find_header(line.strip()) or is_bare_row(line):
            return {}
        for form, sign in _SIGNS.items():
            if form not in found and sign.search(line):
                found[form] = number
    return found
