"""Changes to a plan in words. What many candidates share, as the cells of a matrix do, is said once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from pydantic import JsonValue

from ledger.patterns import LazyPattern
from ledger.plan.differences import edits, packed
from ledger.plan.plan import Candidate
from ledger.wording import first_few
from projections.privacy import WITHHELD

_OF_A_CANDIDATE = LazyPattern(rf"candidates\.(.+?)\.((?:{'|'.join(Candidate.model_fields)})(?:\..*)?)", re.DOTALL)
_NAMES_SHOWN = 3
_LINE = 240


class Changed(Protocol):
    @property
    def key(self) -> str | tuple[str, ...]: ...
    @property
    def before(self) -> JsonValue: ...
    @property
    def after(self) -> JsonValue: ...


def phrases(before: JsonValue, after: JsonValue) -> Iterator[str]:
    """`16 -> 64`, `added: --enforce-eager` or `removed: "fp8"`."""
    if before == after == WITHHELD:
        yield f"changed: {WITHHELD}"
        return
    for old, new in edits(before, after):
        yield f"{old} -> {new}" if old and new else f"added: {new}" if new else f"removed: {old}"


def rows(changes: Iterable[Changed]) -> list[tuple[str, str]]:
    """What changed, and how. Where several candidates came or went, their names stand for all of their keys."""
    keyed = [(each.key if isinstance(each.key, str) else ".".join(each.key), each) for each in changes]
    placed = [(*_place(key), each) for key, each in keyed]
    models = [(name, each) for name, key, each in placed if name and key == "model"]  # every candidate has one
    whole = {
        "added": [name for name, each in models if each.before is None],
        "removed": [name for name, each in models if each.after is None],
    }
    whole = {word: names for word, names in whole.items() if len(names) > 1}
    named = {name for names in whole.values() for name in names}
    sharing: dict[tuple[str, str, bool], dict[str, None]] = {}
    for name, key, each in placed:
        for phrase in phrases(each.before, each.after) if name not in named else ():
            sharing.setdefault((key, phrase, bool(name)), {})[name] = None
    return [
        *(("candidates", f"{word}: {line}") for word, names in whole.items() for line in packed(names, ", ", _LINE)),
        *(_row(key, phrase, [*names]) for (key, phrase, _), names in sharing.items()),
    ]


def lines(changes: Iterable[Changed]) -> list[str]:
    return packed(map(" ".join, rows(changes)), "; ", _LINE)


def _place(key: str) -> tuple[str, str]:
    """The candidate's name if the key has one, and the rest of the key."""
    found = _OF_A_CANDIDATE.fullmatch(key)
    return (found[1], found[2]) if found else ("", key)


def _row(key: str, phrase: str, names: Sequence[str]) -> tuple[str, str]:
    if len(names) > 1:
        return f"{key} of {first_few(names, len(names) if len(names) <= _NAMES_SHOWN else 1)}", phrase
    return f"candidates.{names[0]}.{key}" if names[0] else key, phrase
