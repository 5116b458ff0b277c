"""The rows of `nvidia-smi dmon`, with whichever columns `-s` and `-o` chose."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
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
_ANY_CELL = re.compile(r"[0-9][0-9:.]*+|-")
_LONGEST_PREFIX = 200
_DAY_AND_TIME = re.compile(r"[0-9]{8}[\s,]++[0-9]{2}:[0-9]{2}:[0-9]{2}")


class Dmon(Reader):
    title = "nvidia-smi dmon"
    how_to_time = "run dmon with -o DT"
    names: ClassVar = {
        "memory.used": "fb column, which -s m adds; mem is a share of bandwidth",
        "utilization.gpu": "sm column, which -s u adds",
        "power.draw": "pwr column, which -s p adds",
        "temperature.gpu": "gtemp column, which -s p adds",
    }

    def __init__(self) -> None:
        super().__init__()
        self._header: Sequence[str] = ()
        self._prefix = self._like_a_row = re.compile("")
        self._unnamed: dict[int, int] = {}
        """For each width, the first line before any header that ends like a row."""

    def rows(self, stream: BinaryIO) -> Iterator[Row]:
        for number, printed, ended in printed_lines(stream):
            line = printed[prefix.end() :] if (prefix := self._prefix.match(printed)) else printed
            if found := SIGN.search(line):
                self._read_header(number, found, printed[: len(printed) - len(line) + found.start()])
            elif not self._header:
                cells = _CELL.findall(line)
                self._unnamed.setdefault(len(list(takewhile(_ANY_CELL.fullmatch, reversed(cells)))), number)
            elif cells := self._cells(line):
                if len(cells) < len(self._header) and not ended:
                    self._cut(number, cells)
                else:
                    yield self._row(number, cells, ended=ended)
            elif self._like_a_row.search(line):
                self.stray(number, self._named([""] * len(self._header)))
            elif not line.lstrip().startswith("#"):
                self.passed_over.append(number)

    def _read_header(self, number: int, found: re.Match[str], before: str) -> None:
        """What stands before it is a launcher's prefix, or a row of a sampler that was killed and started again."""
        own = found.string[: found.start()]
        if self._header and (cells := self._cells(own)):
            self._cut(number, cells)
        elif self._header and self._like_a_row.search(own):
            self.stray(number, self._named([""] * len(self._header)))
        elif len(before) <= _LONGEST_PREFIX and not _ROW.match(before):
            words = (re.sub(r"[0-9]+", "[0-9]++", re.escape(word)) for word in before.split())
            self._prefix = re.compile("".join(rf"\s*+{word}" for word in words))
        self._header = _CELL.findall(found["header"])
        if first := self._unnamed.get(len(self._header)):
            raise InputError(f"line {number}: this first header comes after the row on line {first}; move it up")
        gap, figures = r"[\s,]++" if "," in found["header"] else r"\s++", min(len(self._header) - 1, 2)
        numbers = rf"(?<![^\s|\]])[0-9]{{1,4}}(?:{gap}(?:{_NUMBER.pattern}|-(?![^\s,]))){{{figures}}}(?![^\s,])"
        self._like_a_row = re.compile(f"{_DAY_AND_TIME.pattern}|{numbers}")

    def _cells(self, line: str) -> list[str]:
        """Behind other text, only its date shows where a row begins."""
        if _ROW.match(line):
            return _CELL.findall(line)
        dated = self._header[0] == "Date" and _DAY_AND_TIME.search(line)
        cells = _CELL.findall(line, dated.start()) if dated else []
        return cells if len(cells) == len(self._header) and all(map(_ANY_CELL.fullmatch, cells)) else []

    def _cut(self, number: int, cells: Sequence[str]) -> None:
        self.cut_off.append(number)
        self.stray(number, self._named([*cells[:-1], ""]))

    def _row(self, number: int, cells: list[str], *, ended: bool) -> Row:
        if len(cells) != len(self._header):
            damage = f"the row has {len(cells)} cells for {len(self._header)} columns; correct it or remove it"
            time = {field: cell for field, cell in self._named(cells).items() if field == "timestamp"}
            return Row(number, time, damage=damage)
        if not ended and self._header[-1] in _FIELDS:
            cells[-1] = self.unended(number)
        return Row(number, self._named(cells))

    def _named(self, cells: Sequence[str]) -> dict[str, str]:
        written = dict(zip(self._header, cells, strict=False))
        named = {
            _FIELDS[name]: cell if _NUMBER.fullmatch(cell) else "" for name, cell in written.items() if name in _FIELDS
        }
        day = _DAY.fullmatch(written.get("Date", ""))
        return named | {"timestamp": f"{'-'.join(day.groups())} {written.get('Time')}"} if day else named
