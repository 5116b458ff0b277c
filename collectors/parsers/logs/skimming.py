"""A log's records one by one, with a way to leap over the lines that hold no cue."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from collectors.parsers.logs import lines, prompts
from collectors.parsers.logs.cues import Cues
from collectors.parsers.logs.lines import Record
from collectors.text import lines_of

_CHARACTERS_IN_A_PART = 1000


class Stretch(NamedTuple):
    """Lines that were leapt over, still in their JSON."""

    last_number: int
    text: str

    def backwards(self, has_any: Callable[[str], bool]) -> Iterator[Record]:
        """Without the parts in which `has_any` finds nothing."""
        number, end = self.last_number + 1, len(self.text)
        while end:
            begin = self.text.rfind("\n", 0, max(end - _CHARACTERS_IN_A_PART, 0)) + 1
            part, end = self.text[begin:end], begin
            number -= part.count("\n")
            if has_any(part):
                yield from reversed([*lines.records(lines_of(number, part))])


class Skimmer:
    def __init__(self, blocks: Iterable[Record], cues: Cues) -> None:
        self._cues = cues
        self._unwrapping = lines.Unwrapping()
        self._block, self._at, self._number = "", 0, 0
        self._cue_ends: list[int] | None = None
        self.records = prompts.without_prompts(self._unwrapping.records(self._lines(blocks)))

    def leap_from(self, number: int) -> Stretch:
        """Takes the lines after this record out of `records`, up to one that has a cue or may not stand alone.

        It takes none while a later line is held back, and none beyond the end of a block.
        """
        block, begin = self._block, self._at
        if number != self._number or self._unwrapping.holds_pieces:
            return Stretch(number, "")
        if self._cue_ends is None:
            self._cue_ends = [*self._cues.ends_in(block), len(block) + 1]
        cue_at = self._cue_ends[bisect_right(self._cue_ends, begin)] - 1
        stop = self._unwrapping.first_piece(block, begin, cue_at)
        self._at = block.rfind("\n", begin, stop) + 1 or begin
        self._number += block.count("\n", begin, self._at)
        return Stretch(self._number, block[begin : self._at])

    def _lines(self, blocks: Iterable[Record]) -> Iterator[Record]:
        for first, written in blocks:
            block = lines.with_plain_spaces(written)
            self._block, self._at, self._number, self._cue_ends = block, 0, first - 1, None
            while (begin := self._at) < len(block):
                self._at = block.find("\n", begin) + 1 or len(block)
                self._number += 1
                yield self._number, block[begin : self._at]
