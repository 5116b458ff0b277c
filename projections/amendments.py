"""What changed in a plan after evidence had arrived."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from pydantic import JsonValue

from ledger.comparison import same
from ledger.history import History, Revision
from ledger.plan import Plan


class Change(NamedTuple):
    """None stands for a key that is not there, or that has its default."""

    key: tuple[str, ...]
    before: JsonValue
    after: JsonValue


@dataclass(frozen=True)
class Amendment:
    earlier: Revision
    revision: Revision

    @property
    def changes(self) -> list[Change]:
        return changes(self.earlier.body.plan, self.revision.body.plan)


def changes(before: Plan, after: Plan) -> list[Change]:
    return list(_differences((), before.stored(), after.stored()))


def _differences(key: tuple[str, ...], before: JsonValue, after: JsonValue) -> Iterator[Change]:
    if isinstance(before, dict | None) and isinstance(after, dict | None) and (before or after):
        old, new = before or {}, after or {}
        for name in old | new:
            yield from _differences((*key, name), old.get(name), new.get(name))
    elif not same(before, after):
        yield Change(key, before, after)


def amendments(history: History, plan: str) -> list[Amendment]:
    """Every revision since the first one that has a run. A run names its revision, so no clock decides this."""
    revisions = history.plans[plan]
    first = next((at for at, revision in enumerate(revisions) if revision.id in history.used_revisions), len(revisions))
    return [Amendment(*pair) for pair in pairwise(revisions[first:])]
