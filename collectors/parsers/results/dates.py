"""When a result says that it was made."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from collectors.parsers.results.aggregations import Match, is_finite
from collectors.parsers.results.findings import Findings
from ledger.plan.figures import MADE_AT

_COMPACT = re.compile(r"([0-9]{8})-([0-9]{6})")
_WITH_A_CLOCK = re.compile(r"[0-9-]{8,10}[T ][0-9]{2}:?[0-9]{2}.{0,20}")


def add_latest(findings: Findings, stated: Iterable[Match]) -> None:
    """To the second: as written, or in UTC and with a Z where the file gives an instant. Most files have none."""
    read = [(text, match.location) for match in stated if (text := _spelled(match.value))]
    if read:
        findings.add(MADE_AT, *max(read, key=lambda each: each[0]))


def _spelled(value: object) -> str | None:
    try:
        if is_finite(value) and 10**9 <= value < 10**10:  # a smaller number is a clock's time since boot
            moment = datetime.fromtimestamp(value, UTC)
        elif isinstance(value, str) and _WITH_A_CLOCK.fullmatch(written := _COMPACT.sub(r"\1T\2", value)):
            moment = datetime.fromisoformat(written)
        else:
            return None
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat("T", "seconds").replace("+00:00", "Z")
    except (ValueError, OverflowError):
        return None
