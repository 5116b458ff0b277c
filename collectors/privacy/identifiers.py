"""What a file tells of the machine that it came from. This is a search by pattern, for a person to look over."""

import re
from collections.abc import Iterable
from typing import BinaryIO

from collectors import text

_MOST = 1000
_PATTERNS = {
    "host names": r"(?:://(?:[^/\s@]{1,200}@)?"
    r"|\b(?i:host(?:name)?|node(?:_name)?)['\"]?\s?[=:]\s?['\"]?)([A-Za-z][\w.-]{1,252})"
    r"|(?<![\w.-])((?:[\w-]{1,63}\.){1,8}(?:internal|local|lan|corp|localdomain))(?![\w(]|\.\w)",
    "addresses": r"(?<![\w.])((?:[0-9]{1,3}\.){3}[0-9]{1,3})(?!\w|\.\w)"
    r"|(?<![\w:])((?:[0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}|(?:[0-9a-f]{1,4}:){1,6}(?::[0-9a-f]{1,4}){1,6})(?![\w:])",
    "home paths": r"(?<![\w.])(/(?:home|Users)/[^/\s'\"\\]{1,64}|/root(?=/)"
    r"|[A-Za-z]:\\{1,2}Users\\{1,2}[^\\\s'\"]{1,64})",
    "device UUIDs": r"\b((?:GPU|MIG)-[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})",
}
_COMPILED = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
_OF_EVERY_MACHINE = re.compile(r"localhost|None|127\.[0-9.]+|0\.0\.0\.0")
_OVERLAP = 1024


def identifiers(streams: Iterable[BinaryIO]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {kind: set() for kind in _PATTERNS}
    for stream in streams:
        rest = ""
        for piece in text.decode(stream):
            whole, newline, rest = (rest + piece).rpartition("\n")
            if not newline:  # a very long line is searched in parts that overlap
                whole, rest = rest, rest[-_OVERLAP:]
            _search(whole, found)
        _search(rest, found)
    return {kind: sorted(values) for kind, values in found.items()}


def _search(content: str, found: dict[str, set[str]]) -> None:
    for kind, pattern in _COMPILED.items():
        for match in pattern.finditer(content):
            value = match[match.lastindex or 0]
            if len(found[kind]) < _MOST and not _OF_EVERY_MACHINE.fullmatch(value):
                found[kind].add(value)
