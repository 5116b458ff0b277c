"""Withdrawing runs or prunings."""

from collections.abc import Sequence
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


class RetractSeveralOutput(Output):
    """`evidence retract --json`, given more than one id."""

    retractions: list[RetractOutput]


@dataclass(frozen=True)
class Retracted:
    output: RetractOutput | RetractSeveralOutput
    retractions: Sequence[retraction.Retraction]


def retract(ledger: Handle, targets: Sequence[str], reason: str) -> Retracted:
    done = retraction.retract(ledger.writer, targets, public_reason(reason))
    outputs = [RetractOutput(**{each.what: each.target}, event=each.event, changed=each.changed) for each in done]
    return Retracted(outputs[0] if len(targets) == 1 else RetractSeveralOutput(retractions=outputs), done)
