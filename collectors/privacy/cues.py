"""Many patterns over a long text, in one pass.

`re` takes a pass for each pattern. Hyperscan takes one for all, but has no groups and no lookarounds. So each pattern
has cues in Hyperscan's plainer syntax, and `re` tries it only where one of those stands. The pattern alone decides what
matches: a cue may stand where there is no match, but every match must begin inside a cue.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import hyperscan

Cues = Mapping[re.Pattern[str], Sequence[str]]
Finder = Callable[[re.Pattern[str], str], Iterator[re.Match[str]]]
"""Stands in for `re.finditer`, on the text that it was made for or on that text in another case."""

LONG = 2**19
"""A shorter text is searched sooner than the cues are compiled."""
SPACING = 16
"""Cues that stand closer than this on average save no time, and would fill the memory."""


class Scanner:
    def __init__(self, cues: Cues) -> None:
        self._cues = [(pattern, cue) for pattern, each in cues.items() for cue in each]

    def finder(self, narrow: bytes) -> Finder:
        """For the text of which `narrow` is `text.encode("ascii", "replace")`, so that a cue sees a "?" for an "é"."""
        if len(narrow) < LONG:
            return re.Pattern.finditer
        places: dict[re.Pattern[str], list[tuple[int, int]]] = {pattern: [] for pattern, _ in self._cues}
        by_cue, seen, most = [places[pattern] for pattern, _ in self._cues], count(1), len(narrow) // SPACING

        def note(cue: int, start: int, end: int, _flags: int, _context: object) -> bool:
            by_cue[cue].append((start, end))
            return next(seen) > most

        if self._scan(narrow, note):
            return re.Pattern.finditer
        return lambda pattern, text: _matches(pattern, text, sorted(places[pattern]))

    def may_match(self, utf8: bytes) -> bool:
        """Saves decoding a text. It serves only where no cue looks for the "?" of a character that is not ASCII."""
        return len(utf8) < LONG or self._scan(utf8, lambda *_: True)

    def _scan(self, data: bytes, on_cue: Callable[[int, int, int, int, object], bool]) -> bool:
        """Whether `on_cue` stopped it, by returning True."""
        import hyperscan

        try:
            self._database.scan(data, on_cue, scratch=hyperscan.Scratch(self._database))  # one for each thread
        except hyperscan.ScanTerminated:
            return True
        return False

    @cached_property
    def _database(self) -> "hyperscan.Database":
        import hyperscan

        database = hyperscan.Database()
        expressions = [cue.encode() for _, cue in self._cues]
        database.compile(expressions, ids=range(len(expressions)), flags=hyperscan.HS_FLAG_SOM_LEFTMOST)
        return database


def not_after(*texts: str) -> str:
    """For a cue, in place of a negative lookbehind. It takes in the characters that it looks at."""
    lasts = sorted({text[-1] for text in texts})
    choices = ["^", f"[^{re.escape(''.join(lasts))}]"]
    for last in lasts:
        if all(before := [text[:-1] for text in texts if text[-1] == last]):
            choices.append(not_after(*before) + re.escape(last))
    return f"(?:{'|'.join(choices)})"


def _matches(pattern: re.Pattern[str], text: str, places: list[tuple[int, int]]) -> Iterator[re.Match[str]]:
    at = 0
    for start, end in places:
        if at < start:
            at = start
        while at < end:
            if match := pattern.match(text, at):
                yield match
                at = match.end()
            else:
                at += 1
