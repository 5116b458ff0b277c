"""The records that a probe yields: a head, and then one for each attempt."""

import math
import time
from datetime import UTC, datetime
from typing import Literal

from pydantic import JsonValue

from ledger.plan.probes import Probe

Record = dict[str, JsonValue]
Cause = Literal[
    "wrong_answer",
    "out_of_tokens",
    "timeout",
    "unreachable",
    "refused",
    "broke_off",
    "bad_response",
    "short_count",
    "not_refused",
    "no_room",
    "cancelled",
    "client",
    "no_logprobs",
    "logits",
    "unfit",
]


class AttemptError(Exception):
    """Why an attempt failed. `detail` is in our own words; the server's, which may repeat a prompt, are in `said`."""

    def __init__(self, cause: Cause, detail: str, status: int | None = None, said: str = "") -> None:
        super().__init__(detail)
        self.cause = cause
        self.detail = detail
        self.status = status
        self.said = said

    @property
    def complaint(self) -> str:
        """What the server said, unless that may be an answer."""
        return "" if self.cause == "bad_response" else self.said


def head(probe: Probe, planned: int) -> Record:
    """The time keeps two runs from having the same bytes, which would count as one result."""
    return {
        "kind": probe.kind,
        "planned": planned,
        "timeout_ms": math.ceil(probe.timeout_s * 1000),
        "started": datetime.now(UTC).isoformat(),
    }


def ms_since(start: float) -> int:
    return math.ceil((time.monotonic() - start) * 1000)
