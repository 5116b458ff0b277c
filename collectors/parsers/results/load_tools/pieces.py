"""The results that one file holds: a JSON document, one on each line, rows of requests, or printed tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO, Literal

from collectors import text
from collectors.parsers.results import json_lines, json_values
from collectors.parsers.results.aggregations import Location
from collectors.parsers.results.findings import Cite, cite_pointers
from collectors.parsers.results.load_tools import printed
from collectors.parsers.results.load_tools.tool import Printed, Tool
from ledger import limits
from ledger.errors import InputError
from ledger.events.facts import Citation

_ONE_A_LINE = "put each result on one line of its own, as `jq -c .` does"
# A job's output may have a server's start too. Unasked, it is then taken for the log.
_SERVER_IS_UP = ("Application startup complete", "server is listening on")
_FIRST_ROW = re.compile(r"successful requests:", re.IGNORECASE)


@dataclass(frozen=True)
class Piece:
    root: Any
    form: Literal["saved", "printed", "rows"] = "saved"
    first_line: int = 1
    cite: Cite = cite_pointers
    rounding: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()


def pieces(tool: Tool, stream: BinaryIO) -> list[Piece]:
    json_values.check_size(stream)
    with suppress(ValueError):  # the usual file, which can be large, is not decoded and searched for the other forms
        if _is_saved(tool, whole := json_values.load_flawless(stream.read())) and not _is_row(tool, whole):
            return [Piece(whole)]
    stream.seek(0)
    content = "".join(text.decode(stream))
    stream.seek(0)
    first, has_more = _first_line(content)
    if tool.printed and not _is_saved(tool, first) and (tables := _tables(content)):
        found = [*_printed(tool.title, tool.printed, tables), *_saved_among_tables(tool, content)]
        return sorted(found, key=lambda piece: piece.first_line)
    if content.strip() and not content.lstrip().startswith(("{", "[")) and tool.printed:
        raise InputError('it is not JSON, and has no table under "Serving Benchmark Result"')
    if first is None or not (has_more or _is_row(tool, first)):
        return [Piece(_checked(tool, first or json_values.read(stream, _ONE_A_LINE), "this"))]
    rows, cut_at = json_lines.read_rows(stream)
    if cut_at:
        raise InputError(f"line {cut_at} is cut off; give the whole file")
    if not _is_row(tool, first):
        return [Piece(_checked(tool, row, f"line {n}"), "saved", n, partial(_on_line, n)) for n, row in rows.items()]
    for number in (number for number, row in rows.items() if not _is_row(tool, row)):
        raise InputError(f"line {number} is not a request as {tool.title} writes them")
    return [Piece([*rows.values()], "rows", 1, partial(json_lines.cite_rows, [*rows]))]


def recognises(tool: Tool, head: str) -> bool:
    """A file that only holds a result somewhere within it is left to `json`, where that can be seen from its start."""
    first, _ = _first_line(head)
    if head.lstrip().startswith("{") and all(mark.search(head) for mark in tool.marks):
        return (whole := first or _object_in(head)) is None or tool.claims(whole)
    if tool.printed and not _is_saved(tool, first) and not any(words in head for words in _SERVER_IS_UP):
        try:
            return any(map(tool.printed.claims, [each for each in _tables(head) if "duration" in each.values][:1]))
        except InputError:  # reading it will say what is wrong
            return tool.printed.claims(printed.Table())
    return _is_row(tool, first)


def _first_line(content: str) -> tuple[dict[str, Any] | None, bool]:
    """The object that it is, if any, and whether anything follows."""
    first, _, rest = content.lstrip().partition("\n")
    return _object_in(first), bool(rest.strip())


def _object_in(content: str) -> dict[str, Any] | None:
    with suppress(InputError):
        value = json_values.load(content, _ONE_A_LINE)
        return value if isinstance(value, dict) else None
    return None


def _is_saved(tool: Tool, value: Any) -> bool:
    return isinstance(value, dict) and tool.claims(value)


def _is_row(tool: Tool, value: Any) -> bool:
    return isinstance(value, dict) and tool.rows is not None and tool.rows.claims(value)


def _checked(tool: Tool, value: Any, subject: str) -> Any:
    if not _is_saved(tool, value):
        raise InputError(f'{subject} is not a result of {tool.title}; for other JSON, use the format "json"')
    return value


def _tables(content: str) -> list[printed.Table]:
    """A saved answer may quote a table, but only within one line."""
    if not _FIRST_ROW.search(content) or _object_in(content):
        return []
    *whole, last = content.split("\n")
    return printed.tables(enumerate([*(f"{line}\n" for line in whole), last], 1))


def _printed(title: str, form: Printed, tables: Sequence[printed.Table]) -> list[Piece]:
    found: dict[int, Piece] = {}
    for table in tables:
        if not form.claims(table) and "duration" in table.own_keys:
            raise InputError(f"the table at line {table.first_line} is not one of {title}")
        if table.is_open:
            raise InputError(
                f"the benchmark at line {table.first_line} has no whole table; collect it when it has ended, "
                "with the rule of = under its table"
            )
        if table.first_line in found:
            raise InputError(f"line {table.first_line} has two tables; save the file with LF or CRLF line ends")
        values, lines, rounding = (_in_its_keys(form, each) for each in (table.values, table.lines, table.rounding))
        cite = partial(_on_their_lines, lines, table.first_line)
        notes = [f"the benchmark at line {table.first_line} ended without a table"] * table.has_died
        found[table.first_line] = Piece(values, "printed", table.first_line, cite, rounding, notes)
    return [*found.values()]


def _saved_among_tables(tool: Tool, content: str) -> Iterator[Piece]:
    for number, line in enumerate(content.split("\n"), 1):
        if tool.marks[-1].search(line):
            if not _is_saved(tool, result := _object_in(line)):
                raise InputError(f"line {number} has a part of a saved result among the tables; {_ONE_A_LINE}")
            yield Piece(result, "saved", number, partial(_on_line, number))


def _in_its_keys(form: Printed, members: Mapping[str, Any]) -> dict[str, Any]:
    return {form.keys.get(key, key): value for key, value in members.items()}


def _on_line(line: int, locations: Sequence[Location]) -> list[Citation]:
    return [Citation(line=line, pointer=each.pointer) for each in cite_pointers(locations)]


def _on_their_lines(lines: Mapping[str, int], heading: int, locations: Sequence[Location]) -> list[Citation]:
    cited = sorted({lines[str(location[0])] if location else heading for location in locations})
    return [Citation(line=line) for line in cited[: limits.CITATIONS_PER_FACT]]
