"""Facts for a person: each with its event, and its cited bytes in their context."""

import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path

from pydantic import JsonValue

from cli.views.terminal import folded, say, table
from collectors.parsers.excerpts import read_document, read_lines
from collectors.text import ESCAPE
from evidence_ledger.judge.explain import Median, ShownFailure
from evidence_ledger.judge.failures import ProbeFailure
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.base import File, ObjectRef
from ledger.events.event import Event
from ledger.events.excerpts import CITATIONS_SHOWN, CONTEXT, Row, StoredLine, clipped, lines_around, members_around
from ledger.events.facts import Citation, Fact
from ledger.plan.comparison import is_number
from ledger.pointers import pointer_of
from ledger.rounding import among, figure
from ledger.state.history import History
from ledger.state.run import Observed, Run
from ledger.wording import count, mode_in_words, short, spell
from projections.documents.signers import signed_by
from projections.judge.ranking import limits_on
from projections.judge.trace import Cited

_MOST_CITED = 360


def signature(history: History, event: Event) -> str:
    return f"signed by {event.log} ({history.state.trust.label(event.log)}) at {event.time}"


def run_of(history: History, seen: Observed | Cited) -> Run | None:
    return history.runs[seen.evidence.body.run] if isinstance(seen, Observed) else None


def show(
    folder: LedgerFolder,
    history: History,
    facts: Sequence[Observed | Cited],
    problems: Mapping[ObjectRef, str],
    workings: Sequence[ShownFailure | None],
    failures: Sequence[ShownFailure | None] = (),
) -> None:
    """Neighbours that were read from the same place are shown together. A fact's failure comes before its working."""
    has_baseline = len({run.entry.label for seen in facts if (run := run_of(history, seen))}) > 1
    sources = _sources(folder, facts)
    each_fact = zip(facts, failures or [None] * len(facts), workings, strict=True)
    grouped = groupby(each_fact, key=lambda each: (*_origin(each[0]), each[1], each[2]))
    for (_, file, citations, failure, working), group in grouped:
        first, *rest = (seen for seen, _, _ in group)
        for seen in (first, *rest):
            say(f"{seen.fact.name} = {_in_full(history, seen)}", bold=True)
        rows = [("basis", first.basis)]
        if isinstance(first, Observed) and (run := run_of(history, first)):
            parser, whose = first.evidence.body.parser, f" of {run.entry.name}" if has_baseline else ""
            retracted = ""
            if run.retracted:
                retracted = f"; RETRACTED by {signed_by(history, run.retracted.event)}: {run.retracted.body.reason}"
            rows = [
                ("basis", f"observed, by the parser {parser.name} {parser.version}"),
                ("run", f"{short(run.id)}{whose}, {mode_in_words(run.mode)}{retracted}"),
            ]
        shown, others = citations[:CITATIONS_SHOWN], citations[CITATIONS_SHOWN:]
        places = ", ".join(map(_place, shown)) + (f" and {count(len(others), 'more place')}" if others else "")
        table(
            [
                *rows,
                ("event", f"{short(first.event.id)}, {signature(history, first.event)}"),
                ("cites", f"{file}, {places}"),
            ],
            2,
        )
        say()
        if exhibit := failure or working:
            for line in folded(exhibit.summary + (":" if exhibit.records != [] else "."), margin=2):
                say(f"  {line}")
        if exhibit and exhibit.records:
            _show_records(exhibit, citations if failure else None)
        elif problem := problems.get(file.object):
            say(f"  The bytes cannot be shown: {problem}")
        else:
            for citation in shown:
                _show_rows(sources[file.object].rows(citation, context=0 if shown[1:] else CONTEXT), first.fact)
        say()


def _origin(seen: Observed | Cited) -> tuple[str, File, list[Citation]]:
    return seen.event.id, seen.file, seen.fact.citations


def show_median(name: str, median: Median) -> None:
    values = among([*median.runs.values()], name)
    say(f"{name} = {figure(median.value, name)}, the median of {len(values):,} runs", bold=True)
    table([(f"run {short(run)}", value) for run, value in zip(median.runs, values, strict=True)], 2)
    say()


def _show_records(failure: ShownFailure, citations: Sequence[Citation] | None) -> None:
    """`>` marks what the fact cites, which without `citations` is all, and `!` another that shows its failure."""
    records = failure.records or []
    cited = {(each.line, each.pointer) for each in citations or () if not each.last_line}
    places = [str(each.place.line or each.place.pointer or "/") for each in records]
    for place, each in zip(places, records, strict=True):
        mark = ">" if citations is None or (each.place.line, each.place.pointer) in cited else "!"
        say(f"  {mark} {place:>{max(map(len, places))}} | {each.text}", bold=True)
    if failure.more:
        say(f"    and {failure.more:,} more")


def value_of(name: str, value: JsonValue, against: Sequence[float] = ()) -> str:
    return figure(value, name, against) if is_number(value) else spell(value)


def _in_full(history: History, seen: Observed | Cited) -> str:
    """A figure as the gates show it, and then with the digits that were left out."""
    name, value = seen.fact.name, seen.fact.value
    plans = (revisions[-1].body.plan for revisions in history.plans.values())
    shown = value_of(name, value, [limit for plan in plans for limit in limits_on(plan, name)])
    return shown if not is_number(value) or shown == value_of(name, value, [value]) else f"{shown} (exactly {value})"


def show_failures(failures: Sequence[ProbeFailure]) -> None:
    for each in failures:
        say(f"{each.probe} failed in run {short(each.run)}, line {each.line}: {each.cause}: {each.detail}", bold=True)
        for line in each.error.split("\n") if each.error else ():
            for part in folded(line, margin=4) or [""]:
                say(f"  | {part}")


def _place(citation: Citation) -> str:
    lines = f"lines {citation.line} to {citation.last_line}" if citation.last_line else f"line {citation.line}"
    parts = [
        lines if citation.line else "",
        "" if citation.pointer is None else citation.pointer or "the whole document",
    ]
    return " at ".join(filter(None, parts))


@dataclass
class _Source:
    """An object, which is read once for all the facts that cite it."""

    path: Path
    numbers: set[int] = field(default_factory=set)

    def rows(self, citation: Citation, context: int) -> list[Row]:
        if citation.line is None:
            return [
                Row(pointer_of(keys) or "/", json.dumps(value, ensure_ascii=False), cited)
                for keys, value, cited in members_around(self._document, citation.pointer or "", context)
            ]
        return [
            Row(str(number), ESCAPE.sub("", self._lines[number].text).rstrip().replace("\r", " "), cited)
            for number, cited in lines_around(citation, context).items()
            if number in self._lines
        ]

    @cached_property
    def _document(self) -> JsonValue:
        with self.path.open("rb") as stream:
            return read_document(stream)

    @cached_property
    def _lines(self) -> dict[int, StoredLine]:
        with self.path.open("rb") as stream:
            return read_lines(stream, self.numbers)


def _sources(folder: LedgerFolder, facts: Sequence[Observed | Cited]) -> dict[ObjectRef, _Source]:
    sources = {seen.file.object: _Source(folder.objects.path(seen.file.object.blake3)) for seen in facts}
    for seen in facts:
        sources[seen.file.object].numbers.update(*map(lines_around, seen.fact.citations[:CITATIONS_SHOWN]))
    return sources


def _show_rows(rows: Sequence[Row], fact: Fact) -> None:
    margin = max((len(row.place) for row in rows), default=0)
    room = max(shutil.get_terminal_size().columns - margin - 8, 40) if sys.stdout.isatty() else 160
    for row in rows:
        text = clipped(row, fact, min(3 * room, _MOST_CITED) if row.cited else room, "...").text
        say(f"  {'>' if row.cited else ' '} {row.place:>{margin}} | {text}", bold=row.cited)
