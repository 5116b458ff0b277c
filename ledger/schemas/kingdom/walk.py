"""What holds for every key and value of every record, whatever its kind."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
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
        if len(path) > MOST_DEPTH:
            yield Problem(pointer_of(path), f"lies deeper than {MOST_DEPTH} levels")
        key = path[-1] if path and isinstance(path[-1], str) else ""
        for fault in _known_faults(key, value if isinstance(value, str | int | float) else None):
            yield Problem(pointer_of(path), fault)


@lru_cache(maxsize=4096, typed=True)
def _known_faults(key: str, value: str | float | None) -> tuple[str, ...]:
    """The records of a plan's candidates are nearly alike."""
    return tuple(_faults(key, value))


def _faults(key: str, value: str | float | None) -> Iterator[str]:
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
