"""Rows of facts as CSV in which no cell is a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable

from pydantic import JsonValue

from projections.exports.rows import FACT_COLUMNS, Row

HEADER = ",".join(FACT_COLUMNS) + "\n"

_FORMULA = re.compile(r"[\s\0\ufeff]*[-=+@\t\r\uff1d\uff0b\uff0d\uff20]")  # the last four are the full-width signs


def as_csv(rows: Iterable[Row]) -> str:
    """Text is in quotes and a number is not, which is all that CSV can say of `0.10` without changing it."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([_cell(row[column]) for column in FACT_COLUMNS] for row in rows)
    return HEADER + text.getvalue()


def _cell(value: JsonValue) -> str | float:
    if value is None:
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
