"""What `status --since` adds to its `--json`."""

from typing import Literal

from evidence_ledger.base.output import Output
from ledger.events.bodies.base import Role
from projections.judge.verdicts import Verdict


class VerdictChange(Output):
    """`absent` is for a name that its plan did not have. `unknown` is for what a later redaction has erased."""

    plan: str
    name: str
    before: Verdict | Literal["absent", "unknown"]
    after: Verdict | Literal["absent"]
    remark: str | None


class Change(Output):
    """One event, with its writer's name and role at the time. The wording of `what` and `text` may change."""

    event: str
    kind: str
    time: str
    log: str
    writer: str
    role: Role
    what: str
    text: str


class Since(Output):
    """`lost` says how the ledger fails to extend the pin, and then `verdicts` is empty. `events` is a count."""

    lost: list[str]
    events: int
    verdicts: list[VerdictChange]
    changes: list[Change]
