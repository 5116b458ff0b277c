"""Withdrawing a run or a pruning. It stops counting, and stays in every output with the reason."""

from collections.abc import Sequence
from typing import NamedTuple

from ledger.errors import InputError
from ledger.events.bodies.decisions import CandidatePruned, PruningRetracted
from ledger.events.bodies.runs import RunRetracted, RunStarted
from ledger.events.event import Signed
from ledger.index.index import Index, open_index
from ledger.state.run import Run
from ledger.write.commit import Commit
from ledger.write.writer import Writer


class Retraction(NamedTuple):
    what: str
    target: str
    event: str
    reason: str
    changed: bool


def find_run(index: Index, text: str) -> Run:
    event = index.event(text, of="a run")
    run = index.history(event.subjects).runs.get(event.id) if isinstance(event.body, RunStarted) else None
    if run is None:
        raise InputError(f"{text} is a {event.kind} event, not a run: `evidence gates` lists the runs")
    return run


def required_reason(reason: str) -> str:
    if not reason.strip():
        raise InputError("this needs a reason, which every output will show")
    return reason.strip().encode().decode()


def retract(writer: Writer, texts: Sequence[str], reason: str) -> list[Retraction]:
    """All or none, and each once. To retract something again changes nothing."""
    reason = required_reason(reason)
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        different = {index.event(text, of="a run").id: text for text in texts}
        return [_retract(commit, index, text, reason) for text in different.values()]


def _retract(commit: Commit, index: Index, text: str, reason: str) -> Retraction:
    event = index.event(text, of="a run")
    body: RunRetracted | PruningRetracted
    earlier: Signed[RunRetracted | PruningRetracted] | None
    if isinstance(event.body, CandidatePruned):
        body = PruningRetracted(candidate=event.body.candidate, pruning=event.id, reason=reason)
        undone = index.history(event.subjects).of(PruningRetracted)
        what, earlier = "pruning", next((each for each in undone if each.body.pruning == event.id), None)
    else:
        run = find_run(index, text)
        body = RunRetracted(candidate=run.started.body.candidate, run=run.id, reason=reason)
        what, earlier = "run", run.retracted
    if earlier:
        return Retraction(what, event.id, earlier.id, earlier.body.reason, changed=False)
    return Retraction(what, event.id, commit.add(body), reason, changed=True)
