"""Withdrawing a run. It stops counting, and stays in every output with the reason."""

from ledger.bodies import RunRetracted, RunStarted
from ledger.errors import InputError
from ledger.history import Run
from ledger.index import Index, open_index
from ledger.writer import Writer


def find_run(index: Index, text: str) -> Run:
    event = index.event(text, of="a run")
    run = index.history(event.subjects).runs.get(event.id) if isinstance(event.body, RunStarted) else None
    if run is None:
        raise InputError(f"{text} is a {event.kind} event, not a run: `evidence gates` lists the runs")
    return run


def retract(writer: Writer, text: str, reason: str) -> tuple[Run, str]:
    """The run as it was, and the id of the event that retracts it. To retract it again changes nothing."""
    if not reason.strip():
        raise InputError("a retraction needs a reason, which every output will show")
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        run = find_run(index, text)
        if run.retracted:
            return run, run.retracted.id
        return run, commit.add(RunRetracted(candidate=run.started.body.candidate, run=run.id, reason=reason.strip()))
