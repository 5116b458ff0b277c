"""Times as telemetry files write them, and the window that belongs to one run. The machine's own zone plays no part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from importlib import resources
from itertools import repeat
from operator import sub
from typing import Self
from zoneinfo import ZoneInfo

from ledger.errors import InputError, nearest
from ledger.plan.sources import Scope

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HOURS = timedelta(hours=12)
_UNIX = re.compile(r"([0-9]{10})(?:[.,]([0-9]{1,9})|([0-9]{3}))?")
_OFFSET = re.compile(r"([+-])([01]?[0-9])(?::?([0-5][0-9]))?")
# 01/02/2026 is in neither, because it has two readings.
_DATES = (
    re.compile(r"(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})"),
    re.compile(r"(?P<day>[0-9]{1,2})\.(?P<month>[0-9]{1,2})\.(?P<year>[0-9]{4})"),
)
_CLOCK = re.compile(r"(?:T|\s++)([0-9]{1,2})(:[0-9]{2})(:[0-9]{2}(?:[.,][0-9]{1,9})?)?\s*+(Z|UTC|[+-][0-9:]{2,5})?")


def moment(written: str, *, coarse: time | None = None) -> datetime | None:
    """With `coarse` the seconds may be left out, and it is the time of a date that stands alone."""
    written = written.strip().upper()
    if unix := _UNIX.fullmatch(written):
        fraction = (unix[2] or unix[3] or "").ljust(6, "0")[:6]
        return EPOCH + timedelta(seconds=int(unix[1]), microseconds=int(fraction))
    if not (parts := _DATES[0].match(written) or _DATES[1].match(written)):
        return None
    clock = _CLOCK.fullmatch(written, parts.end())
    try:
        day = date(int(parts["year"]), int(parts["month"]), int(parts["day"]))
        if clock and (clock[3] or coarse is not None):
            offset = (clock[4] or "").replace("UTC", "Z")
            return datetime.combine(day, time.fromisoformat(f"{clock[1]:0>2}{clock[2]}{clock[3] or ''}{offset}"))
    except ValueError:
        return None
    return datetime.combine(day, coarse) if coarse is not None and parts.end() == len(written) else None


@dataclass(frozen=True)
class Window:
    """Both ends are included. Times are compared as their distance from 1970."""

    since: datetime | None
    until: datetime | None
    zone: tzinfo | None

    @classmethod
    def of(cls, scope: Scope) -> Self:
        window = cls(_bound("since", scope.since, time.min), _bound("until", scope.until, time.max), _zone(scope.zone))
        for key, bound in (("since", window.since), ("until", window.until)):
            if bound and window.instant(bound) != window.instant(bound.replace(fold=1)):
                raise InputError(f"{key}: the clocks change at {bound} in {scope.zone}; add the offset, like +01:00")
        since, until = window.since, window.until
        if since and until and window.comparable(since, until) and window.instant(since) > window.instant(until):
            raise InputError(f"since: {since} is later than until, {until}")
        return window

    @property
    def bounds(self) -> list[datetime]:
        return [bound for bound in (self.since, self.until) if bound]

    def comparable(self, one: datetime, other: datetime) -> bool:
        """Two times without an offset are taken to be on one clock."""
        return self.zone is not None or (one.tzinfo is None) == (other.tzinfo is None)

    def instant(self, when: datetime) -> timedelta:
        return (when if when.tzinfo else when.replace(tzinfo=self.zone or UTC)) - EPOCH

    def instants(self, times: Sequence[datetime]) -> list[timedelta]:
        """Of times that all have an offset, or all lack one."""
        if not self._is_steady(times):
            return list(map(self.instant, times))
        origin = EPOCH if times[0].tzinfo else EPOCH.replace(tzinfo=None) + (self._offset(times[0]) or timedelta(0))
        return list(map(sub, times, repeat(origin)))

    def holds_each(self, times: Sequence[datetime], instants: Sequence[timedelta]) -> list[bool]:
        if not self._is_steady(times):
            return list(map(self.holds, times))
        self.holds(times[0])  # which raises if they cannot be compared with the bounds
        since = self.instant(self.since) if self.since else timedelta.min
        until = self.instant(self.until) if self.until else timedelta.max
        return [since <= instant <= until for instant in instants]

    def holds(self, when: datetime | None) -> bool:
        if not self.bounds:
            return True
        if when is None:
            raise InputError("since and until need a timestamp in each row, written like 2026/01/31 14:05:09")
        if not all(self.comparable(when, bound) for bound in self.bounds):
            lacking = "since or until has" if when.tzinfo else "the file's times have"
            raise InputError(f"{lacking} no time zone; give it with --zone (zone in the plan), like Europe/Paris")
        inside = self._holds(self.instant(when))
        if self.zone and inside != self._holds(self.instant(when.replace(fold=1))):
            raise InputError(f"the clocks change at {when}; give --zone (zone in the plan) as an offset, like +01:00")
        return inside

    def _is_steady(self, times: Sequence[datetime]) -> bool:
        """Whether the zone's clocks do not change among them. No zone changes them and back within hours."""
        if times[0].tzinfo or not isinstance(self.zone, ZoneInfo):
            return True
        ends = min(times), max(times)
        offsets = {self._offset(end.replace(fold=fold)) for end in ends for fold in (0, 1)}
        return len(offsets) == 1 and ends[1] - ends[0] < _HOURS

    def _offset(self, when: datetime) -> timedelta | None:
        return self.zone.utcoffset(when) if self.zone else None

    def _holds(self, instant: timedelta) -> bool:
        started = self.since is None or self.instant(self.since) <= instant
        return started and (self.until is None or instant <= self.instant(self.until))


def _bound(key: str, written: str | None, of_day: time) -> datetime | None:
    if written is None:
        return None
    if bound := moment(written, coarse=of_day):
        return bound
    raise InputError(f"{key}: {written[:60]!r} is not a time like 2026-01-31T14:05:09 or 2026-01-31T13:05:09Z")


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    spelling = name.strip().lower()
    if spelling in ("z", "utc"):
        return UTC
    if offset := _OFFSET.fullmatch(spelling.removeprefix("utc")):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    # The packaged rules, because systems differ in theirs and some list their own setting as a zone.
    rules = resources.files("tzdata")
    zones = {zone.lower(): zone for zone in (rules / "zones").read_text(encoding="ascii").split()}
    if spelling not in zones:
        raise InputError(
            f"zone: {name[:60]!r} is neither an offset like +01:00 nor a zone; {nearest(name[:60], zones.values())}"
        )
    with (rules / "zoneinfo" / zones[spelling]).open("rb") as file:
        return ZoneInfo.from_file(file)
