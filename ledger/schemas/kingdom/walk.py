"""What holds for every key and value of every record, whatever its kind."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from ledger.pointers import pointer_of
from ledger.schemas.kingdom.encoding import INTEGERS
from ledger.schemas.kingdom.problem import Problem
from ledger.schemas.kingdom.words import squash

MOST_DEPTH = 18
MOST_TEXT_BYTES = 16_384
UNPRINTABLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})

LOCAL_PATH = re.compile(r"/|~[/\\]|[A-Za-z]:[/\\]|(?i:file:)")
SECRET = re.compile(
    r"""
    -----BEGIN\ (?:RSA\ |EC\ |OPENSSH\ )?PRIVATE\ KEY-----
    | \b(?:gh[pousr]_|github_pat_)[A-Za-z0-9_]{20}
    | \b(?:glpat|sk)-[A-Za-z0-9_-]{20}
    | \bAKIA[A-Z0-9]{16}\b
    | \bxox[baprs]-[A-Za-z0-9-]{10}
    | \b(?i:bearer)\s++[A-Za-z0-9._~+/=-]{16}
    | \b(?i:api[_-]?key|token|secret|password|credential)\s*+[:=]\s*+["']?[^\s"']{8}
    """,
    re.VERBOSE,
)
REASONING = frozenset(
    {
        *("chainofthought", "cot", "deliberationcontent", "hiddenreasoning", "hiddenstate", "internalmonologue"),
        *("rawreasoning", "rawthinking", "reasoningcontent", "reasoningdetails", "scratchpad", "scratchpadcontent"),
        "thinkingcontent",
    }
)
NAMING_KEYS = frozenset({"field", "id", "name", "role"})

Path = tuple[str | int, ...]


def values(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every value, a parent before its children, down to the first level that is too deep."""
    yield path, value
    if isinstance(value, dict | list) and len(path) <= MOST_DEPTH:
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values(child, (*path, step))


def walk(record: Any) -> Iterator[Problem]:
    for path, value in values(record):
        for fault in _faults(path, value):
            yield Problem(pointer_of(path), fault)


def _faults(path: Path, value: Any) -> Iterator[str]:
    if len(path) > MOST_DEPTH:
        yield f"lies deeper than {MOST_DEPTH} levels"
    key = path[-1] if path and isinstance(path[-1], str) else ""
    yield from (f"the key {fault}" for fault in _spelling(key))
    if squash(key) in REASONING:
        yield "the key names raw reasoning, which no record may hold"
    if isinstance(value, float) or (isinstance(value, int) and value not in INTEGERS):
        yield "is not a 64-bit integer"
    if isinstance(value, str):
        yield from _spelling(value)
        if LOCAL_PATH.match(value):
            yield "begins like a local path"
        if SECRET.search(value):
            yield "holds something that looks like a secret"
        if squash(key) in NAMING_KEYS and squash(value) in REASONING:
            yield "names raw reasoning, which no record may hold"


def _spelling(text: str) -> Iterator[str]:
    if len(text.encode(errors="surrogatepass")) > MOST_TEXT_BYTES:
        yield f"is longer than {MOST_TEXT_BYTES:,} bytes"
    elif not unicodedata.is_normalized("NFC", text):
        yield "is not in Unicode normal form C"
    elif not UNPRINTABLE.isdisjoint(map(unicodedata.category, text)):
        yield "holds a line break, a tab or another unprintable character"
