"""What the stamps say of themselves. None of it is proved until `verify` has checked them against a root."""

from collections.abc import Mapping

import rfc8785

from ledger.events.bodies.base import Head
from ledger.events.bodies.stamps import LogsStamped
from ledger.events.event import Signed
from ledger.state.history import History
from ledger.state.trust import Trust

Stamp = Signed[LogsStamped]


def stamped_bytes(trust: Trust, heads: Mapping[str, Head]) -> bytes:
    """The founder's key binds them to one ledger."""
    logs = {origin: head.stored() for origin, head in heads.items()}
    return rfc8785.dumps({"founder": str(trust.owners[0]), "logs": logs})


def standing(history: History) -> list[Stamp]:
    """From the earliest. Redacting its reply withdraws a stamp."""
    kept = (each for each in history.of(LogsStamped) if each.body.reply not in history.state.erased_objects)
    return sorted(kept, key=lambda each: (each.body.at, each.event.log, each.event.number))
