"""The rows of an nvidia-smi CSV file, apart from the headers, titles, comments and fragments around them."""

import csv
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import chain, compress, pairwise, starmap
from typing import BinaryIO, ClassVar

from collectors import text
from collectors.parsers.telemetry.rows import ROW_CHARACTERS, Reader, Row, Rows
from collectors.parsers.telemetry.smi_blocks import DELIMITERS, Block
from collectors.parsers.telemetry.smi_fields import COUNTERS, DIGITS_AS_ZERO, Column, columns_of, heading
from ledger.errors import InputError

NAME_THE_COLUMNS = "name the fields in order with columns = [...] in the plan's [sources.gpu] (--columns for parse)"

_MEASURED = re.compile(r"-?[0-9][0-9\s.,:/'TZ+-]*+(?P<unit>MiB|W|%)?|\[[a-z /]{3,}(?<!MiB)\]|N/A|ERR!", re.IGNORECASE)
_BARE_ROW = re.compile(r"(?:^|[,;\t] ?)[0-9]++ MiB(?:[,;\t]|$)|^[0-9/]{10} [0-9:]{8}\.[0-9]{3}[,;\t]")
_COMMENT = re.compile(r'"?(?:#(?!N/A|[A-Z/0]{3,5}[!?])|//)')  # #N/A and #VALUE! are a spreadsheet's cells
_NEEDS_CLEANING = re.compile("[\r\x1b\ufeff\0\x1a]")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|(sum|average|avg|mean|median|min|max|minimum|maximum):?", re.IGNORECASE)


class _Kind(Enum):
    """What a line is. A row is told by its last cell, which shows whether the next has lost its unit."""

    UNIT = auto()
    BARE_NUMBER = auto()
    WORDS = auto()
    NO_ROW = auto()
    ODD = auto()


class Table(Reader):
    title = "nvidia-smi's CSV"
    names: ClassVar = {field: f"{field} column" for field in COUNTERS}
    decimal = None

    def __init__(self, declared: Sequence[str]) -> None:
        super().__init__()
        self.declared = declared
        self._header: Sequence[str] = ()
        self._header_line = ""
        self._columns: dict[str, Column] = {}
        self._delimiter: str | None = None
        self._previous: Sequence[str] = ()
        self._after_comment = False
        self._unnamed: dict[int, int] = {}
        """For each width, the first line before any header that looks like a row."""

    def rows(self, stream: BinaryIO) -> Iterator[Row]:
        for part in self.parts(stream):
            yield from part.each() if isinstance(part, Rows) else [part]

    def parts(self, stream: BinaryIO) -> Iterator[Row | Rows]:
        self._adopt(self.declared)
        filled = (block for block in starmap(Block, text.blocks(stream)) if block.opening())
        for block, later in pairwise(chain(filled, [Block(0, "")])):
            yield from self._parts(block, later.opening())
        if not self._header:
            raise InputError(
                f"no header names nvidia-smi's fields, such as memory.used; {NAME_THE_COLUMNS}, "
                "or bring only nvidia-smi's table, its dmon, a DCGM scrape or rocm-smi's output"
            )

    def see_other(self, line: str) -> None:
        """Is told of each line that is no row."""

    def _parts(self, block: Block, following: str) -> Iterator[Row | Rows]:
        """Halving leaves only the lines around an odd one to be weighed one by one."""
        if rows := self._plain_rows(block):
            yield rows
        elif halves := block.halves():
            yield from self._parts(halves[0], halves[1].opening() or following)
            yield from self._parts(halves[1], following)
        else:
            yield from self._one_by_one(block, following)

    def _one_by_one(self, block: Block, after_it: str) -> Iterator[Row]:
        for (number, line, ended), (_, following, _) in pairwise(chain(block.records(), [(0, after_it, True)])):
            try:
                if row := self._row(number, line, following, ended=ended):
                    yield row
                else:
                    self.see_other(line)
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None

    def _plain_rows(self, block: Block) -> Rows | None:
        """None unless `_row` would take each line for a whole row, or for the same header again."""
        delimiter, width = self._delimiter, len(self._header)
        if not delimiter or not self._previous or not block.text.endswith("\n") or '"' in block.text:
            return None
        body = (block.text.replace("\r\n", "\n") if "\r" in block.text else block.text)[:-1]
        shapes = body.encode().translate(DIGITS_AS_ZERO).split(b"\n")
        kinds = {}
        for shape in set(shapes):
            kinds[shape] = _kind_of(shape, delimiter, tuple(self._header), self._header_line)
            if kinds[shape] is _Kind.ODD:
                return None
        found = set(kinds.values())
        may_lose_a_unit = _Kind.BARE_NUMBER in found and (_Kind.UNIT in found or _has_unit(self._previous[-1]))
        if may_lose_a_unit or found == {_Kind.NO_ROW}:
            return None
        lines: Sequence[int] = range(block.first_line, block.first_line + len(shapes))
        if _Kind.NO_ROW in found:
            are_rows = [kinds[shape] is not _Kind.NO_ROW for shape in shapes]
            lines, body = list(compress(lines, are_rows)), "\n".join(compress(body.split("\n"), are_rows))
        cells = body.replace("\n", delimiter).split(delimiter)
        self._previous, self._after_comment = _split(body.rpartition("\n")[2], delimiter, width), False
        return Rows(
            lines,
            {
                name: [""] * len(lines) if _is_in_another_unit(name, unit) else cells[position::width]
                for name, (position, unit) in self._columns.items()
            },
        )

    def _row(self, number: int, line: str, following: str, *, ended: bool) -> Row | None:
        comment = _COMMENT.match(line)
        if not (comment and self._header) and (found := find_header(line)):
            self._delimiter, header = found
            if unnamed := self._unnamed.get(len(header)):
                raise InputError(f"this first header comes after the row on line {unnamed}; {NAME_THE_COLUMNS}")
            self._adopt(header)
            self._header_line = line
            return None
        if comment:
            self._after_comment = True
            return None
        delimiter = self._delimiter or self._likely_delimiter(line)
        cells = _split(line, delimiter, len(self._header))
        if not self._header:
            if _is_unnamed_row(cells):
                self._unnamed.setdefault(len(cells), number)
        elif self._previous and self._is_cut(cells, following, ended=ended):
            self.cut_off.append(number)
        elif self._is_aside(cells):
            self.passed_over.append(number)
        elif len(cells) != len(self._header):
            return self._damaged(number, cells)
        else:
            row = self._whole(number, cells, ended=ended and not self._lost_its_unit(cells))
            self._delimiter, self._previous, self._after_comment = delimiter, cells, False
            return row
        return None

    def _adopt(self, header: Sequence[str]) -> None:
        """A file's own header outranks the plan's columns, which then only name what it leaves unknown."""
        if header == self._header:
            return
        self._header, self._columns = header, columns_of(header)
        declared = columns_of(self.declared)
        agree = all(name in declared and declared[name].position == at for name, (at, _) in self._columns.items())
        if agree and len(header) == len(self.declared):
            self._columns = declared | self._columns

    def _likely_delimiter(self, line: str) -> str:
        fitting = (each for each in DELIMITERS if len(_split(line, each, len(self._header))) == len(self._header))
        return next(fitting, None) or next((each for each in DELIMITERS if each in line), ",")

    def _is_cut(self, cells: Sequence[str], following: str, *, ended: bool) -> bool:
        """A sampler that is killed stops in mid-row. Started again, it appends its header to that fragment."""
        width = len(self._header)
        if width > 1 and cells[1 - width :] == self._header[1:]:
            return True
        if len(cells) < width:
            return not ended or ((not following or bool(find_header(following))) and not self._is_aside(cells))
        if ended or len(cells) > width:
            return False
        short_time = self._field_at(width - 1) == "timestamp" and len(cells[-1]) < len(self._previous[-1])
        return not cells[-1] or short_time or self._lost_its_unit(cells)

    def _lost_its_unit(self, cells: Sequence[str]) -> bool:
        """The sign of a cut that remains after an editor has added a line end."""
        had_one = bool(self._previous) and _has_unit(self._previous[-1])
        return had_one and cells[-1][:1].isdigit() and not _has_unit(cells[-1])

    def _is_aside(self, cells: Sequence[str]) -> bool:
        """Prose, a spreadsheet's totals, or another query's output under a comment of its own."""
        filled = [cell for cell in cells if cell]
        if not filled or _SUMMARY.fullmatch(filled[0]):
            return True
        fits = len(cells) == len(self._header)
        if not any(map(_MEASURED.fullmatch, filled)):
            padded_remark = len(cells) > 1 and len(filled) == 1 and filled[0] not in self._previous
            return not fits or padded_remark or not self._previous
        if fits or (self._previous and _shape(cells[0]) == _shape(self._previous[0])):
            return False
        labelled = not _MEASURED.fullmatch(filled[0]) and not any(map(_has_unit, filled))
        return labelled or (self._after_comment and bool(self._previous))

    def _damaged(self, number: int, cells: Sequence[str]) -> Row:
        damage = (
            f"the row has {len(cells)} cells for {len(self._header)} columns; "
            "correct the row or the columns, or leave it out with --since and --until"
        )
        return Row(number, {"timestamp": cells[0]} if self._field_at(0) == "timestamp" else {}, damage=damage)

    def _whole(self, number: int, cells: Sequence[str], *, ended: bool) -> Row:
        named = {
            name: "" if _is_in_another_unit(name, unit) else cells[position]
            for name, (position, unit) in self._columns.items()
        }
        return Row(number, named, None if ended or _has_unit(cells[-1]) else self._field_at(len(cells) - 1))

    def _field_at(self, position: int) -> str | None:
        return next((name for name, column in self._columns.items() if column.position == position), None)


def find_header(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the cells of a header. A pasted command names fields too, and is not one."""
    if line[:1].isdigit() or "--" in line or len(line) > ROW_CHARACTERS:
        return None
    best, found = 0, None
    for delimiter in DELIMITERS:
        cells = _split(line, delimiter, 0)
        names = [name for name, _ in map(heading, cells) if name]
        enough = len(names) > 1 or any(name.startswith(tuple(COUNTERS)) for name in names)
        # Where there is one column, a comma is the delimiter that will not split it wrongly in silence.
        if enough and len(names) >= best and not any(map(_MEASURED.fullmatch, cells)):
            best, found = len(names), (delimiter, cells)
    return found


def is_bare_row(line: str) -> bool:
    """Whether a line is plainly nvidia-smi's though no header says so: a cell in MiB, or its own kind of timestamp."""
    return len(line) <= ROW_CHARACTERS and bool(_BARE_ROW.search(line))


@lru_cache(maxsize=4096)
def _kind_of(shape: bytes, delimiter: str, header: tuple[str, ...], header_line: str) -> _Kind:
    """Of every line that is `shape` with its digits as zeros. A day's rows have a few hundred shapes."""
    line = shape.decode().strip(" ")
    if len(shape) > ROW_CHARACTERS or _NEEDS_CLEANING.search(line) or _COMMENT.match(line):
        return _Kind.ODD
    if not line or (line == header_line and "0" not in line):
        return _Kind.NO_ROW
    cells = _split(line, delimiter, len(header))
    if line.count(delimiter) != len(header) - 1 or not any(map(_MEASURED.fullmatch, cells)) or find_header(line):
        return _Kind.ODD
    names = [name.encode().translate(DIGITS_AS_ZERO).decode() for name in header[1:]]
    if _SUMMARY.fullmatch(next(filter(None, cells))) or (names and cells[1:] == names):
        return _Kind.ODD
    if _has_unit(cells[-1]):
        return _Kind.UNIT
    return _Kind.BARE_NUMBER if cells[-1][:1].isdigit() else _Kind.WORDS


def _is_in_another_unit(field: str, unit: str) -> bool:
    return field in COUNTERS and unit not in ("", COUNTERS[field].unit)


def _split(line: str, delimiter: str, width: int) -> list[str]:
    """Without the empty cells that a spreadsheet adds past `width`."""
    if '"' in line:
        cells = next(csv.reader([line.replace("\r", "")], delimiter=delimiter, skipinitialspace=True))
        # A spreadsheet that expected another delimiter holds, and saves, the whole row as one cell.
        if len(cells) == 1 and width != 1:
            cells = cells[0].split(delimiter)
    else:
        cells = line.split(delimiter)
    cells = [cell.strip() for cell in cells]
    while len(cells) > max(width, 1) and not cells[-1]:
        cells.pop()
    return cells


def _has_unit(cell: str) -> bool:
    measured = _MEASURED.fullmatch(cell)
    return bool(measured and measured["unit"])


def _is_unnamed_row(cells: Sequence[str]) -> bool:
    measured = [cell for cell in cells if _MEASURED.fullmatch(cell)]
    return any(map(_has_unit, measured)) or len(measured) > max(1, len(cells) / 2)


def _shape(cell: str) -> tuple[bool, bool]:
    return bool(_MEASURED.fullmatch(cell)), _has_unit(cell)
