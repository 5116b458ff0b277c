"""A text that must not be in the ledger: reading it, finding it in bytes, and masking it. No message here quotes it."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO, NamedTuple

from collectors import text
from collectors.privacy import spellings
from ledger import limits
from ledger.errors import InputError
from ledger.events.facts import MASK

LEAST_CHARACTERS = 8
MOST_BYTES = 8192

_WIDE = ("utf-16-le", "utf-16-be")
_ARMOUR = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]+-----")
_ASSIGNED_OR_QUOTED = re.compile(r"(export )?[A-Z][A-Z0-9_]*=[^=].*|(['\"]).*\2")


class Match(NamedTuple):
    start: int
    end: int
    codec: str


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, limits.MIB), b"")


class Secret:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._patterns: dict[str, list[re.Pattern[bytes]]] = {}
        self._is_ascii = all(map(str.isascii, texts))
        self._reach = spellings.WIDEST * max(len(each.encode()) for each in texts)

    @classmethod
    def read(cls, stream: IO[bytes]) -> "Secret":
        """Each line is sought on its own, since a log puts its own words in front of each."""
        data = stream.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"the text is longer than the limit of {MOST_BYTES:,} bytes: give a part of it")
        decoded = "".join(text.decode(io.BytesIO(data)))
        if "\ufffd" in decoded or "\0" in decoded:
            raise InputError("the text is neither UTF-8 nor UTF-16 with a byte-order mark: save it as UTF-8")
        lines = {number: line.strip() for number, line in enumerate(re.split(r"\r\n?|\n", decoded), 1)}
        sought = {number: line for number, line in lines.items() if line and not _ARMOUR.fullmatch(line)}
        if not sought:
            raise InputError("the text to look for is empty")
        for number in (number for number, line in sought.items() if len(line) < LEAST_CHARACTERS):
            which, advice = ("the text", "add the words around it")
            if len(sought) > 1:
                which, advice = f"each line is sought on its own, and line {number}", "take that line out"
            raise InputError(f"{which} has under {LEAST_CHARACTERS} characters, so it would match by chance: {advice}")
        return cls(list(dict.fromkeys(sought.values())))

    @property
    def remarks(self) -> Iterator[str]:
        if len(self._texts) > 1:
            yield f"the text has {len(self._texts)} lines, and each is sought on its own"
        if any(map(_ASSIGNED_OR_QUOTED.fullmatch, self._texts)):
            yield "the text has quotes around it or NAME= in front, and is found only with them: give the value alone"

    def is_in(self, blocks: Iterable[bytes]) -> bool:
        return any(self.matches(blocks))

    def matches(self, blocks: Iterable[bytes]) -> Iterator[Match]:
        """In order of their starts, wherever the blocks are parted. They may overlap."""
        offset, window = 0, bytearray()
        for block in chain(blocks, [None]):
            window += block or b""
            if block is None or len(window) >= 4 * self._reach:
                settled = len(window) if block is None else len(window) - self._reach
                for start, end, codec in self._within(window):
                    if start < settled:
                        yield Match(offset + start, offset + end, codec)
                offset += settled
                del window[:settled]

    def masked(self, stream: IO[bytes], lines: list[int]) -> Iterator[bytes]:
        """All of its bytes, with a mask for each match. Appends the number of each such line to `lines`."""
        stream.seek(0)
        matches, position, number, written = list(self.matches(blocks_of(stream))), 0, 1, ""
        stream.seek(0)
        for start, end, codec in matches:
            if start >= position:
                while block := stream.read(min(limits.MIB, start - stream.tell())):
                    number += block.count(b"\n")
                    yield block
                if lines[-1:] != [number]:
                    lines.append(number)
                yield MASK.encode(written := codec)
            if codec == written:  # in UTF-16, a Latin text matches in the other byte order too, one byte on
                position = stream.seek(max(position, end))
        yield from blocks_of(stream)

    def masked_in(self, words: str) -> str:
        return b"".join(self.masked(io.BytesIO(words.encode(errors="replace")), [])).decode(errors="replace")

    def _within(self, window: bytearray) -> list[Match]:
        found: list[Match] = []
        for codec in ("utf-8", *(_WIDE if b"\0" in window or not self._is_ascii else ())):
            if codec not in self._patterns:
                self._patterns[codec] = [each for line in self._texts for each in spellings.patterns(line, codec)]
            found += (Match(*match.span(), codec) for each in self._patterns[codec] for match in each.finditer(window))
        return sorted(found)
