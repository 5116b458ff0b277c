"""Facts for a person: each with its event, and its cited bytes in their context."""

import re
import shutil
import sys
from collections.abc import Sequence
from itertools import groupby

from cli.views.terminal import say, table
from collectors.parsers.excerpts import Row, excerpt
from ledger.disk.folder import LedgerFolder
from ledger.events.event import Event
from ledger.events.facts import Citation, Fact
from ledger.state.history import History
from ledger.state.run import Observed, Run
from ledger.wording import count, short, spell
from projections.judge.trace import Cited

_CITATIONS_SHOWN = 3


def signature(event: Event) -> str:
    return f"signed by {event.log} at {event.time}"


def run_of(history: History, seen: Observed | Cited) -> Run | None:
    return history.runs[seen.evidence.body.run] if isinstance(seen, Observed) else None


def show(folder: LedgerFolder, history: History, facts: Sequence[Observed | Cited]) -> None:
    """Neighbours that were read from the same place are shown together."""
    for (_, file, citations), group in groupby(facts, key=lambda seen: (seen.event.id, seen.file, seen.fact.citations)):
        first, *rest = group
        for seen in (first, *rest):
            say(f"{seen.fact.name} = {spell(seen.fact.value)}", bold=True)
        rows = [("basis", first.basis)]
        if isinstance(first, Observed) and (run := run_of(history, first)):
            parser = first.evidence.body.parser
            retracted = f"; RETRACTED: {run.retracted.body.reason}" if run.retracted else ""
            rows = [
                ("basis", f"observed, by the parser {parser.name} {parser.version}"),
                ("run", f"{short(run.id)}, {run.mode}{retracted}"),
            ]
        shown, others = citations[:_CITATIONS_SHOWN], citations[_CITATIONS_SHOWN:]
        places = ", ".join(map(_place, shown)) + (f" and {count(len(others), 'more place')}" if others else "")
        table(
            [*rows, ("event", f"{short(first.event.id)}, {signature(first.event)}"), ("cites", f"{file}, {places}")], 2
        )
        say()
        if problem := folder.object_problem(file.object):
            say(f"  The bytes cannot be shown: {problem}")
        else:
            with folder.objects.path(file.object.blake3).open("rb") as stream:
                for citation in shown:
                    _show_rows(excerpt(stream, citation, context=0 if shown[1:] else 2), first.fact)
        say()


def _place(citation: Citation) -> str:
    lines = f"lines {citation.line} to {citation.last_line}" if citation.last_line else f"line {citation.line}"
    parts = [
        lines if citation.line else "",
        "" if citation.pointer is None else citation.pointer or "the whole document",
    ]
    return " at ".join(filter(None, parts))


def _show_rows(rows: Sequence[Row], fact: Fact) -> None:
    margin = max((len(row.place) for row in rows), default=0)
    room = max(shutil.get_terminal_size().columns - margin - 8, 40) if sys.stdout.isatty() else 160
    for row in rows:
        text = _around_value(row.text, fact, 3 * room) if row.cited else _clip(row.text, 0, room)
        say(f"  {'>' if row.cited else ' '} {row.place:>{margin}} | {text}", bold=row.cited)


def _around_value(text: str, fact: Fact, room: int) -> str:
    """A config line runs to thousands of characters, so show the part that names the fact, or else holds its value."""
    name, value = re.escape(fact.name.rpartition(".")[2]), re.escape(str(fact.value))
    match = re.search(rf"\b{name}\w{{0,8}}\W{{1,4}}[\w.]{{0,8}}?{value}", text) or re.search(
        rf"(?<!\w){value}(?!\w)", text
    )
    return _clip(text, max(0, min(match.start() - room // 3, len(text) - room)) if match else 0, room)


def _clip(text: str, start: int, room: int) -> str:
    return "..." * bool(start) + text[start : start + room] + "..." * (len(text) > start + room)
