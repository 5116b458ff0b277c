"""The lines of a load probe's record. Times are microseconds since their level began."""

from typing import Annotated, Literal

from pydantic import Field

from collectors.parsers.records.probe_figures import Count, RecordLine
from ledger.plan.load import Purpose
from ledger.plan.probes import Load

Phase = Literal["warmup", "measured", "cooldown"]
_Amount = Annotated[float, Field(ge=0, lt=2**53)]


class Head(RecordLine):
    kind: Literal["load"]
    probe: Load


class LevelBegins(RecordLine):
    line: Literal["level"]
    level: float
    purpose: Purpose


class Request(RecordLine):
    line: Literal["request"]
    phase: Phase
    due_us: Count
    """Its planned arrival, or the moment when its stream became free."""
    sent_us: Count
    first_us: Count | None = None
    last_us: Count | None = None
    end_us: Count
    first_tokens: Count = 1
    """How many came together with the first."""
    first_lag_us: Count = 0
    """How far the client's own event loop was behind when the first token was read."""
    end_lag_us: Count = 0
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    finish_reason: str | None = None
    cause: Annotated[str, Field(pattern="^[a-z_]{1,20}$")] | None = None
    detail: str = ""


class Sample(RecordLine):
    """The server and the host, seen from outside. All but `waiting` and `power_w` are counters."""

    line: Literal["sample"]
    at_us: Count
    waiting: _Amount | None = None
    preemptions: _Amount | None = None
    cache_queries: _Amount | None = None
    cache_hits: _Amount | None = None
    host_cpu_s: _Amount | None = None
    """All that the machine's cores had to give, idle time included."""
    other_cpu_s: Annotated[float, Field(gt=-(2**53), lt=2**53)] | None = None
    power_w: _Amount | None = None


class ClientUse(RecordLine):
    """Over the measured requests. It is the client's last word on a level."""

    line: Literal["client"]
    cpu_us: Count
    wall_us: Count


class Stopped(RecordLine):
    line: Literal["stopped"]
    detail: str


Line = Annotated[LevelBegins | Request | Sample | ClientUse | Stopped, Field(discriminator="line")]
