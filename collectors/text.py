"""Bytes to numbered lines, the same way for every parser and for the excerpts that `explain` shows."""

import re
from collections.abc import Iterator
from functools import partial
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


def lines(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """Each line with its number. Only LF ends a line, and it is kept: a last line without one may be cut off."""
    number, rest = 0, ""
    for piece in decode(stream):
        *whole, rest = (rest + piece).split("\n")
        for line in whole:
            number += 1
            _check_length(number, line)
            yield number, line + "\n"
        _check_length(number + 1, rest)
    if rest:
        yield number + 1, rest


def line_count(stream: BinaryIO) -> int:
    return sum(1 for _ in lines(stream))


def _check_length(number: int, line: str) -> None:
    if len(line) > limits.LINE_CHARACTERS:
        raise InputError(f"line {number} is longer than the limit of {limits.LINE_CHARACTERS:,} characters")
