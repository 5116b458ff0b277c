"""The earliest and the latest time in one start's lines, as they were written, in whatever zone that was."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from collectors.parsers.logs.engine import FIRST_TIME, LAST_TIME, Cited
from collectors.parsers.logs.lines import WORDS, Line

_LEAP_YEAR = 2000
_YEAR = timedelta(days=366)
_LONGEST_STEP_BACK = timedelta(days=2)  # ranks on machines in different zones
_TIME = re.compile(r"(?:(\d{4})[-/])?(\d\d)[-/](\d\d)[ T](\d\d):(\d\d):(\d\d)")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SYSLOG_DAY = re.compile(rf"({'|'.join(_MONTHS)}) +(\d\d?)")
_ANY_CUE = re.compile(r":\d\d:\d\d")
_USUAL_CUE = re.compile(r":\d\d:(?<=[-/]\d\d \d\d:...)")
"""An engine's own way to write a time, which is not Docker's or the journal's. A logging config can change it."""


class _Clock(NamedTuple):
    """The times of different clocks are never compared: a library or a container runtime may keep another zone."""

    is_wrappers: bool
    has_year: bool


class _Reading(NamedTuple):
    elapsed: timedelta
    """Since the clock's first reading."""
    moment: datetime
    line: int


@dataclass
class _Span:
    first: _Reading
    last: _Reading


class TimeSpan:
    def __init__(self) -> None:
        self._spans: dict[_Clock, _Span] = {}
        self._chosen: _Clock | None = None
        """That of the first line that the engine's table knows."""
        self._engines_cue = _USUAL_CUE

    @property
    def cue(self) -> re.Pattern[str] | None:
        """Found in every record that has a time by the clock that counts. None while there is no such clock."""
        if not self._spans:
            return None
        return _ANY_CUE if self._clock.is_wrappers else self._engines_cue

    @property
    def _clock(self) -> _Clock:
        return self._chosen or min(self._spans)

    def read(self, line: Line, *, is_known: bool) -> bool:
        """Whether the line has a time by the clock that counts.

        A wrapper stamps every line, a client's text too, and the report shows the line that a fact cites.
        """
        counts = False
        if not WORDS.search(line.message):  # the top of the next start's logo
            return False
        for is_wrappers, written in ((False, line.time), (True, line.stamp if is_known or line.level else "")):
            if written and (parsed := _parsed(written)):
                moment, has_year = parsed
                if not is_wrappers and not self._engines_cue.search(written):
                    self._engines_cue = _ANY_CUE
                clock = _Clock(is_wrappers, has_year)
                self._extend(clock, moment, line.number)
                self._chosen = self._chosen or (clock if is_known else None)
                counts |= clock == self._clock
        return counts

    def facts(self) -> Iterator[Cited]:
        if not self._spans:
            return
        clock = self._clock
        span = self._spans[clock]
        if clock.has_year or span.last.elapsed - span.first.elapsed < _YEAR - _LONGEST_STEP_BACK:
            for name, reading in ((FIRST_TIME, span.first), (LAST_TIME, span.last)):
                yield name, reading.moment.isoformat()[0 if clock.has_year else 5 : 19], [reading.line]

    def _extend(self, clock: _Clock, moment: datetime, line: int) -> None:
        if not (span := self._spans.get(clock)):
            self._spans[clock] = _Span(opening := _Reading(timedelta(), moment, line), opening)
            return
        step = moment - span.last.moment
        if not clock.has_year:  # January follows December
            step = (step + _LONGEST_STEP_BACK) % _YEAR - _LONGEST_STEP_BACK
        reading = _Reading(span.last.elapsed + step, moment, line)
        if reading.elapsed >= span.last.elapsed:
            span.last = reading
        elif reading.elapsed < span.first.elapsed:
            span.first = reading


@lru_cache(maxsize=16)  # neighbouring lines mostly share their second
def _parsed(written: str) -> tuple[datetime, bool] | None:
    """The moment, and whether its year was written. None for a time of day alone, or for time since the launch."""
    if day := _SYSLOG_DAY.match(written):
        written = f"{_MONTHS.index(day[1]) + 1:02}-{day[2]:0>2}{written[day.end() :]}"
    if not (found := _TIME.match(written)):
        return None
    year, month, date, hour, minute, second = map(int, found.groups(str(_LEAP_YEAR)))
    try:
        return datetime(year, month, date, hour, minute, second, tzinfo=UTC), bool(found[1])
    except ValueError:
        return None
