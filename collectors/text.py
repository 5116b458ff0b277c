"""Bytes to numbered lines, the same way for every parser and for the excerpts that `explain` shows."""

import re
from collections.abc import Iterator
from functools import partial
from io import StringIO
from itertools import chain, starmap
from typing import BinaryIO, cast

import webencodings

from ledger import limits
from ledger.errors import InputError

CONTROL_SEQUENCE = r"\[[0-9;?]{0,40}[A-Za-z]"
"""What follows ESC in a colour or a move of the cursor. A change to it changes what log parsers read."""
ESCAPE = re.compile(rf"\x1b{CONTROL_SEQUENCE}")


def decode(stream: BinaryIO) -> Iterator[str]:
    """Text in pieces: UTF-8, or what a byte-order mark says. A bad byte becomes U+FFFD."""
    pieces, _ = webencodings.iter_decode(iter(partial(stream.read, limits.MIB), b""), "utf-8")
    return cast(Iterator[str], pieces)


def blocks(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """Many whole lines at a time, with the number of the first. A last line without its LF is a block of its own."""
    number, rest = 1, ""
    for piece in decode(stream):
        _check_length(number, len(rest) + (piece.index("\n") if "\n" in piece else len(piece)))  # no piece is so long
        if end := piece.rfind("\n") + 1:
            yield number, rest + piece[:end]
            number, rest = number + piece.count("\n"), ""
        rest += piece[end:]
    if rest:
        yield number, rest


def lines(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """Each line with its number. Only LF ends a line, and it is kept: a last line without one may be cut off."""
    return chain.from_iterable(starmap(lines_of, blocks(stream)))


def lines_of(number: int, block: str) -> Iterator[tuple[int, str]]:
    return enumerate(StringIO(block, newline="\n"), number)


def line_count(stream: BinaryIO) -> int:
    return sum(block.count("\n") or 1 for _, block in blocks(stream))


def _check_length(number: int, length: int) -> None:
    if length > limits.LINE_CHARACTERS:
        raise InputError(f"line {number} is longer than the limit of {limits.LINE_CHARACTERS:,} characters")
