"""Which of its forms a GPU file has. A plan need not say, so its candidates may each bring another."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from collectors import text
from collectors.parsers.telemetry import dcgm, rocm_smi, smi_dmon, smi_plain
from collectors.parsers.telemetry.rows import Reader, Row, printed_lines
from collectors.parsers.telemetry.smi_fields import COUNTERS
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


class Csv(Table):
    """CSV, which other forms may stand beside. They give no samples, but void the extremes that they go beyond."""

    def __init__(self, declared: Sequence[str]) -> None:
        super().__init__(declared)
        self._beside: set[type[Reader]] = set()

    def see_other(self, line: str) -> None:
        line = text.ESCAPE.sub("", line)
        self._beside.update(form for form, sign in _SIGNS.items() if sign.search(line))

    def strays(self, stream: BinaryIO) -> Iterator[Row]:
        for form in filter(self._beside.__contains__, _SIGNS):
            stream.seek(0)
            yield from _beside_csv(form(), stream)


def _beside_csv(reader: Reader, stream: BinaryIO) -> Iterator[Row]:
    why = f"of {reader.title} may go beyond the CSV; give the form that covers the run a file of its own"
    anything, number = dict.fromkeys(COUNTERS, ""), 1
    try:
        for row in reader.rows(stream):
            number, lines = row.line, row.lines or {}
            is_cut = {field for field in row.cells if lines.get(field, number) == reader.unended_at}
            shown = {field: cell for field, cell in row.cells.items() if cell not in ("", "N/A") or field in is_cut}
            yield row._replace(cells=shown | anything if row.damage else shown, damage=why)
    except InputError as error:
        yield Row(number, anything, damage=f"or a later one {why} ({error})")
    yield from reader.strays(stream)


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
    return next(iter(found))() if found else Csv(source.columns)


def _forms_in(stream: BinaryIO) -> dict[type[Reader], int]:
    found: dict[type[Reader], int] = {}
    for number, line, _ in printed_lines(stream):
        if find_header(line.strip()) or is_bare_row(line):
            return {}
        for form, sign in _SIGNS.items():
            if form not in found and sign.search(line):
                found[form] = number
    return found
