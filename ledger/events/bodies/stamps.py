"""An RFC 3161 timestamp of the logs' heads."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import StringConstraints

from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.trust import SignsHeads
from ledger.model import Digest


class LogsStamped(SignsHeads):
    """It does not keep the authority's address, which may hold a credential. The reply's certificate names it."""

    kind = "logs.stamped"

    seen: list[Digest] = []
    """The `logs.seen` events with the heads of jobs' logs, which were stamped together with its own `logs`."""
    data: ObjectRef
    reply: ObjectRef
    at: Annotated[str, StringConstraints(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$")]
    """The time in the reply, for readers that have no root to check it with."""

    def objects(self) -> Sequence[ObjectRef]:
        return self.data, self.reply

    def summary(self) -> str:
        return f"at {self.at}; data {str(self.data)[:19]}, reply {str(self.reply)[:19]}"
