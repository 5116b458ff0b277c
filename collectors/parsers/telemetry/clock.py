"""How long a sampler ran, whether or not the chosen GPUs answered it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

Tick = tuple[datetime, int]
"""A time and its line."""

_MOST_LEADS = 1024


class Clock:
    """The earliest and latest time of each kind that a file shows."""

    def __init__(self) -> None:
        self.unanswered_at = 0
        """The last line which says that a GPU is out of reach."""
        self._ends: dict[tuple[str, bool], tuple[Tick, Tick]] = {}
        self._seen: Counter[str] = Counter()

    def add(self, time: datetime, line: int, lead: str = "") -> None:
        """`lead` is the words before the time on its line."""
        if lead and lead not in self._seen and len(self._seen) >= _MOST_LEADS:
            return
        tick, kind = (time, line), (lead, time.tzinfo is None)
        earliest, latest = self._ends.get(kind, (tick, tick))
        self._ends[kind] = min(earliest, tick), max(latest, tick)
        self._seen[lead] += 1

    def ticks(self) -> Iterator[Tick]:
        """Words that come only once, such as `Last login:`, are no sampler's."""
        for (lead, _), ends in self._ends.items():
            if not lead or self._seen[lead] > 1:
                yield from ends
