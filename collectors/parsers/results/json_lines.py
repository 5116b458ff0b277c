"""JSON Lines, read through the plan's selectors as an array of its rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, BinaryIO

from collectors import text
from collectors.parsers.base import Format, ParseResult
from collectors.parsers.results import json_values
from collectors.parsers.results.aggregations import Location
from collectors.parsers.results.findings import Findings, check_selectors, common_ancestor, storable_pointer
from collectors.parsers.results.named_model import add_model
from ledger import limits
from ledger.errors import InputError
from ledger.events.facts import Citation
from ledger.plan.sources import Source

_ONE_A_LINE = "put each on a line of its own"


def parse(stream: BinaryIO, source: Source) -> list[ParseResult]:
    rows, cut_at = read_rows(stream)
    findings = Findings(list(rows.values()), partial(cite_rows, list(rows)))
    findings.select(source.facts, seek_failures=True)
    if "model" not in source.facts:
        add_model(findings)
    if cut_at:
        findings.notes.append(f"line {cut_at} is cut off, so the file is not the whole result")
        for name, selector in sorted(source.facts.items()):
            if not _names_one_row(selector.path):
                findings.omit(name, "it would cover only the rows before the cut; give the whole file")
    return [findings.reading()]


def recognises(head: str) -> bool:
    """One row alone is also a JSON document, and is left to that format."""
    first, _, rest = head.lstrip().partition("\n")
    try:
        row = json_values.load(first, _ONE_A_LINE)
    except InputError:
        return False
    return isinstance(row, dict | list) and rest.lstrip().startswith(first[0])


def read_rows(stream: BinaryIO) -> tuple[dict[int, Any], int | None]:
    """The rows by line, and the number of a last line that is cut off."""
    json_values.check_size(stream)
    rows: dict[int, Any] = {}
    for number, line in text.lines(stream):
        # Files that were joined end to end keep their byte-order marks.
        if not (row := line.lstrip("\ufeff").rstrip()):
            continue
        try:
            rows[number] = json_values.load(row, _ONE_A_LINE, number)
        except json_values.BrokenJsonError:
            if not rows and row.endswith(("{", "[", ",")):
                raise InputError(
                    f'line {number} is not a whole JSON value; for one document use the format "json"'
                ) from None
            if not rows or line.endswith("\n"):
                raise
            return rows, number
    if not rows:
        raise InputError("the file is empty")
    return rows, None


def _names_one_row(path: str) -> bool:
    """Whether rows that were lost from the end could not have changed what the path selects."""
    from collectors.parsers.results.paths import compile_path

    query = compile_path(path)
    return query.singular_query() and not query.empty() and not str(query).startswith("$[-")


def cite_rows(lines: Sequence[int], locations: Sequence[Location]) -> list[Citation]:
    if len(locations) > limits.CITATIONS_PER_FACT or () in locations:
        covered = lines if () in locations else [lines[int(location[0])] for location in locations]
        if min(covered) < max(covered):
            return [Citation(line=min(covered), last_line=max(covered))]
        locations = [common_ancestor(locations) or (0,)]
    return [Citation(line=lines[int(row)], pointer=storable_pointer(tuple(within))) for row, *within in locations]


FORMAT = Format(
    "jsonl",
    2,
    parse,
    recognises,
    ("model",),
    options=frozenset({"facts"}),
    layout="json-lines",
    most_bytes=limits.JSON_BYTES,
    check=check_selectors,
)
