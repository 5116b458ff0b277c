"""Printing. Text from evidence stays text: it can neither move the cursor nor start a line of its own."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click

from cli.views import activity
from evidence_ledger.base.notes import Note
from evidence_ledger.base.notes import plain as plain
from evidence_ledger.base.output import Output
from ledger.plan.differences import packed

_COLOURS = {
    **dict.fromkeys(("passed", "qualified", "yes", "holds", "met"), "green"),
    **dict.fromkeys(("failed", "rejected", "NO", "changed", "missed"), "red"),
    **dict.fromkeys(("missing", "incomplete", "inconclusive", "line_endings", "undecided"), "yellow"),
}
_ROOM_IN_A_PIPE = 300


def _echo(text: str, err: bool = False) -> None:
    activity.clear()
    click.echo(text, err=err)


def coloured(word: str) -> str:
    """A state or verdict. The word itself always says it, so colour is never needed."""
    colour = _COLOURS.get(word.strip())
    return click.style(word, fg=colour, bold=True) if colour else word


def say(text: object = "", bold: bool = False) -> None:
    _echo(click.style(plain(text), bold=True) if bold else plain(text))


def warn(text: object, label: str = "warning") -> None:
    _echo(f"{label}: {plain(text)}", err=True)


def warn_of(notes: Iterable[Note]) -> None:
    for note in notes:
        warn(note.text, note.label)


def warn_of_file(notes: Iterable[str], discrepancies: Iterable[str]) -> None:
    for note in notes:
        warn(note, label="note")
    for discrepancy in discrepancies:
        warn(discrepancy, label="discrepancy")


def print_json(output: Output | dict[str, Any]) -> None:
    _echo(json.dumps(output.as_json() if isinstance(output, Output) else output, indent=2))


def table(rows: Sequence[Sequence[object]], indent: int = 0) -> None:
    """Aligned columns. On a terminal the last is wrapped under itself; in a pipe only a very long one is."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    margin = indent + sum(widths) + 2 * len(widths)
    for *first, last in cells:
        padded = "".join(
            coloured(cell) + " " * (width - len(cell) + 2) for cell, width in zip(first, widths, strict=True)
        )
        _echo((" " * indent + padded + ("\n" + " " * margin).join(folded(last, margin))).rstrip())


def folded(text: str, margin: int = 0) -> list[str]:
    """In lines that fit beside the margin. They end after a semicolon where they can."""
    room = max(shutil.get_terminal_size().columns - margin, 30) if sys.stdout.isatty() else _ROOM_IN_A_PIPE
    clauses = in_clauses(plain(text), room)
    return [line for clause in clauses for line in textwrap.wrap(clause, room, break_on_hyphens=False)]


def in_clauses(text: str, room: int) -> list[str]:
    """As many to a line as fit. One that is longer than the room stays whole."""
    return packed(re.split("(?<=;) ", text), " ", room)
