"""Withdrawing a run or a pruning."""

from dataclasses import dataclass

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.public_text import public_reason
from ledger.actions import retraction


class RetractOutput(Output):
    """`evidence retract --json`. It has either `run` or `pruning`."""

    run: str = ""
    pruning: str = ""
    event: str
    changed: bool


@dataclass(frozen=True)
class Retracted:
    output: RetractOutput
    retraction: retraction.Retraction


def retract(ledger: Handle, target: str, reason: str) -> Retracted:
    done = retraction.retract(ledger.writer, target, public_reason(reason))
    return Retracted(RetractOutput(**{done.what: done.target}, event=done.event, changed=done.changed), done)
