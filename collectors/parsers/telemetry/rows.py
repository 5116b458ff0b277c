"""What the reader of one form of GPU file is, and what it gives: rows, in the fields and units of nvidia-smi's CSV."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, ClassVar, NamedTuple

from collectors import text
from collectors.parsers.telemetry.clock import Clock
from collectors.parsers.telemetry.smi_fields import label
from ledger.errors import InputError
from ledger.wording import first_few, plural

ROW_CHARACTERS = 65_536
_FULL_SCREEN = "\x1b[?1049h"


class Row(NamedTuple):
    """One device at one moment."""

    line: int
    cells: dict[str, str]
    """By field. One that cannot be read, or that is in another unit, is blank."""
    open_field: str | None = None
    """The last field, where neither a line end nor a unit shows that it is whole."""
    damage: str | None = None
    """Why the cells cannot be matched with the columns. Only a timestamp that leads the row is then given."""
    lines: Mapping[str, int] | None = None
    """By field, where the cells lie on several lines."""


class Rows(NamedTuple):
    """Many whole rows with the same fields, a column at a time."""

    lines: Sequence[int]
    cells: dict[str, list[str]]
    """As in a row, but with the spaces around them."""

    def each(self) -> Iterator[Row]:
        for at, line in enumerate(self.lines):
            yield Row(line, {field: column[at].strip() for field, column in self.cells.items()})


class Reader(ABC):
    """Reads one file, once. Choosing among its rows and adding them up is the same for every form."""

    format: ClassVar[str] = "nvidia-smi"
    title: ClassVar[str]
    names: ClassVar[Mapping[str, str]] = {}
    """For each counter that it can give, what its tool calls it."""
    how_to_time: ClassVar[str | None] = None
    """How to get a time into each row. With this, rows that lack one are not counted as samples."""
    decimal: ClassVar[str | None] = "."

    def __init__(self) -> None:
        self.passed_over: list[int] = []
        self.cut_off: list[int] = []
        self.clock = Clock()
        self.unended_at: int | None = None
        self._strays: list[Row] = []
        self._remarks: dict[str, None] = {}

    @abstractmethod
    def rows(self, stream: BinaryIO) -> Iterator[Row]:
        """Raises InputError."""

    def parts(self, stream: BinaryIO) -> Iterator[Row | Rows]:
        """In place of `rows`: the same, but many at once where the form allows it."""
        return self.rows(stream)

    def strays(self, stream: BinaryIO) -> Iterator[Row]:
        """After `rows`, what is no sample and may hold a reading. Its `damage` says why, to follow "line 5"."""
        yield from self._strays

    def stray(self, number: int, cells: dict[str, str]) -> None:
        """For a part of a row. A blank cell is a figure that it may have held."""
        self._strays.append(Row(number, cells, damage="is no whole row, and may have held it; correct it or remove it"))

    @staticmethod
    def label(field: str, cell: str) -> str | None:
        return label(field, cell)

    def why_no(self, field: str) -> str:
        if field in self.names:
            return f"the file has no {self.names[field]}"
        return f"{self.title} does not show it" + (", and it is never derived" if field == "memory.free" else "")

    def remark(self, note: str) -> None:
        self._remarks[note] = None

    def notes(self) -> list[str]:
        skipped = {"cut off": self.cut_off, "not a row of the table": self.passed_over}
        notes = [
            f"passed over as {why}: {plural('line', len(at))} {first_few(at, 5)}" for why, at in skipped.items() if at
        ]
        return [*notes, *self._remarks]

    def unended(self, number: int) -> str:
        """The cell for a number that ends the file. Any of its digits may be lost, so it is neither least nor most."""
        self.unended_at = number
        self.remark(f"line {number} has no line end, so its last number may be cut off; if it is whole, add one")
        return ""


def printed_lines(stream: BinaryIO) -> Iterator[tuple[int, str, bool]]:
    """Each line that is not blank, without a terminal's codes, and whether something ends it.

    Of a very long line it is the end, where a row would stand.
    """
    for number, line in text.lines(stream):
        if line.startswith(_FULL_SCREEN) and "Every " in line:
            raise InputError("`watch` saves only what changes on its screen; use watch 'COMMAND >> FILE', or a loop")
        pieces = text.ESCAPE.sub("", line).replace("\xa0", " ").split("\r")
        for count, piece in enumerate(pieces, 1):
            if words := piece.rstrip().strip("\ufeff\0\x1a"):
                yield number, words[-ROW_CHARACTERS:], count < len(pieces) or piece.endswith("\n")


def cut_short(number: int) -> InputError:
    return InputError(f"line {number} is cut off within the only snapshot, so GPUs may be missing; save it again")
