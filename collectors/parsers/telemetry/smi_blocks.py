"""A CSV file's lines, many at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from collectors.parsers.telemetry.rows import ROW_CHARACTERS
from ledger.errors import InputError

DELIMITERS = "\t;|,"

# Not text.ESCAPE: taking out other escapes too would read rows that this version of the parser does not.
_COLOUR = re.compile(r"\x1b\[[0-9;]*+[mK]")
_LINE = re.compile(r".*\n|.+")
_FEWEST_TO_HALVE = 500


class Block(NamedTuple):
    """Whole lines, or what follows the last line end."""

    first_line: int
    text: str

    def records(self) -> Iterator[tuple[int, str, bool]]:
        """Each line that is not blank, and whether something ends it."""
        for number, line in enumerate(_LINE.finditer(self.text), self.first_line):
            pieces = _COLOUR.sub("", line[0]).split("\r")
            for count, piece in enumerate(pieces, 1):
                if len(piece) > ROW_CHARACTERS:
                    raise InputError(
                        f"line {number} is longer than the limit of {ROW_CHARACTERS:,} characters for a row"
                    )
                if piece.strip('\ufeff\0\x1a\n "' + DELIMITERS):
                    yield number, piece.strip("\ufeff\0\x1a\n "), count < len(pieces) or piece.endswith("\n")

    def opening(self) -> str:
        """The first line that is not blank, if there is one."""
        return next((line for _, line, _ in self.records()), "")

    def halves(self) -> tuple["Block", "Block"] | None:
        """The file's opening, with the header that no plain block has, is split off at once."""
        middle = min(len(self.text) // 2, _FEWEST_TO_HALVE) if self.first_line == 1 else len(self.text) // 2
        cut = (self.text.rfind("\n", 0, middle) + 1) or (self.text.find("\n", middle, -1) + 1)
        if len(self.text) < _FEWEST_TO_HALVE or not cut:
            return None
        second = self.first_line + self.text.count("\n", 0, cut)
        return Block(self.first_line, self.text[:cut]), Block(second, self.text[cut:])
