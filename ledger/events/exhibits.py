"""What shows why a fact broke a gate. A count cites the items that it counted, which are the ones that went well.

Citations are signed and cannot change, so this is worked out from the stored file whenever it is shown.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from ledger.events.bodies.runs import FactsObserved
from ledger.events.facts import Citation, Fact
from ledger.plan.sources import Selector

_MOST_CHARACTERS = 400


class Question(NamedTuple):
    fact: Fact
    reading: FactsObserved
    selector: Selector | None
    """Where the plan chose the fact."""
    is_too_low: bool | None
    """None where a higher value would not help, and nor would a lower."""


class Item(NamedTuple):
    """A record of the file, with the keys that decided first."""

    place: Citation
    value: JsonValue
    note: str = ""
    """What its figures come to, in our own words."""

    def text(self, spell: Callable[[JsonValue], str]) -> str:
        whole = ": ".join(filter(None, [self.note, "" if self.value is None and self.note else spell(self.value)]))
        return whole if len(whole) <= _MOST_CHARACTERS else whole[:_MOST_CHARACTERS] + "…"


class Exhibit(NamedTuple):
    summary: str
    """Such as `12 of 30 counted`. It holds no text of the file's."""
    items: Sequence[Item] | None = None
    """The first few that show the failure. None where the fact's own citations do."""
    more: int = 0
    """How many others show it too."""
