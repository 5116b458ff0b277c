"""Which of a failure's records are shown, and in which order their keys stand."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ledger.events.excerpts import CITATIONS_SHOWN
from ledger.events.exhibits import Exhibit, Item
from ledger.plan.figures import names_failures

_TELLING = ("cause", "detail", "status", "exit_code", "oracle")


def exhibit_of(summary: str, items: Sequence[Item], total: int | None = None) -> Exhibit:
    """`total` is for a caller that gives only the first of them."""
    shown = items[:CITATIONS_SHOWN]
    return Exhibit(summary, shown, (len(items) if total is None else total) - len(shown))


def leading(value: Any, keys: Iterable[str] = ()) -> Any:
    """These keys first, at any depth, and then those that tell of a failure: a long record is shown cut off."""
    if not isinstance(value, dict):
        return value
    first = [*keys]
    telling = (key for key in value if value[key] is not None and (key in _TELLING or names_failures(key)))
    return {key: leading(value[key], first) for key in (*first, *telling, *value) if key in value}


def by_cause(causes: Sequence[tuple[str, Item]]) -> tuple[str, list[Item]]:
    """`3 timeout, 1 refused`, and the items with the first of each cause ahead, the commonest leading."""
    counts = Counter(cause for cause, _ in causes).most_common()
    first = dict(reversed(causes))
    ahead = [first[cause] for cause, _ in counts]
    rest = [item for cause, item in causes if item is not first[cause]]
    return ", ".join(f"{times:,} {cause}" for cause, times in counts), [*ahead, *rest]
