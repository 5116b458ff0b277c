"""A plan before it has a name, and its text."""

import hashlib
import re
import shlex
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import tomlkit

from collectors.parsers.plans import command_text
from collectors.parsers.plans.matrix import FILLED_AT_LAUNCH, names_in
from evidence_ledger.base.notes import plain
from ledger.errors import InputError

Table = dict[str, Any]
AS_THE_PLAN = ""
"""In place of a candidate's name: it is called what the plan is."""

_HEAD = "# Written by `evidence` ({}). Edit it freely: a plan that was edited is never written over.\n"
_WIDTH = 110


class Section(NamedTuple):
    header: str
    keys: Table
    comment: str = ""
    examples: Sequence[str] = ()
    """Lines that the user may want, behind a `#`."""


@dataclass
class Draft:
    name: str = "plan"
    """What to call it, if the user does not say."""
    candidates: dict[str, Table] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """What the source has and the plan does not. No value of a credential is in these."""
    notes: list[str] = field(default_factory=list)
    credentials: dict[str, str] = field(default_factory=dict)
    """By the variable that the plan reads each from."""
    collect: list[tuple[str, str, list[str]]] = field(default_factory=list)
    """For each `collect` line: the pipe in front of it, the candidate, and the files."""


def as_name(text: str, otherwise: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", text)[:80].strip("-._") or otherwise


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def unused(name: str, taken: Container[str]) -> str:
    """`taken` are in lower case, since some file systems know no other."""
    return next(each for each in numbered(name) if each.lower() not in taken)


def text_of(draft: Draft, name: str) -> str:
    top: Table = {"name": name, "identity": "strict"}
    if braces := names_in(draft.candidates).keys() - FILLED_AT_LAUNCH:
        top["literal"] = sorted(braces)
    own_name = draft.name if name == "plan" else name
    candidates = [Section(f"candidates.{_key(key or own_name)}", table) for key, table in draft.candidates.items()]
    blocks = [
        [*_assignments(top), *(_comment(f"Left out: {each}") for each in draft.left_out[:20])],
        *map(_lines, (*candidates, *draft.sections)),
    ]
    body = "\n\n".join(map("\n".join, blocks)) + "\n"
    return _head(body) + body


def is_ours(text: str) -> bool:
    return text.lstrip("\ufeff").startswith(_HEAD.partition("(")[0])


def is_unedited(text: str) -> bool:
    head, newline, body = text.replace("\r\n", "\n").partition("\n")
    return head + newline == _head(body)


def _head(body: str) -> str:
    return _HEAD.format(hashlib.sha256(body.encode(errors="replace")).hexdigest()[:8])


def _lines(section: Section) -> list[str]:
    above = [_comment(section.comment)] if section.comment else []
    return [*above, f"[{section.header}]", *_assignments(section.keys), *map(_comment, section.examples)]


def _comment(text: str) -> str:
    return f"# {plain(text)}"


def _assignments(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """What is too long for a line has one for each key or item."""
    for key, value in table.items():
        line = f"{prefix}{_key(key)} = {_command(value) if (prefix, key) == ('', 'command') else _value(value)}"
        if len(line) <= _WIDTH or key == "command" or prefix or not isinstance(value, dict | list):
            yield line
        elif isinstance(value, dict):
            yield from _assignments(value, f"{key}.")
        else:
            yield "\n".join([f"{key} = [", *(f"  {_value(each)}," for each in value), "]"])


def _key(key: str) -> str:
    return tomlkit.key(key).as_string()


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(each)}' for key, each in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return str(tomlkit.item(value).as_string())


def _command(words: list[str]) -> str:
    """As one would type it, where that is read back as the same words."""
    quoted = [word if re.fullmatch(r"[\w=-]*\{(model|port)\}", word) else shlex.quote(word) for word in words]
    text = " ".join(quoted)
    with suppress(InputError):
        if len(words) > 1 and text.isprintable() and command_text.split(text, "") == ({}, words):
            if len(text) <= _WIDTH - 12 and not re.search(r'["\\]', text):
                return _value(text)
            lines = quoted[0] + "".join(f" \\\n  {word}" if word[:2] == "--" else f" {word}" for word in quoted[1:])
            if "'''" not in lines:
                return f"'''\n{lines}\n'''"
    return _value(words)
