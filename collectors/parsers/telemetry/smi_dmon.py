"""The rows of `nvidia-smi dmon`, with whichever columns `-s` and `-o` chose."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, ClassVar

from collectors.parsers.telemetry.rows import Reader, Row, printed_lines
from ledger.errors import InputError

# The column after `gpu` is the first of some group. In `nvidia-smi pmon` it is `pid`.
SIGN = re.compile(r"#\s?(?P<header>(?:(?:Date|Time)[\s,]++){0,2}gpu[\s,]++(?:pwr|sm|mclk|pviol|fb|sbecc|rxpci)\b.*)")

# `mem` is not among them: it is the share of the time in which memory was read or written. `fb` is in MiB, called MB.
_FIELDS = {
    "gpu": "index",
    "pwr": "power.draw",
    "gtemp": "temperature.gpu",
    "temp": "temperature.gpu",
    "sm": "utilization.gpu",
    "fb": "memory.used",
}
_CELL = re.compile(r"[^\s,]++")
_ROW = re.compile(r"\s*+[0-9][0-9:]*+(?:[\s,]++(?:[0-9][0-9:.]*+|-)(?![^\s,])|\Z)")
_NUMBER = re.compile(r"[0-9]++(?:\.[0-9]++)?")
_DAY = re.compile(r"([0-9]{4})([0-9]{2})([0-9]{2})")


class Dmon(Reader):
    title = "nvidia-smi dmon"
    how_to_time = "run dmon with -o DT"
    names: ClassVar = {
        "memory.used": "fb column, which -s m adds; mem is a share of bandwidth",
        "utilization.gpu": "sm column, which -s u adds",
        "power.draw": "pwr column, which -s p adds",
        "temperature.gpu": "gtemp column, which -s p adds",
    }

    def rows(self, stream: BinaryIO) -> Iterator[Row]:
        header: Sequence[str] = ()
        unnamed: dict[int, int] = {}
        for number, line, ended in printed_lines(stream):
            if found := SIGN.search(line):
                header = _CELL.findall(found["header"])
                if first := unnamed.get(len(header)):
                    raise InputError(
                        f"line {number}: this first header comes after the row on line {first}; move it up"
                    )
                if _ROW.match(line[: found.start()]):  # a sampler that was killed in mid-row, and started again
                    self.cut_off.append(number)
            elif not _ROW.match(line):
                if header and not line.lstrip().startswith("#"):
                    self.passed_over.append(number)
            elif not header:
                unnamed.setdefault(len(_CELL.findall(line)), number)
            elif len(cells := _CELL.findall(line)) < len(header) and not ended:
                self.cut_off.append(number)
            else:
                yield self._row(number, header, cells, ended=ended)

    def _row(self, number: int, header: Sequence[str], cells: Sequence[str], *, ended: bool) -> Row:
        written = dict(zip(header, cells, strict=False))
        day = _DAY.fullmatch(written.get("Date", ""))
        time = {"timestamp": f"{'-'.join(day.groups())} {written.get('Time')}"} if day else {}
        if len(cells) != len(header):
            damage = f"the row has {len(cells)} cells for {len(header)} columns; correct it or remove it"
            return Row(number, time, damage=damage)
        if not ended and header[-1] in _FIELDS:
            written[header[-1]] = self.unended(number)
        named = {
            _FIELDS[name]: cell if _NUMBER.fullmatch(cell) else "" for name, cell in written.items() if name in _FIELDS
        }
        return Row(number, named | time)
