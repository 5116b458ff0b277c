"""The line that gives a snapshot its time: nvidia-smi's own, the title of `watch`, or what `date` prints in a loop."""

import re

from collectors.parsers.telemetry.clock import Clock
from collectors.parsers.telemetry.window import moment

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_WEEKDAY = r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\s++"
_DAY, _YEAR = r"(?P<day>[0-9]{1,2})", r"(?P<year>[0-9]{4})"
_ZONE = r"(?:\s++(?P<zone>[A-Z]{3,5}|[+-][0-9]{2,4}))?"
_CLOCK = r"(?P<hour>[0-9]{2})(?P<rest>:[0-9]{2}:[0-9]{2})(?:\s++(?P<half>[AP]M))?" + _ZONE
_IN_WORDS = (
    re.compile(rf"{_WEEKDAY}{_MONTH}\s++{_DAY}\s++{_CLOCK}\s++{_YEAR}\Z"),
    re.compile(rf"{_WEEKDAY}{_DAY}\s++{_MONTH}\s++{_YEAR}\s++{_CLOCK}\Z"),
)
_LONGEST = 60
# A banner, a title and a warning or two may stand between a time and the first figure that it is the time of.
_MOST_LINES_BETWEEN = 4


class Stamps:
    """A time serves one snapshot, and only one that follows it closely."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._latest: tuple[int, str] | None = None
        self._lines_since = 0

    def see(self, number: int, line: str) -> bool:
        """Whether the line is a time. Comments and rules do not part a time from its snapshot."""
        if written := _time_in(line):
            self._latest, self._lines_since = (number, written), 0
            if time := moment(written):
                self._clock.add(time, number, _lead(line))
        elif not line.lstrip().startswith(("#", "=")):
            self._lines_since += 1
        return bool(written)

    def take(self) -> tuple[int, str] | None:
        """The line and the time of a snapshot that begins on the line last seen."""
        latest, self._latest = self._latest, None
        return latest if self._lines_since <= _MOST_LINES_BETWEEN + 1 else None


def _lead(line: str) -> str:
    """The letters before a time in words."""
    weekdays = list(re.finditer(_WEEKDAY, line))
    return re.sub(r"[\W\d]", "", line[: weekdays[-1].start()])[-_LONGEST:] if weekdays else ""


def _time_in(line: str) -> str | None:
    """As `moment` reads it. A zone's abbreviation other than UTC has several meanings, so it is left out."""
    bare = line.strip(" \t#=-[]")
    if not bare[-1:].isalnum():
        return None
    if bare[0].isdigit() and len(bare) < _LONGEST and moment(bare):
        return bare
    if not (found := _IN_WORDS[0].search(bare[-_LONGEST:]) or _IN_WORDS[1].search(bare[-_LONGEST:])):
        return None
    hour, zone = int(found["hour"]), (found["zone"] or "").replace("GMT", "UTC")
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "PM" else 0)
    offset = zone if zone == "UTC" or not zone.isalpha() else ""
    return f"{found['year']}-{_MONTHS.index(found['month']) + 1}-{found['day']} {hour}{found['rest']}{offset}"
