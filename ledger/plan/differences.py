"""How two values differ, for people: of a long command, list or text, only the words that changed."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from pydantic import JsonValue

ROOM = 100
"""The characters that one side of a difference may take."""

_PIECE = re.compile(r"[^\s,]{1,60}[\s,]*|[\s,]+")
_CONTEXT = 2


class Edit(NamedTuple):
    """One side is empty where words were only added, or only removed."""

    before: str
    after: str


def edits(before: JsonValue, after: JsonValue) -> list[Edit]:
    """None stands for a value that is absent. Of lists, what both have is left out. A command goes by its options."""
    whole = Edit(*("" if each is None else _json(each) for each in (before, after)))
    is_short = max(map(len, whole)) <= ROOM
    if isinstance(before, list | None) and isinstance(after, list | None):
        old, new = before or [], after or []
        is_command = any(map(_is_option, [*old, *new]))
        if is_command or not is_short or any(item in new for item in old):
            spelled = _options if is_command else lambda items: [*map(_json, items)]
            return [*_of_items(spelled(old), spelled(new), " " if is_command else ", ")]
    return [*_of_texts(*whole)]


def packed(parts: Iterable[str], joint: str, room: int) -> list[str]:
    """All of the parts, joined into as few lines as the room allows."""
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(joint) + len(part) <= room:
            lines[-1] += joint + part
        else:
            lines.append(part)
    return lines


def clipped(text: str, room: int = ROOM) -> str:
    return text if len(text) <= room else f"{text[: room - 23]}...{text[-20:]}"


def _json(value: JsonValue) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_option(word: JsonValue) -> bool:
    return isinstance(word, str) and re.match("--?[A-Za-z]", word) is not None


def _options(words: Sequence[JsonValue]) -> list[str]:
    """Each option together with its value, so that a changed value is shown with its name."""
    options: list[str] = []
    for previous, word in zip([None, *words], words, strict=False):
        text = shlex.quote(word) if isinstance(word, str) and "'" not in word else _json(word)
        if _is_option(previous) and "=" not in str(previous) and not _is_option(word):
            options[-1] += f" {text}"
        else:
            options.append(text)
    return options


def _of_items(old: Sequence[str], new: Sequence[str], joint: str) -> Iterator[Edit]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            continue
        gone, come = [*old[start:end]], [*new[new_start:new_end]]
        # Items take each other's place if they start alike, or if nothing else could be meant.
        for item in [*gone]:
            alike = [each for each in come if _name(each) == _name(item)]
            if alike or end - start == new_end - new_start == 1:
                gone.remove(item)
                come.remove(other := (alike or come)[0])
                name = f"{_name(item)} " if alike and _is_option(item) else ""
                for edit in _of_texts(item, other):
                    yield Edit(*(name + side if side.startswith("...") else side for side in edit))
        yield from (Edit(line, "") for line in _in_lines(gone, joint))
        yield from (Edit("", line) for line in _in_lines(come, joint))


def _in_lines(items: Iterable[str], joint: str) -> list[str]:
    """An item that has no counterpart has the room of both sides."""
    return packed((clipped(item, 2 * ROOM) for item in items), joint, ROOM)


def _name(item: str) -> str:
    return re.split("[ =]", item, maxsplit=1)[0]


def _of_texts(before: str, after: str) -> Iterator[Edit]:
    """Of long ones, each stretch that differs, with a little of what stands around it."""
    if not (before and after) or max(len(before), len(after)) <= ROOM:
        yield Edit(clipped(before), clipped(after))
        return
    old, new = _PIECE.findall(before), _PIECE.findall(after)
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        first, last = group[0], group[-1]
        sides = _stretch(old, first[1], last[2]), _stretch(new, first[3], last[4])
        same = next(
            (at for at, (one, other) in enumerate(zip(*sides, strict=False)) if one != other), min(map(len, sides))
        )
        skip = same - ROOM // 2  # so that clipping leaves the first difference in sight
        yield Edit(*(clipped(f"...{side[skip:]}" if skip > 0 else side) for side in sides))


def _stretch(pieces: Sequence[str], start: int, end: int) -> str:
    return ("..." if start else "") + "".join(pieces[start:end]) + ("..." if end < len(pieces) else "")
