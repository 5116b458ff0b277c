"""What a run's stored files say of why it failed. It may be private, so it is for the terminal and for no document."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from collectors import text
from collectors.parsers.excerpts import read_lines
from collectors.parsers.records.probe_failures import first_failures
from evidence_ledger.base.output import Output
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from projections.judge.run_view import RunView

_LAST_LINES = 5
_LINE_CHARACTERS = 1000


class ProbeFailure(Output):
    """A probe's first failure of one cause. `error` is the end of what the program or the server said, if kept."""

    run: str
    probe: str
    line: int
    cause: str
    detail: str
    error: str


def of_probe(folder: LedgerFolder, view: RunView, probe: str) -> Iterator[ProbeFailure]:
    """Of a record that was redacted, by its cleaned copy."""
    stored = (view.run.replacements.get(probe) or view.run.evidence[probe]).body.file.object
    if stored not in view.unreadable and stored not in view.run.erased:
        with suppress(InputError), folder.open_object(stored) as stream:
            for line, failure in first_failures(stream):
                yield ProbeFailure(run=view.run.id, probe=probe, line=line, **failure._asdict())


def of_server(folder: LedgerFolder, view: RunView) -> list[str]:
    """For a live run whose server failed: the line of its log that names the cause, or else the last ones."""
    if view.value("engine.outcome") != "failed":
        return []
    with suppress(InputError):
        if (cause := view.run.observed("log", "engine.failure")) and (number := cause.fact.citations[0].line):
            with folder.open_object(cause.file.object) as stream:
                line = _shown(read_lines(stream, {number})[number].text)
            return [f"the server failed ({cause.value}) at line {number} of its log: {line}"]
        last: deque[str] = deque(maxlen=_LAST_LINES)
        for piece in view.run.pieces.get("log", [])[-_LAST_LINES:]:
            with folder.open_object(piece.body.file.object) as stream:
                last.extend(line for _, line in text.lines(stream) if line.strip())
        if last:
            code = view.value("server.exit_code")
            has_exited = code is not None and view.value("server.ready") is False and code not in (-9, -15)
            failed = f"exited with {code}" if has_exited else "failed"
            return [f"the server {failed}, and its log names no cause. It ends:", *(f"| {_shown(e)}" for e in last)]
    return []


def _shown(line: str) -> str:
    """Of a progress bar, what was drawn last."""
    return text.ESCAPE.sub("", line).rstrip().rpartition("\r")[2][:_LINE_CHARACTERS]
