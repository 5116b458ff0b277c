"""Rows of facts as CSV in which no cell is a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable

from pydantic import JsonValue

from projections.exports.rows import FACT_COLUMNS, Row

HEADER = ",".join(FACT_COLUMNS) + "\n"

_SIGN = "[-=+@\uff1d\uff0b\uff0d\uff20]"  # the last four are the full-width signs
# Where a spreadsheet parts cells at semicolons or tabs, it heeds none of our quotes, and a cell starts inside a text.
_FORMULA = re.compile(rf'\A(?=[\s\0\ufeff]*(?:{_SIGN}|[\t\r]))|(?<=[;\t\r\n])(?=[ "]*{_SIGN})')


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
        value = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
