"""A list of settings that a terminal or a web page has broken over several lines."""

import re
from typing import NamedTuple

from collectors.parsers.logs import arguments
from collectors.parsers.logs.engine import LogSyntax, compiled, loosely
from collectors.parsers.logs.lines import Line

_LONGEST_LEAD = 200
_LONGEST_SETTING = 2**14
_WIDEST_GAP = 2  # a paste may be double-spaced
_PROSE = re.compile(r"[^'\"]{0,200}?(?:\w [\w(]|\d%\|)")
"""Outside its strings, a list has a space only after a comma or a colon."""


class Rest(NamedTuple):
    """What one more line adds to a list."""

    lead: str
    settings: list[tuple[str, str | None]]
    """A value that a break runs through or ends is None: a space may be lost there, or the rest of a line."""
    line: Line


class WrappedList:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._lead = ""
        self._text = ""
        """From the first setting that is not read yet."""
        self._breaks: list[int] = []
        self._last: Line | None = None

    def read(self, line: Line, *, is_known: bool) -> Rest | None:
        last, self._last = self._last, None
        if compiled(self._engine.list_heads).match(line.message):
            self._lead, self._text, self._breaks, self._last = "", line.message, [], line
            self._find_lead()
        elif last and not is_known and line.number - last.number <= _WIDEST_GAP and self._goes_on_in(line):
            self._breaks.append(len(self._text))
            has_a_wrapper = line.origin or line.stamp  # or else what looks like a prefix is part of the list
            self._text += (line.message if has_a_wrapper else line.prefixes + line.message).lstrip()
            self._last = line
            if self._lead or self._find_lead():
                return Rest(self._lead, self._new_settings(), line)
        return None

    def _goes_on_in(self, line: Line) -> bool:
        if line.level or line.time or line.process or "..." in line.message or "…" in line.message:
            return False
        if not self._lead:
            return len(self._text) < _LONGEST_LEAD
        is_in_a_string = self._text.count("'") % 2 == 1
        is_too_long = bool(self._breaks) and len(self._text) > _LONGEST_SETTING
        return not is_too_long and (is_in_a_string or not _PROSE.match(line.message))

    def _find_lead(self) -> bool:
        for listing in self._engine.listings:
            if lead := compiled(loosely(listing.lead)).match(self._text):
                self._lead = lead[0]
                self._drop(lead.end())
                return True
        return False

    def _new_settings(self) -> list[tuple[str, str | None]]:
        found: list[tuple[str, str | None]] = []
        read_to = 0
        for name, begin, end in arguments.spans(self._text):
            if end is None:
                self._drop(read_to)
                return found
            if end >= self._breaks[-1]:
                is_broken = any(begin < each <= end for each in self._breaks)
                found.append((name, None if is_broken else self._text[begin:end]))
            read_to = end + 1
        self._last = None
        return found

    def _drop(self, length: int) -> None:
        self._text = self._text[length:]
        if self._breaks:
            self._breaks = [each - length for each in self._breaks if each > length] or [0]
